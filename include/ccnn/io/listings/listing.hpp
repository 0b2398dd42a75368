// The images that a folder or a manifest names, before any is opened.
#pragma once

#include <optional>

#include "ccnn/data/data_notes.hpp"
#include "ccnn/io/files/detail/file.hpp"

namespace ccnn {

/// How to read a manifest. What is left empty is found by its usual names.
struct ManifestOptions {
  std::string path_column{};
  std::string label_column{};
  std::string split_column{};  ///< Or "none", if the data gives no splits, whatever it seems to.
  std::string view_column{};
  /// What the paths are relative to. By default it is the manifest's folder, or else the one folder
  /// there that holds the first image.
  std::filesystem::path image_folder{};

  friend bool operator==(ManifestOptions const&, ManifestOptions const&) = default;
};

namespace detail {

enum class Split : std::uint8_t { train, validation, test, gallery };

struct ListedImage {
  std::filesystem::path path;
  std::string label;
  Split split = Split::train;
  std::string view{};
};

struct Listing {
  std::filesystem::path source{};  ///< The folder or the manifest, for messages.
  std::vector<ListedImage> images{};
  std::vector<Index> lines{};  ///< Of each image in a manifest. Otherwise empty.
  DataNotes notes{};
};

/// The split that a folder or a manifest means by a name such as "train", "Val" or "test_set".
[[nodiscard]] inline std::optional<Split> split_named(std::string const& name) {
  std::string lower = lower_case(name);
  if (lower.ends_with("_set")) lower.resize(lower.size() - 4);
  if (lower == "train" || lower == "training") return Split::train;
  if (lower == "val" || lower == "valid" || lower == "validation") return Split::validation;
  if (lower == "test" || lower == "testing") return Split::test;
  if (lower == "gallery") return Split::gallery;
  return std::nullopt;
}

[[nodiscard]] inline std::vector<std::filesystem::path> paths_of(
    std::vector<ListedImage> const& images) {
  std::vector<std::filesystem::path> paths;
  paths.reserve(images.size());
  for (auto const& image : images) paths.push_back(image.path);
  return paths;
}

inline char const* name_of(Split split) {
  constexpr char const* names[] = {"train", "val", "test", "gallery"};
  return names[static_cast<int>(split)];
}

/// An image as a message names it.
inline std::string place_of(Listing const& listing, std::size_t row) {
  std::string const path = listing.images[row].path.string();
  return listing.lines.empty() ? path : text("line ", listing.lines.at(row), " (", path, ')');
}

}  // namespace detail
}  // namespace ccnn
