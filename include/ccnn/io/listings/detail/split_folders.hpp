// Whether the folders at the top of a data set are splits or classes.
#pragma once

#include "ccnn/io/listings/detail/class_folders.hpp"
#include "ccnn/io/listings/detail/splits_in_paths.hpp"

namespace ccnn::detail {

using SplitFolders = std::map<std::filesystem::path, Split>;

inline std::set<std::string> class_names_in(std::filesystem::path const& split) {
  std::set<std::string> names;
  for (auto const& inner : folders_in(unwrapped(split))) names.insert(inner.filename().string());
  return names;
}

inline bool share_a_class(std::filesystem::path const& a, std::filesystem::path const& b) {
  auto const classes = class_names_in(a);
  auto const others = class_names_in(b);
  return std::any_of(classes.begin(), classes.end(),
                     [&](auto const& name) { return others.contains(name); });
}

/// Whether two names with a split's word in them are splits, and not classes such as `bullet_train`
/// and `test_tube`. They are if they differ in that word alone; or if one is just the word, and
/// their folders have a class in common that `others`, which have no such word, do not.
inline bool are_two_splits(std::filesystem::path const& a, std::filesystem::path const& b,
                           std::vector<std::filesystem::path> const& others) {
  auto const [split, pattern] = *split_within(a.filename().string());
  auto const [other_split, other_pattern] = *split_within(b.filename().string());
  if (split == other_split) return false;
  if (pattern == other_pattern && (split == Split::train || other_split == Split::train))
    return true;
  if (pattern != other_pattern && !pattern.empty() && !other_pattern.empty()) return false;
  return share_a_class(a, b) && std::none_of(others.begin(), others.end(), [&](auto const& other) {
           return share_a_class(a, other);
         });
}

/// Alone, `train` is a split if it holds classes. With images straight in it, it is a class, like
/// `car` and `bus`.
inline SplitFolders split_folders_in(std::filesystem::path const& folder) {
  constexpr std::size_t most_candidates = 16;  // More are classes, such as kinds of train.
  SplitFolders candidates;
  SplitFolders plainly_named;
  std::vector<std::filesystem::path> others;
  for (auto const& inner : folders_in(folder)) {
    std::string const name = inner.filename().string();
    if (auto const found = split_within(name)) {
      candidates.emplace(inner, found->first);
    } else {
      others.push_back(inner);
    }
    if (auto const split = split_named(name)) plainly_named.emplace(inner, *split);
  }
  if (candidates.size() > most_candidates) candidates = plainly_named;
  SplitFolders splits;
  for (auto const& one : candidates) {
    if (std::any_of(
            candidates.begin(), candidates.end(),
            [&](auto const& other) { return are_two_splits(one.first, other.first, others); }) ||
        (plainly_named.contains(one.first) && one.second == Split::train &&
         holds_classes(one.first)))
      splits.insert(one);
  }
  if (!splits.empty()) {
    splits.merge(plainly_named);
    return splits;
  }
  // With no training folder, the others may be the classes: cat/, dog/, test/cat/ and test/dog/.
  for (auto const& one : candidates) {
    auto const inner = class_names_in(one.first);
    if (one.second != Split::train &&
        std::any_of(others.begin(), others.end(),
                    [&](auto const& other) { return inner.contains(other.filename().string()); }))
      splits.insert(one);
  }
  return splits;
}

/// Refuses classes that may well be meant as splits, and warns of others that may be.
inline void check_class_folders(std::filesystem::path const& folder, DataNotes& notes) {
  std::set<std::vector<std::string>> layouts;
  std::vector<std::string> like_splits;
  std::set<Split> splits;
  auto const classes = folders_in(folder);
  for (auto const& outer : classes) {
    std::vector<std::string> names;
    for (auto const& inner : folders_in(outer)) {
      if (!split_within(inner.filename().string())) names.push_back(inner.filename().string());
    }
    layouts.insert(std::move(names));
    if (auto const found = split_within(outer.filename().string())) {
      like_splits.push_back(outer.filename().string());
      splits.insert(found->first);
    }
  }
  require_of_file(classes.size() < 2 || splits.size() < classes.size(), folder,
                  some_of(like_splits),
                  " may be splits or classes; name them train, val and test, or give a CSV "
                  "manifest");
  if (classes.size() > 1 && layouts.size() == 1 && layouts.begin()->size() > 1) {
    notes.warnings.push_back(
        text("every class folder holds the folders ", some_of(*layouts.begin()),
             "; if those are the classes, name the outer ones train and test"));
  }
}

/// For class folders that give no splits. Lists such as train.txt and test.txt have no one form.
inline void refuse_lists_of_splits(std::filesystem::path const& folder) {
  std::vector<std::string> lists;
  std::set<Split> splits;
  for (auto const& entry : entries_of(folder)) {
    auto hints = splits_hinted_by(entry.stem().string());
    if (hints.empty() || is_hidden(entry) || !has_extension_among(entry, ".txt.csv.")) continue;
    lists.push_back(entry.filename().string());
    splits.merge(hints);
  }
  require_of_file(splits.size() < 2, folder, some_of(lists),
                  " may say which images are not to be trained on; give a CSV manifest with the "
                  "column split, or move these files away");
}

/// folder/train/CLASS/…, and likewise for the others.
inline void list_splits(std::filesystem::path const& folder, SplitFolders const& splits,
                        Listing& listing) {
  bool const has_training_folder = std::any_of(
      splits.begin(), splits.end(), [](auto const& one) { return one.second == Split::train; });
  for (auto const& entry : entries_of(folder)) {
    if (is_hidden(entry) || !has_folder(entry)) {
      pass_over_beside_folders(entry, listing.notes);
      continue;
    }
    auto const classes = unwrapped(entry);
    if (!splits.contains(entry) && !has_training_folder && !holds_classes(classes)) {
      list_class(entry, {{}, entry.filename().string(), Split::train}, listing);
      continue;
    }
    if (!splits.contains(entry)) {
      require_of_file(
          !holds_classes(classes), entry,
          "this folder beside the splits holds classes; name it val or test, or move it "
          "away");
      Listing unlabelled;
      list_class(entry, {}, unlabelled);
      for (auto const& image : unlabelled.images) pass_over(image.path, listing.notes);
      listing.notes.warnings.push_back(text(entry.string(),
                                            ": this folder is no split, and is left out with its ",
                                            counted(std::ssize(unlabelled.images), "image")));
      continue;
    }
    require_of_file(holds_classes(classes), entry,
                    "this is named as a split, but no class folder here holds an image; lay them "
                    "out as CLASS/image.jpg, or give a CSV manifest with their labels");
    if (!split_named(entry.filename().string())) {
      for (auto const& [other, split] : splits) {
        require_of_file(other == entry || split != splits.at(entry), entry, "this and ",
                        other.string(), " may both be the ", name_of(split),
                        " split; move one away");
      }
      listing.notes.understood.push_back(text("The folder ", entry.filename().string(), " is the ",
                                              name_of(splits.at(entry)), " split."));
    }
    list_classes(classes, splits.at(entry), listing);
  }
}

inline Listing read_folder(std::filesystem::path const& folder) {
  Listing listing{folder};
  if (auto const splits = split_folders_in(folder); !splits.empty()) {
    list_splits(folder, splits, listing);
  } else {
    list_classes(folder, Split::train, listing);
    require_of_file(!listing.images.empty(), folder,
                    "no class folder here holds an image; lay them out as CLASS/image.jpg, or give "
                    "a CSV manifest with their labels");
    check_class_folders(folder, listing.notes);
    take_splits_from_paths(listing);
    if (std::all_of(listing.images.begin(), listing.images.end(),
                    [](auto const& image) { return image.split == Split::train; }))
      refuse_lists_of_splits(folder);
  }
  return listing;
}

}  // namespace ccnn::detail
