// Opening files, with errors that name the file and the cause.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstddef>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <functional>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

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

/// Keeps the cause of the first write that fails. A stream forgets that, and after some failures
/// even goes on.
class FileBuffer final : public std::filebuf {
 public:
  [[nodiscard]] std::error_code const& failure() const { return failure_; }

  void note(bool has_succeeded) {
    if (!has_succeeded && !failure_)
      failure_.assign(errno != 0 ? errno : EIO, std::generic_category());
  }

 protected:
  int_type overflow(int_type letter) override {
    int_type const result = std::filebuf::overflow(letter);
    note(result != traits_type::eof());
    return result;
  }

  std::streamsize xsputn(char const* bytes, std::streamsize count) override {
    std::streamsize const written = std::filebuf::xsputn(bytes, count);
    note(written == count);
    return written;
  }

 private:
  std::error_code failure_;
};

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
    ::unlink(partial_.c_str());  // It may be a link to another file.
    buffer_.note(buffer_.open(partial_, std::ios::out | std::ios::binary) != nullptr);
    require_written();
  }
  PartialFile(PartialFile const&) = delete;
  PartialFile& operator=(PartialFile const&) = delete;
  ~PartialFile() {
    if (!committed_) ::unlink(partial_.c_str());
    if (!earlier_.empty()) ::unlink(earlier_.c_str());
  }

  void write(auto const& write_to) {
    write_to(stream_);
    buffer_.note(stream_.good());
    require_written();
  }

  /// After this, all of it is on the disk.
  void close() {
    buffer_.note(buffer_.close() != nullptr && flush_to_disk(partial_));
    require_written();
  }

  /// Without close(), the system writes it to the disk in its own time.
  void commit() {
    buffer_.note(!buffer_.is_open() || buffer_.close() != nullptr);
    require_written();
    buffer_.note(std::rename(partial_.c_str(), target_.c_str()) == 0);
    require_written();
    committed_ = true;
  }

  [[nodiscard]] bool is_committed() const { return committed_; }

  /// If one fails, the targets of the others are put back as they were.
  static void commit_together(std::vector<PartialFile*> const& files) try {
    for (PartialFile* const file : files) {
      if (file != files.back()) file->keep_earlier();
    }
    for (PartialFile* const file : files) file->commit();
  } catch (FileError const&) {
    for (PartialFile* const file : files) file->undo();
    throw;
  }

 private:
  void require_written() const {
    if (auto const& failure = buffer_.failure())
      fail<FileError>(path_.string(), ": cannot be written: ", failure.message());
  }

  /// A file system that has no hard links cannot keep it.
  void keep_earlier() {
    is_new_ = !exists(target_);
    if (is_new_) return;
    auto name = std::filesystem::path(target_) += unique_partial_suffix();
    if (::link(target_.c_str(), name.c_str()) == 0) {
      earlier_ = std::move(name);
    } else {
      buffer_.note(errno != ENOSPC && errno != EDQUOT);
    }
    require_written();
  }

  void undo() {
    if (!committed_) return;
    if (is_new_) ::unlink(target_.c_str());
    if (!earlier_.empty()) std::rename(std::exchange(earlier_, {}).c_str(), target_.c_str());
  }

  std::filesystem::path path_;
  std::filesystem::path target_;
  std::filesystem::path partial_;
  std::filesystem::path earlier_;  ///< A second name of the file that this replaces.
  FileBuffer buffer_;
  std::ostream stream_{&buffer_};
  bool is_new_ = false;
  bool committed_ = false;
};

/// Calls write(stream) on a file beside the target and renames it, so a failed write loses nothing.
inline void write_file(std::filesystem::path const& path,
                       std::function<void(std::ostream&)> const& write) {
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

/// An unsigned integer, or 0 if it lies past the end.
inline std::size_t integer_at(std::string_view bytes, std::size_t at, std::size_t size,
                              bool little = false) {
  if (at > bytes.size() || size > bytes.size() - at) return 0;
  std::size_t value = 0;
  for (std::size_t i = 0; i < size; ++i)
    value = value << 8 | static_cast<unsigned char>(bytes[at + (little ? size - 1 - i : i)]);
  return value;
}

/// In either case. In the list, a dot stands before and after each.
inline bool has_extension_among(std::filesystem::path const& path, std::string_view list) {
  std::string const extension = lower_case(path.extension().string()) + '.';
  return extension.size() > 2 && list.find(extension) != std::string_view::npos;
}

inline bool has_file(std::filesystem::path const& path) {
  std::error_code error;
  return is_regular_file(path, error);
}

inline bool has_folder(std::filesystem::path const& path) {
  std::error_code error;
  return is_directory(path, error);
}

}  // namespace ccnn::detail
