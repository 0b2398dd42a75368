// A lock on a folder, among processes.
#pragma once

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

namespace ccnn::detail {

/// It lasts while this lives. A file system that has no locks refuses none.
class HeldLock {
 public:
  /// `operation` is flock()'s.
  HeldLock(std::filesystem::path const& folder, int operation)
      : descriptor_(::open(folder.c_str(), O_RDONLY | O_CLOEXEC)),
        is_refused_(::flock(descriptor_, operation) != 0 && errno == EWOULDBLOCK) {}
  HeldLock(HeldLock const&) = delete;
  HeldLock& operator=(HeldLock const&) = delete;
  ~HeldLock() { ::close(descriptor_); }

  [[nodiscard]] bool is_refused() const { return is_refused_; }

 private:
  int descriptor_;
  bool is_refused_;
};

}  // namespace ccnn::detail
