// Looks inside a data set's files, for those that cannot be decoded or show next to nothing.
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
      detail::decode_file(paths.data()[i], {.least_side = 1});
    } catch (ImageError const& error) {
      errors.data()[i] = error.what();
    }
  });
  return errors;
}

/// Whether each file cannot be decoded. Those are counted in the notes, with a warning for each.
[[nodiscard]] inline std::vector<bool> find_bad_images(
    std::vector<std::filesystem::path> const& paths, DataNotes& notes) {
  std::vector<bool> flags;
  for (auto path = paths.begin(); auto const& error : image_errors(paths)) {
    flags.push_back(!error.empty());
    if (flags.back()) {
      notes.leave_out(DataNotes::undecodable, path->string());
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

enum class Look : std::uint8_t { usual, nearly_black, blank };

inline Look look_of(std::filesystem::path const& path) try {
  constexpr float brightest_of_12_bits = 16;
  auto const image = decode_file(path);
  bool const has_alpha = image.pixels.extent(2) % 2 == 0;
  bool is_dark = image.had_16_bits;
  bool is_blank = has_alpha;
  for (Index y = 0; y < image.pixels.extent(0) && (is_dark || is_blank); ++y) {
    for (Index x = 0; x < image.pixels.extent(1); ++x) {
      float const grey = channel_of<1>(image.pixels, y, x, 0);
      is_dark = is_dark && grey < brightest_of_12_bits + 1;
      is_blank = is_blank && grey > 250;
    }
  }
  return is_dark ? Look::nearly_black : is_blank ? Look::blank : Look::usual;
} catch (ImageError const&) {
  return Look::usual;  // Reading it will say so.
}

}  // namespace detail

/// Warns of 16-bit images that are nearly black, as a sensor's unscaled 10 or 12 bits are, and of
/// white shapes on a transparent ground. It decodes up to 32 files whose formats allow either.
inline void warn_of_faint_images(std::vector<std::filesystem::path> paths, DataNotes& notes) {
  std::erase_if(paths, [](auto const& path) {
    return !detail::has_extension_among(path, ".png.tif.tiff.pgm.ppm.pnm.webp.gif.");
  });
  Index const tried = std::min<Index>(32, std::ssize(paths));
  auto const path_of = [&](Index i) { return paths.data()[i * std::ssize(paths) / tried]; };
  std::vector<detail::Look> looks(static_cast<std::size_t>(tried));
  detail::on_all_cores(tried, [&](Index i) { looks.data()[i] = detail::look_of(path_of(i)); });
  auto const warn = [&](detail::Look look, char const* what) {
    auto const first = std::find(looks.begin(), looks.end(), look);
    if (first == looks.end()) return;
    notes.warnings.push_back(detail::text(std::count(first, looks.end(), look), " of ",
                                          detail::counted(tried, "image"), " tried, such as ",
                                          path_of(first - looks.begin()).string(), ", ", what));
  };
  warn(detail::Look::nearly_black,
       "use at most 12 of their 16 bits and so are nearly black; scale them to the full range");
  warn(detail::Look::blank, "are blank once laid over white; give them a dark ground");
}

}  // namespace ccnn
