// Chooses the reader for a path.
#pragma once

#include <span>

#include "ccnn/io/listings/detail/manifest.hpp"
#include "ccnn/io/listings/detail/published.hpp"
#include "ccnn/io/listings/detail/read_listing.hpp"  // NOLINT(misc-header-include-cycle)
#include "ccnn/io/listings/detail/split_folders.hpp"

namespace ccnn::detail {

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

CCNN_API std::optional<Published> published_in(std::filesystem::path const& folder) {
  if (has_file(folder / "image_class_labels.txt")) return Published::cub;
  if (has_file(aircraft_folder(folder) / "images_variant_test.txt")) return Published::aircraft;
  if (has_file(folder / "meta/train.txt")) return Published::food;
  return std::nullopt;
}

CCNN_API Listing read_listing(std::filesystem::path const& path, ManifestOptions const& manifest) {
  if (!has_folder(path)) return read_manifest(path, manifest);
  require_no_manifest_options(path, manifest);
  auto const published = published_in(path);
  if (!published) return read_folder(path);
  Listing listing{path, published == Published::cub    ? list_cub(path)
                        : published == Published::food ? list_food(path)
                                                       : list_aircraft(aircraft_folder(path))};
  require_of_file(!listing.images.empty(), path, "the data set's lists name no images");
  for (auto const& image : listing.images) {
    require_of_file(has_file(image.path), image.path,
                    "this image is listed but missing; unpack the data set again");
  }
  if (published == Published::aircraft)
    listing.notes.understood.emplace_back(
        "Each image loses its bottom 20 rows, which are a banner.");
  return listing;
}

CCNN_API std::vector<ListedImage> list_files(std::vector<std::filesystem::path> const& inputs,
                                             DataNotes* notes) {
  Listing listing;
  auto& images = listing.images;
  for (auto const& input : inputs) {
    std::size_t const before = images.size();
    SplitFolders splits;
    if (has_folder(input)) {
      list_class(input, {}, listing, -2);  // It may hold splits, and those classes.
      splits = split_folders_in(input);
    } else {
      images.push_back({input, ""});
    }
    require_of_file(images.size() > before, input, "this folder holds no image");
    for (auto& image : std::span(images).subspan(before)) {
      image.label = class_of(image.path, input, splits);
      auto const top = splits.find(input / *image.path.lexically_relative(input).begin());
      if (top != splits.end()) image.split = top->second;
    }
  }
  if (notes != nullptr) notes->add(listing.notes);
  return std::move(images);
}

CCNN_API Listing list_inputs(std::vector<std::filesystem::path> const& inputs,
                             ManifestOptions const& manifest, std::optional<Split> split) {
  Listing all;
  for (auto const& input : inputs) {
    Listing more;
    if (has_extension_among(input, ".csv.tsv.") && !has_folder(input)) {
      more = read_manifest(input, manifest, /*needs_labels=*/false);
      std::erase_if(more.images, [&](auto const& image) { return split && image.split != split; });
      require_of_file(!more.images.empty(), input, "no image is in the split ",
                      name_of(split.value_or(Split::train)));
    } else {
      require<OptionError>(!split && manifest == ManifestOptions(), input.string(),
                           ": `split`, `image_folder` and the options that name columns "
                           "are for a CSV manifest");
      more.images = list_files({input}, &more.notes);
    }
    all.images.insert(all.images.end(), more.images.begin(), more.images.end());
    all.notes.add(more.notes);
  }
  return all;
}

}  // namespace ccnn::detail
