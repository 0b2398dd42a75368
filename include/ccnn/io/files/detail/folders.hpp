// Files and folders, with errors that name the path and the cause.
#pragma once

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>
#include <algorithm>
#include <optional>

#include "ccnn/io/files/detail/file.hpp"

namespace ccnn::detail {

/// As write_file(), with the bytes of another file.
inline void write_copy(std::filesystem::path const& original, std::filesystem::path const& path) {
  InputFile file(original);
  write_file(path, [&](std::ostream& stream) {
    while (file.remaining() > 0 && stream)
      stream << file.read(std::min<Index>(file.remaining(), 1 << 20));
  });
}

/// With the folders above it. It may exist already.
inline void create_folder(std::filesystem::path const& folder) {
  std::error_code error;
  create_directories(folder, error);
  require_of_file(!error, folder, "cannot be created: ", error.message());
}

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

/// Creates a folder, and while it lives refuses every other lock on it, from any process.
class FolderLock {
 public:
  explicit FolderLock(std::filesystem::path const& folder) {
    create_folder(folder);
    require_of_file(!lock_.emplace(folder, LOCK_EX | LOCK_NB).is_refused(), folder,
                    "another run is writing here; wait for it, or choose another folder");
  }
  FolderLock(FolderLock const&) = delete;
  FolderLock& operator=(FolderLock const&) = delete;

 private:
  std::optional<HeldLock> lock_;
};

}  // namespace ccnn::detail
