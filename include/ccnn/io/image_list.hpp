// Which images a data set has, from a folder of class folders or from a CSV manifest.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ccnn/io/detail/csv.hpp"

namespace ccnn {

enum class Split : std::uint8_t { train, validation, test, gallery };

struct ListedImage {
  std::filesystem::path path;
  std::string label;
  Split split = Split::train;
  std::string view{};
};

/// The split that a folder or a manifest means by a name such as "train", "Val" or "test_set".
[[nodiscard]] inline std::optional<Split> split_named(std::string const& name) {
  std::string lower = detail::lower_case(name);
  if (lower.ends_with("_set")) lower.resize(lower.size() - 4);
  if (lower == "train" || lower == "training") return Split::train;
  if (lower == "val" || lower == "valid" || lower == "validation") return Split::validation;
  if (lower == "test" || lower == "testing") return Split::test;
  if (lower == "gallery") return Split::gallery;
  return std::nullopt;
}

namespace detail {

/// By extension. Formats that cannot be decoded are listed too: better an error than a silent gap.
inline bool is_image_name(std::filesystem::path const& path) {
  std::string const extension = lower_case(path.extension().string()) + '.';
  return extension.size() > 2 &&
         std::string_view(
             ".jpg.jpeg.jpe.jfif.png.bmp.gif.pgm.ppm.pnm.tga.webp.tif.tiff.heic.heif."
             "avif.jxl.jp2.dng.cr2.cr3.nef.arw.raf.orf.rw2.")
                 .find(extension) != std::string_view::npos;
}

/// A folder's entries in order of name, without those that operating systems and tools leave.
inline std::vector<std::filesystem::path> visible_entries(std::filesystem::path const& folder) {
  std::error_code error;
  std::vector<std::filesystem::path> entries;
  for (auto const& entry : std::filesystem::directory_iterator(folder, error)) {
    std::string const name = entry.path().filename().string();
    if (!name.starts_with('.') && name != "__MACOSX" && name != "@eaDir")
      entries.push_back(entry.path());
  }
  require_of_file(!error, folder, "cannot be read: ", error.message());
  std::sort(entries.begin(), entries.end());
  return entries;
}

inline void list_class(std::filesystem::path const& folder, ListedImage const& like,
                       std::vector<ListedImage>& images, int depth = 0) {
  require_of_file(depth < 16, folder,
                  "folders are nested more than 16 deep; is there a link loop?");
  for (auto const& entry : visible_entries(folder)) {
    if (is_directory(entry)) {
      list_class(entry, like, images, depth + 1);
    } else if (is_image_name(entry)) {
      images.push_back({entry, like.label, like.split});
    }
  }
}

inline void list_classes(std::filesystem::path const& folder, Split split,
                         std::vector<ListedImage>& images) {
  for (auto const& entry : visible_entries(folder)) {
    if (is_directory(entry)) list_class(entry, {{}, entry.filename().string(), split}, images);
  }
}

/// As in training, the first folder under `input` that is not a split. Else the image's own folder.
inline std::string class_of(std::filesystem::path const& image,
                            std::filesystem::path const& input) {
  for (auto const& folder : image.lexically_relative(input).parent_path()) {
    if (!split_named(folder.string())) return folder.string();
  }
  return absolute(image).lexically_normal().parent_path().filename().string();
}

}  // namespace detail

/// Image files, and the images at any depth in folders, which need not be a data set. Each is
/// labelled with the name of its class folder.
[[nodiscard]] inline std::vector<ListedImage> list_files(
    std::vector<std::filesystem::path> const& inputs) {
  std::vector<ListedImage> images;
  for (auto const& input : inputs) {
    std::size_t const before = images.size();
    if (std::error_code error; is_directory(input, error)) {
      detail::list_class(input, {}, images);
    } else {
      images.push_back({input, ""});
    }
    detail::require_of_file(images.size() > before, input, "this folder holds no image");
    for (std::size_t i = before; i < images.size(); ++i)
      images[i].label = detail::class_of(images[i].path, input);
  }
  return images;
}

[[nodiscard]] inline std::vector<std::filesystem::path> paths_of(
    std::vector<ListedImage> const& images) {
  std::vector<std::filesystem::path> paths;
  paths.reserve(images.size());
  for (auto const& image : images) paths.push_back(image.path);
  return paths;
}

/// folder/CLASS/…, or folder/train/CLASS/… with test/ and val/ beside it.
[[nodiscard]] inline std::vector<ListedImage> list_folder(std::filesystem::path const& folder) {
  auto const entries = detail::visible_entries(folder);
  auto const split_of = [](std::filesystem::path const& entry) {
    return split_named(entry.filename().string());
  };
  auto const holds_classes = [](std::filesystem::path const& entry) {
    std::vector<ListedImage> found;
    if (is_directory(entry)) detail::list_classes(entry, Split::train, found);
    return !found.empty();
  };
  // A folder named train with images straight in it is a class, like car and bus.
  bool const has_splits = std::any_of(entries.begin(), entries.end(), [&](auto const& entry) {
    return split_of(entry) == Split::train && holds_classes(entry);
  });
  std::vector<ListedImage> images;
  if (!has_splits) detail::list_classes(folder, Split::train, images);
  for (auto const& entry : entries) {
    if (!has_splits || !is_directory(entry)) continue;
    auto const split = split_of(entry);
    detail::require_of_file(
        split.has_value() == holds_classes(entry), entry,
        split ? "no class folder here holds an image; lay them out as CLASS/image.jpg"
              : "this folder beside train/ holds classes; name it val or test, or move it away");
    if (split) detail::list_classes(entry, *split, images);
  }
  detail::require_of_file(!images.empty(), folder,
                          "no class folder here holds an image; lay them out as CLASS/image.jpg");
  return images;
}

/// The columns are `path` and `label`, and optionally `split` and `view`. Paths are relative to the
/// file.
[[nodiscard]] inline std::vector<ListedImage> list_manifest(std::filesystem::path const& manifest) {
  auto const table = detail::read_csv(manifest, "path", "label");
  auto const column = [&](char const* name) { return table.column(manifest, name); };
  std::size_t const columns[] = {column("path"), column("label"), column("split"), column("view")};
  bool const has_splits = std::any_of(table.rows.begin(), table.rows.end(), [&](auto const& row) {
    return !row.cell(columns[2]).empty();
  });

  std::vector<ListedImage> images;
  std::map<std::string, Split> splits;
  for (auto const& row : table.rows) {
    auto const cell = [&](int which) { return row.cell(columns[which]); };
    auto const require = [&](bool holds, auto const&... parts) {
      detail::require_of_file(holds, manifest, "line ", row.line, ": ", parts...);
    };
    std::string name = cell(0);
    require(!name.empty() && !cell(1).empty(), "the ", name.empty() ? "path" : "label",
            " is missing");
    std::replace(name.begin(), name.end(), '\\', '/');
    auto const path = manifest.parent_path() / name;
    std::error_code error;
    require(is_regular_file(path, error), "there is no image ", path.string(),
            "; paths are relative to the manifest");
    auto const split = has_splits ? split_named(cell(2)) : Split::train;
    require(split.has_value(), "the split \"", cell(2), "\" is not train, val, test or gallery");
    require(splits.emplace(path.lexically_normal(), *split).first->second == *split, name,
            " is already listed in another split");
    images.push_back({path, cell(1), *split, cell(3)});
  }
  detail::require_of_file(!images.empty(), manifest, "the manifest lists no images");
  return images;
}

}  // namespace ccnn
