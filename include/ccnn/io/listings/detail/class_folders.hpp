// The images in folders, with a note of every entry that is passed over.
#pragma once

#include <algorithm>

#include "ccnn/io/images/detail/image_names.hpp"
#include "ccnn/io/listings/listing.hpp"

namespace ccnn::detail {

inline constexpr int most_nested_folders = 16;

/// In order of name.
inline std::vector<std::filesystem::path> entries_of(std::filesystem::path const& folder) {
  std::error_code error;
  std::vector<std::filesystem::path> entries;
  for (auto const& entry : std::filesystem::directory_iterator(folder, error))
    entries.push_back(entry.path());
  require_of_file(!error, folder, "cannot be read: ", error.message());
  std::sort(entries.begin(), entries.end());
  return entries;
}

/// What operating systems, tools and our own runs leave behind, with copies of the images in it.
inline bool is_junk(std::filesystem::path const& entry) {
  auto const name = entry.filename();
  return name == "__MACOSX" || name == "@eaDir" || name == ".ipynb_checkpoints" ||
         name == ".AppleDouble" || name == ".thumbnails" ||
         (name == "leaves.png" && has_file(entry.parent_path() / "report.json"));
}

inline bool is_hidden(std::filesystem::path const& entry) {
  return entry.filename().string().starts_with('.') || is_junk(entry);
}

inline std::vector<std::filesystem::path> folders_in(std::filesystem::path const& folder) {
  auto entries = entries_of(folder);
  std::erase_if(entries, [](auto const& entry) { return is_hidden(entry) || !has_folder(entry); });
  return entries;
}

/// Archives often unpack as seg_train/seg_train.
inline std::filesystem::path unwrapped(std::filesystem::path const& folder) {
  auto const inner = folder / folder.filename();
  return has_folder(inner) && folders_in(folder).size() == 1 ? inner : folder;
}

inline void pass_over(std::filesystem::path const& entry, DataNotes& notes) {
  std::error_code error;
  if (is_hidden(entry) && has_folder(entry) && !is_junk(entry)) {
    std::filesystem::directory_iterator const inside(entry, error);
    if (std::any_of(begin(inside), end(inside),
                    [](auto const& file) { return is_image_name(file); }))
      notes.warnings.push_back(entry.string() +
                               ": this folder is hidden, so its images are left out");
  }
  notes.leave_out(is_hidden(entry)        ? "hidden"
                  : !exists(entry, error) ? "a broken link"
                  : is_image_name(entry)  ? "outside any class folder"
                                          : "not named as an image",
                  entry.string());
}

/// The images at any depth, with the label and the split of `like`.
inline void list_class(std::filesystem::path const& folder, ListedImage const& like,
                       Listing& listing, int depth = 0) {
  require_of_file(depth <= most_nested_folders, folder, "folders are nested more than ",
                  most_nested_folders, " deep; is there a link loop?");
  for (auto const& entry : entries_of(folder)) {
    if (!is_hidden(entry) && has_folder(entry)) {
      list_class(entry, like, listing, depth + 1);
    } else if (!is_hidden(entry) && is_image_name(entry)) {
      listing.images.push_back({entry, like.label, like.split});
    } else {
      pass_over(entry, listing.notes);
    }
  }
}

/// Passes over an entry that stands beside the classes or the splits, and may have been one.
inline void pass_over_beside_folders(std::filesystem::path const& entry, DataNotes& notes) {
  pass_over(entry, notes);
  std::error_code error;
  if (!exists(entry, error) && !is_hidden(entry))
    notes.warnings.push_back(entry.string() + ": this link leads nowhere");
}

/// folder/CLASS/…
inline void list_classes(std::filesystem::path const& folder, Split split, Listing& listing) {
  DataNotes& notes = listing.notes;
  Index strays = 0;
  for (auto const& entry : entries_of(folder)) {
    if (is_hidden(entry) || !has_folder(entry)) {
      pass_over_beside_folders(entry, notes);
      strays += !is_hidden(entry) && is_image_name(entry) ? 1 : 0;
      continue;
    }
    std::size_t const images_before = listing.images.size();
    Index const left_before = notes.files_left_out();
    list_class(entry, {{}, entry.filename().string(), split}, listing);
    if (listing.images.size() > images_before) continue;
    notes.warnings.push_back(text(entry.string(), ": this class folder yields no image, with ",
                                  counted(notes.files_left_out() - left_before, "file"),
                                  " passed over"));
  }
  if (strays == 0) return;
  notes.warnings.push_back(text(folder.string(), ": it holds ", counted(strays, "image"),
                                " outside any class folder, left out for want of a label"));
}

inline bool holds_classes(std::filesystem::path const& folder) {
  for (auto const& inner : folders_in(folder)) {
    Listing found;
    list_class(inner, {}, found);
    if (!found.images.empty()) return true;
  }
  return false;
}

}  // namespace ccnn::detail
