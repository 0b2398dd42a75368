// Looks inside a data set's files, for those that cannot be decoded.
#pragma once

#include "ccnn/io/files/detail/on_all_cores.hpp"
#include "ccnn/io/images/detail/decode.hpp"
#include "ccnn/io/listings/listing.hpp"

namespace ccnn::detail {

/// Whether each file cannot be decoded. Those are counted in the notes, with a warning for each.
[[nodiscard]] inline std::vector<bool> find_bad_images(
    std::vector<std::filesystem::path> const& paths, DataNotes& notes) {
  std::vector<std::string> errors(paths.size());
  on_all_cores(std::ssize(paths), [&](Index i) {
    try {
      decode_file(paths.data()[i], {.least_side = 1});
    } catch (ImageError const& error) {
      errors.data()[i] = error.what();
    }
  });
  std::vector<bool> flags;
  for (auto path = paths.begin(); auto const& error : errors) {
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
    good.notes.warnings.push_back(text("the class \"", label, "\" yields no image, with ",
                                       counted(count, "file"), " passed over"));
  }
  listing = std::move(good);
  require<FileError>(!listing.images.empty(), "none of the images can be decoded; ",
                     listing.notes.warnings.empty() ? "" : listing.notes.warnings.front());
}

}  // namespace ccnn::detail
