// Looks inside a data set's files, for those that cannot be decoded or are nearly black.
#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "ccnn/io/detail/on_all_cores.hpp"
#include "ccnn/io/image_file.hpp"
#include "ccnn/io/listing.hpp"

namespace ccnn {

/// Why each file cannot be decoded, or nothing where it can.
[[nodiscard]] inline std::vector<std::string> image_errors(
    std::vector<std::filesystem::path> const& paths) {
  std::vector<std::string> errors(paths.size());
  detail::on_all_cores(std::ssize(paths), [&](Index i) {
    try {
      detail::decode_file(paths.data()[i], /*least_side=*/1);
    } catch (ImageError const& error) {
      errors.data()[i] = error.what();
    }
  });
  return errors;
}

/// The reason under which DataNotes::left_out counts them.
inline constexpr char const* undecodable = "cannot be decoded";

/// Whether each file cannot be decoded. Those are counted in the notes, with a warning for each.
[[nodiscard]] inline std::vector<bool> find_bad_images(
    std::vector<std::filesystem::path> const& paths, DataNotes& notes) {
  std::vector<bool> flags;
  for (auto path = paths.begin(); auto const& error : image_errors(paths)) {
    flags.push_back(!error.empty());
    if (flags.back()) {
      notes.leave_out(undecodable, path->string());
      notes.warnings.push_back("Skipping " + error);
    }
    ++path;
  }
  return flags;
}

/// Removes the files that cannot be decoded, and warns of each and of any class that has no others.
inline void skip_bad_images(Listing& listing) {
  auto const is_bad = find_bad_images(paths_of(listing.images), listing.notes);
  Listing good{listing.source, {}, {}, std::move(listing.notes)};
  std::map<std::string, Index> lost_classes;
  for (std::size_t row = 0; row < is_bad.size(); ++row) {
    if (is_bad[row]) {
      ++lost_classes[listing.images[row].label];
      continue;
    }
    good.images.push_back(std::move(listing.images[row]));
    if (!listing.lines.empty()) good.lines.push_back(listing.lines.at(row));
  }
  for (auto const& image : good.images) lost_classes.erase(image.label);
  for (auto const& [label, count] : lost_classes) {
    good.notes.warnings.push_back(detail::text("the class \"", label, "\" yields no image, with ",
                                               detail::counted(count, "file"), " passed over"));
  }
  listing = std::move(good);
  detail::require<FileError>(!listing.images.empty(), "none of the images can be decoded; ",
                             listing.notes.warnings.empty() ? "" : listing.notes.warnings.front());
}

namespace detail {

/// A sensor's 10 or 12 bits, saved unscaled as 16, leave next to nothing in the 8 that we keep.
inline bool is_nearly_black(std::filesystem::path const& path) try {
  constexpr int brightest_of_12_bits = 16;
  auto const image = decode_file(path, full_scale);
  if (!image.had_16_bits) return false;
  Index const colours = image.pixels.extent(2) < 3 ? 1 : 3;
  for (Index y = 0; y < image.pixels.extent(0); ++y) {
    for (Index x = 0; x < image.pixels.extent(1); ++x) {
      auto const* const pixel = &image.pixels(y, x, 0);
      if (*std::max_element(pixel, pixel + colours) > brightest_of_12_bits) return false;
    }
  }
  return true;
} catch (ImageError const&) {
  return false;  // Reading it will say so.
}

}  // namespace detail

/// Decodes up to 32 files, spread over those whose formats can have 16 bits.
inline void warn_of_dark_images(std::vector<std::filesystem::path> paths, DataNotes& notes) {
  std::erase_if(paths, [](auto const& path) {
    return !detail::has_extension_among(path, ".png.tif.tiff.pgm.ppm.pnm.");
  });
  Index const tried = std::min<Index>(32, std::ssize(paths));
  std::vector<std::string> dark(static_cast<std::size_t>(tried));
  detail::on_all_cores(tried, [&](Index i) {
    auto const& path = paths.data()[i * std::ssize(paths) / tried];
    if (detail::is_nearly_black(path)) dark.data()[i] = path.string();
  });
  std::erase(dark, "");
  if (dark.empty()) return;
  notes.warnings.push_back(detail::text(
      dark.size(), " of ", detail::counted(tried, "image"), " tried, such as ", dark.front(),
      ", use at most 12 of their 16 bits and so are nearly black; scale them to the full range"));
}

}  // namespace ccnn
