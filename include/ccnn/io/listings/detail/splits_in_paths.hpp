// Splits that are given only by folders somewhere in the images' paths, as in cat/test/1.jpg.
#pragma once

#include <algorithm>

#include "ccnn/io/listings/detail/split_words.hpp"

namespace ccnn::detail {

/// The deepest folder that holds all the images.
inline std::filesystem::path common_folder(std::vector<ListedImage> const& images) {
  auto common = absolute(images.front().path).lexically_normal().parent_path();
  for (auto const& image : images) {
    auto const path = absolute(image.path).lexically_normal();
    while (std::mismatch(common.begin(), common.end(), path.begin(), path.end()).first !=
           common.end())
      common = common.parent_path();
  }
  return common;
}

/// The folders between the images and their common one, apart from each image's class folder.
class InnerFolders {
 public:
  explicit InnerFolders(std::vector<ListedImage> const& images) : root_(common_folder(images)) {
    for (auto const& image : images) {
      for (auto const& folder : of(image)) {
        if (auto const found = split_within(folder.filename().string()))
          by_pattern_[folder.parent_path() / found->second].insert(found->first);
      }
    }
  }

  [[nodiscard]] std::vector<std::filesystem::path> of(ListedImage const& image) const {
    std::vector<std::filesystem::path> folders;
    auto folder = root_;
    bool has_passed_class = false;
    for (auto const& name :
         absolute(image.path).lexically_normal().lexically_relative(root_).parent_path()) {
      folder /= name;
      if (name != image.label || std::exchange(has_passed_class, true)) folders.push_back(folder);
    }
    return folders;
  }

  /// `test` and `val` are splits by themselves. `gallery` and names such as `test_images` are only
  /// beside a training folder that is named alike.
  [[nodiscard]] std::optional<Split> split_of(std::filesystem::path const& folder) const {
    auto const found = split_within(folder.filename().string());
    if (!found) return std::nullopt;
    auto const& [split, pattern] = *found;
    bool const is_plain = pattern.empty() && split != Split::gallery;
    if (is_plain || has_training_folder(folder.parent_path(), pattern)) return split;
    return std::nullopt;
  }

  [[nodiscard]] bool has_training_folder(std::filesystem::path const& parent,
                                         std::string const& pattern = "") const {
    auto const beside = by_pattern_.find(parent / pattern);
    return beside != by_pattern_.end() && beside->second.contains(Split::train);
  }

 private:
  std::filesystem::path root_;
  std::map<std::filesystem::path, std::set<Split>> by_pattern_;
};

/// Moves each training image that lies in a folder of another split into that split. A folder that
/// is no known split, but lies beside `train` or is named like one, is refused if several classes
/// have such. Each image without a label counts as a class.
inline void take_splits_from_paths(Listing& listing) {
  if (listing.images.empty()) return;
  InnerFolders const inner(listing.images);
  std::set<std::string> with_unknown;
  std::filesystem::path unknown;
  ListedImage const* example = nullptr;
  for (auto& image : listing.images) {
    if (image.split != Split::train) continue;
    for (auto const& folder : inner.of(image)) {
      auto const split = inner.split_of(folder);
      auto hints = splits_hinted_by(folder.filename().string());
      hints.erase(Split::train);
      hints.erase(image.split);  // A folder further out has already put it there.
      // Without labels, an image's own folder may be a person's, and some people are called Val.
      if (image.label.empty() && folder.filename() == image.path.parent_path().filename())
        hints.erase(Split::validation);
      if (!split && (!hints.empty() || inner.has_training_folder(folder.parent_path()))) {
        unknown = folder;
        with_unknown.insert(image.label.empty() ? image.path.string() : image.label);
      }
      if (split && split != Split::train) image.split = *split;
    }
    if (image.split != Split::train && example == nullptr) example = &image;
  }
  require_of_file(with_unknown.size() < 2, unknown,
                  "this folder may be another split; name it val or test, move it away, or give a "
                  "CSV manifest with the column split");
  if (example == nullptr) return;
  listing.notes.understood.push_back(text("Folders give the splits, so ", example->path.string(),
                                          " is in the ", name_of(example->split), " split."));
}

}  // namespace ccnn::detail
