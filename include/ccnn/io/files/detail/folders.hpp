// Files and folders, with errors that name the path and the cause.
#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ccnn/io/files/detail/held_lock.hpp"
#include "ccnn/io/files/detail/text.hpp"
#include "ccnn/io/files/detail/unicode.hpp"

namespace ccnn {

/// Calls write(stream) on a file beside the target and renames it, so a failed write loses nothing.
inline void write_file(std::filesystem::path const& path,
                       std::function<void(std::ostream&)> const& write) {
  detail::replace_file(path, write);
}

/// The same with the bytes of another file.
inline void write_copy(std::filesystem::path const& original, std::filesystem::path const& path) {
  detail::InputFile file(original);
  write_file(path, [&](std::ostream& stream) {
    while (file.remaining() > 0 && stream)
      stream << file.read(std::min<Index>(file.remaining(), 1 << 20));
  });
}

/// The lines of a text file that are not blank, trimmed. It may be UTF-8, or UTF-16 with a
/// byte-order mark, with any line ending.
[[nodiscard]] inline std::vector<std::string> read_labels(std::filesystem::path const& path) {
  std::vector<std::string> labels;
  for (auto& line : detail::read_lines(path)) {
    detail::require_of_file(detail::is_utf8(line.text), path, "line ", line.number, ": ",
                            detail::not_utf8);
    labels.push_back(std::move(line.text));
  }
  return labels;
}

/// With the folders above it. It may exist already.
inline void create_folder(std::filesystem::path const& folder) {
  std::error_code error;
  create_directories(folder, error);
  detail::require_of_file(!error, folder, "cannot be created: ", error.message());
}

/// Creates a folder, and while it lives refuses every other lock on it, from any process.
class FolderLock {
 public:
  explicit FolderLock(std::filesystem::path const& folder) {
    create_folder(folder);
    detail::require_of_file(!lock_.emplace(folder, LOCK_EX | LOCK_NB).is_refused(), folder,
                            "another run is writing here; wait for it, or choose another folder");
  }
  FolderLock(FolderLock const&) = delete;
  FolderLock& operator=(FolderLock const&) = delete;

 private:
  std::optional<detail::HeldLock> lock_;
};

}  // namespace ccnn
