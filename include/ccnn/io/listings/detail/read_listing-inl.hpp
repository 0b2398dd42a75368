// Which images there are: in a folder of class folders, in a CSV manifest, or in any folder.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "ccnn/io/listings/detail/manifest.hpp"
#include "ccnn/io/listings/detail/split_folders.hpp"
#include "ccnn/io/listings/listing.hpp"

namespace ccnn {
namespace detail {

/// As in training, the first folder under `input`, or under a split there. Else the image's own.
inline std::string class_of(std::filesystem::path const& image, std::filesystem::path input,
                            SplitFolders const& splits) {
  auto within = image.lexically_relative(input);
  if (within.has_parent_path() && splits.contains(input / *within.begin())) {
    input /= *within.begin();
    within = image.lexically_relative(input);
    bool const is_wrapped = *within.begin() == input.filename() && unwrapped(input) != input;
    if (is_wrapped) within = image.lexically_relative(input / input.filename());
  }
  if (within.has_parent_path()) return within.begin()->string();
  return absolute(image).lexically_normal().parent_path().filename().string();
}

}  // namespace detail

/// Image files, and the images at any depth in folders, which need not be a data set. Each is
/// labelled with the name of its class folder, and is in the split of its top folder.
/// `notes`, if given, counts what is passed over.
[[nodiscard]] inline std::vector<ListedImage> list_files(
    std::vector<std::filesystem::path> const& inputs, DataNotes* notes = nullptr) {
  Listing listing;
  auto& images = listing.images;
  for (auto const& input : inputs) {
    std::size_t const before = images.size();
    detail::SplitFolders splits;
    if (detail::has_folder(input)) {
      detail::list_class(input, {}, listing, -2);  // It may hold splits, and those classes.
      splits = detail::split_folders_in(input);
    } else {
      images.push_back({input, ""});
    }
    detail::require_of_file(images.size() > before, input, "this folder holds no image");
    for (auto& image : std::span(images).subspan(before)) {
      image.label = detail::class_of(image.path, input, splits);
      auto const top = splits.find(input / *image.path.lexically_relative(input).begin());
      if (top != splits.end()) image.split = top->second;
    }
  }
  if (notes != nullptr) notes->add(listing.notes);
  return std::move(images);
}

/// The same where an input may also be a CSV manifest, which needs no labels. With a `split`, just
/// that part of each manifest is taken.
[[nodiscard]] inline Listing list_inputs(std::vector<std::filesystem::path> const& inputs,
                                         ManifestOptions const& manifest = {},
                                         std::optional<Split> split = {}) {
  Listing all;
  for (auto const& input : inputs) {
    Listing more;
    if (detail::has_extension_among(input, ".csv.tsv.") && !detail::has_folder(input)) {
      more = detail::read_manifest(input, manifest, /*needs_labels=*/false);
      std::erase_if(more.images, [&](auto const& image) { return split && image.split != split; });
      detail::require_of_file(!more.images.empty(), input, "no image is in the split ",
                              detail::name_of(split.value_or(Split::train)));
    } else {
      detail::require<OptionError>(!split && manifest == ManifestOptions(), input.string(),
                                   ": `split`, `image_folder` and the options that name columns "
                                   "are for a CSV manifest");
      more.images = list_files({input}, &more.notes);
    }
    all.images.insert(all.images.end(), more.images.begin(), more.images.end());
    all.notes.add(more.notes);
  }
  return all;
}

/// folder/CLASS/…, or folder/train/CLASS/… with test/ and val/ beside it. read_listing() also says
/// what was passed over.
[[nodiscard]] inline std::vector<ListedImage> list_folder(std::filesystem::path const& folder) {
  return detail::read_folder(folder).images;
}

/// The columns are `path` and `label`, and optionally `split` and `view`, or other usual names for
/// them. Paths are relative to the file.
[[nodiscard]] inline std::vector<ListedImage> list_manifest(std::filesystem::path const& manifest) {
  return detail::read_manifest(manifest, {}).images;
}

}  // namespace ccnn
