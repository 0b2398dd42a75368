// Opening files, with errors that name the file and the cause.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>
#include <system_error>

#include "ccnn/core/error.hpp"

namespace ccnn::detail {

template <class... Parts>
void require_of_file(bool holds, std::filesystem::path const& path, Parts const&... parts) {
  if (!holds) fail<FileError>(path.string(), ": ", parts...);
}

inline std::string last_system_error() { return std::generic_category().message(errno); }

inline constexpr char const* changed_in_use =
    "the file has changed while it was in use; try again once nothing writes to it";

/// 0 if there is no such file.
inline ino_t inode_of(std::filesystem::path const& path) {
  struct stat status {};
  return ::stat(path.c_str(), &status) == 0 ? status.st_ino : 0;
}

/// A file that knows how much is left to read.
class InputFile {
 public:
  explicit InputFile(std::filesystem::path const& path) : path_(path) {
    std::error_code error;
    require_of_file(!std::filesystem::is_directory(path, error), path,
                    "this is a folder, not a file");
    size_ = remaining_ = static_cast<Index>(std::filesystem::file_size(path, error));
    require_of_file(!error, path, "cannot be read: ", error.message());
    stream_.rdbuf()->pubsetbuf(nullptr, 0);  // A short read after a seek fetches only its bytes.
    stream_.open(path, std::ios::binary);
    require_of_file(stream_.is_open(), path, "cannot be read: ", last_system_error());
    inode_ = inode_of(path);
    written_ = last_write_time(path, error);
  }

  [[nodiscard]] Index size() const { return size_; }
  [[nodiscard]] Index remaining() const { return remaining_; }

  /// Throws if the file has been written to since it was opened. Another that has merely taken its
  /// name does no harm.
  void require_unchanged() const {
    std::error_code error;
    if (last_write_time(path_, error) == written_) return;
    require_of_file(error || inode_of(path_) != inode_, path_, changed_in_use);
  }

  void seek(Index offset) {
    stream_.seekg(offset);
    remaining_ = size_ - offset;
  }

  /// Call this before allocating for what a header claims.
  void require_bytes(Index count) const {
    require_of_file(count <= remaining_, path_, "the file is cut short: ", count,
                    " more bytes are needed and ", remaining_, " are left");
  }

  void read(void* target, Index count) {
    require_bytes(count);
    stream_.read(static_cast<char*>(target), count);
    require_of_file(!stream_.eof(), path_, "the file was cut short while it was being read");
    require_of_file(stream_.good(), path_, "cannot be read: ", last_system_error());
    remaining_ -= count;
  }

  [[nodiscard]] std::string read(Index count) {
    require_bytes(count);
    std::string bytes(static_cast<std::size_t>(count), '\0');
    read(bytes.data(), count);
    return bytes;
  }

 private:
  std::filesystem::path path_;
  std::ifstream stream_;
  ino_t inode_ = 0;
  std::filesystem::file_time_type written_;
  Index size_ = 0;
  Index remaining_ = 0;
};

inline std::string read_file(std::filesystem::path const& path, Index most_bytes) {
  InputFile file(path);
  require_of_file(file.remaining() > 0, path, "the file is empty");
  require_of_file(file.remaining() <= most_bytes, path, "the file has ", file.remaining(),
                  " bytes, past the limit of ", most_bytes);
  return file.read(file.remaining());
}

/// Without this, a power cut soon after a rename can leave an empty file under the new name.
inline bool flush_to_disk(std::filesystem::path const& path) {
  int const descriptor = ::open(path.c_str(), O_RDONLY);
  bool const flushed = descriptor >= 0 && ::fsync(descriptor) == 0;
  if (descriptor >= 0) ::close(descriptor);
  return flushed;
}

inline std::string unique_partial_suffix() {
  static std::atomic<Index> given = 0;
  return text('.', ::getpid(), '-', given++, ".partial");
}

/// A file beside its target, which it replaces on commit(). Otherwise it is deleted.
class PartialFile {
 public:
  explicit PartialFile(std::filesystem::path const& path, std::string_view suffix = ".partial")
      : path_(path) {
    std::error_code error;
    target_ = std::filesystem::weakly_canonical(path, error);
    require_of_file(!error && (!exists(target_) || is_regular_file(target_)), path,
                    "cannot be written: ", error ? error.message() : "it is not a plain file");
    partial_ = std::filesystem::path(target_) += suffix;
    stream_.open(partial_, std::ios::binary);
    require_written(stream_.good());
  }
  PartialFile(PartialFile const&) = delete;
  PartialFile& operator=(PartialFile const&) = delete;
  ~PartialFile() {
    std::error_code error;
    if (!committed_) std::filesystem::remove(partial_, error);
  }

  void write(auto const& write_to) {
    write_to(stream_);
    require_written(stream_.good());
  }

  /// After this, all of it is on the disk.
  void close() {
    stream_.close();
    require_written(stream_.good() && flush_to_disk(partial_));
  }

  void commit() {
    require_written(stream_.good());
    std::error_code error;
    std::filesystem::rename(partial_, target_, error);
    require_of_file(!error, path_, "cannot be written: ", error.message());
    committed_ = true;
  }

 private:
  void require_written(bool holds) {
    if (holds) return;
    stream_.setstate(std::ios::badbit);  // So that it can never be committed.
    std::string const cause = last_system_error();
    require_of_file(false, path_, "cannot be written: ", cause);
  }

  std::filesystem::path path_;
  std::filesystem::path target_;
  std::filesystem::path partial_;
  std::ofstream stream_;
  bool committed_ = false;
};

/// Calls write(stream) on a file beside the target and renames it, so a failed write loses nothing.
inline void replace_file(std::filesystem::path const& path, auto const& write) {
  PartialFile file(path);
  file.write(write);
  file.close();
  file.commit();
}

inline std::string lower_case(std::string text) {
  for (char& letter : text)
    letter = 'A' <= letter && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  return text;
}

}  // namespace ccnn::detail
