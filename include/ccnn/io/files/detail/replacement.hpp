// Replacing several files of a folder as one, so that the old ones stay until all the new are
// whole.
#pragma once

#include <unistd.h>

#include "ccnn/io/files/detail/folders.hpp"

namespace ccnn::detail {

/// The new files are written in aside(), for as long and over as many runs as it takes. commit()
/// marks them as whole by renaming that folder, and only then moves them in. Hold a FolderLock on
/// the folder to change anything.
class Replacement {
 public:
  explicit Replacement(std::filesystem::path folder) : folder_(std::move(folder)) {}

  [[nodiscard]] std::filesystem::path const& folder() const { return folder_; }
  [[nodiscard]] std::filesystem::path aside() const { return folder_ / "new.partial"; }

  /// The newest file of either name: one that is aside, or else the folder's own. If there is none,
  /// it is where `name` belongs.
  [[nodiscard]] std::filesystem::path newest(std::filesystem::path const& name,
                                             std::filesystem::path const& other = {}) const {
    std::error_code error;
    for (auto const& place : {aside(), whole(), folder_}) {
      if (exists(place / name, error)) return place / name;
      if (!other.empty() && exists(place / other, error)) return place / other;
    }
    return folder_ / name;
  }

  /// Deletes what is aside.
  void discard() const { erase(aside()); }

  /// Puts the new files in place, and deletes those of `earlier` that have no successor. These are
  /// paths within the folder.
  void commit(std::vector<std::filesystem::path> const& earlier) const {
    for (auto const& name : earlier) {
      if (exists(aside() / name)) continue;
      create_folder((aside() / name).parent_path());
      write_file((aside() / name) += gone, [](std::ostream& /*stream*/) {});
    }
    for (auto const& name : names_in(aside())) {
      bool const is_folder = is_directory(aside() / name);
      require_of_file(!exists(folder_ / name) || is_directory(folder_ / name) == is_folder,
                      folder_ / name, "cannot be written: it is not a ",
                      is_folder ? "folder" : "plain file");
      if (is_folder) flush_to_disk(aside() / name);
    }
    flush_to_disk(aside());
    std::error_code error;
    rename(aside(), whole(), error);
    require_of_file(!error, whole(), "cannot be written: ", error.message());
    flush_to_disk(folder_);
    finish();
  }

  /// Completes a commit() that was cut off, if there is one. Each step can be repeated.
  void finish() const {
    if (!exists(whole())) return;
    for (auto const& name : names_in(whole())) {
      if (name.extension() != gone) continue;
      auto const earlier = (folder_ / name).replace_extension();
      std::filesystem::remove(earlier);
      std::filesystem::remove(whole() / name);
      if (name.has_parent_path()) ::rmdir(earlier.parent_path().c_str());  // If it is empty.
    }
    for (auto const& name : names_in(whole())) {
      if (!is_directory(whole() / name) && name.extension() != ".partial") move_in(name);
    }
    erase(whole());
  }

 private:
  /// An empty file NAME.gone among the new ones says that NAME is to be deleted.
  static constexpr char const* gone = ".gone";

  [[nodiscard]] std::filesystem::path whole() const { return folder_ / "new.whole"; }

  static std::vector<std::filesystem::path> names_in(std::filesystem::path const& folder) {
    std::vector<std::filesystem::path> names;
    for (auto const& entry : std::filesystem::recursive_directory_iterator(folder))
      names.push_back(entry.path().lexically_relative(folder));
    return names;
  }

  static void erase(std::filesystem::path const& folder) {
    std::error_code error;
    remove_all(folder, error);
    require_of_file(!error, folder, "cannot be removed: ", error.message());
  }

  void move_in(std::filesystem::path const& name) const {
    auto const target = folder_ / name;
    std::error_code error;
    create_directories(target.parent_path(), error);
    if (!error) rename(whole() / name, target, error);
    // A folder below may be a link to another disk.
    if (error == std::errc::cross_device_link) return write_copy(whole() / name, target);
    require_of_file(!error, target, "cannot be written: ", error.message(),
                    "; the rest of the new files are in ", whole().string(),
                    ", and the next run here moves them in");
  }

  std::filesystem::path folder_;
};

}  // namespace ccnn::detail
