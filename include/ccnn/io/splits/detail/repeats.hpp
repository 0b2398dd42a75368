// Images that a data set has more than once.
#pragma once

#include <sys/stat.h>
#include <tuple>

#include "ccnn/io/images/image_id.hpp"
#include "ccnn/io/listings/listing.hpp"

namespace ccnn::detail {

/// Some network file systems repeat inode numbers, so the content must match too.
using FileKey = std::tuple<ImageId, dev_t, ino_t>;

inline FileKey file_key(std::filesystem::path const& path, ImageId id) {
  struct stat status {};
  ::stat(path.c_str(), &status);
  return {id, status.st_dev, status.st_ino};
}

/// One kind of repeat: how many there are, and the first.
struct Repeats {
  Index count = 0;
  std::size_t row = 0;
  std::size_t original = 0;

  void add(std::size_t repeat, std::size_t of) {
    if (count++ > 0) return;
    row = repeat;
    original = of;
  }

  void warn(Listing& listing, char const* what) const {
    if (count == 0) return;
    listing.notes.warnings.push_back(text(counted(count, "image is ", "images are "), what,
                                          ", such as ", place_of(listing, row), ", which repeats ",
                                          place_of(listing, original)));
  }
};

/// Refuses one file under two labels or in two splits, however it is reached.
inline void require_one_role_for_each_file(Listing const& listing,
                                           std::vector<ImageId> const& ids) {
  std::map<FileKey, std::size_t> first_rows;
  for (std::size_t row = 0; row < ids.size(); ++row) {
    ListedImage const& image = listing.images[row];
    std::size_t const first = first_rows.emplace(file_key(image.path, ids[row]), row).first->second;
    ListedImage const& original = listing.images[first];
    if (image.label == original.label && image.split == original.split) continue;
    fail<FileError>(listing.source.string(), ": ", place_of(listing, first), " and ",
                    place_of(listing, row), " are one file, ",
                    image.label != original.label
                        ? text("labelled both \"", original.label, "\" and \"", image.label, '"')
                        : text("in both the ", name_of(original.split), " and the ",
                               name_of(image.split), " split"),
                    "; keep one of them");
  }
}

inline void warn_of_copies(Listing& listing, std::vector<ImageId> const& pictures) {
  std::map<std::pair<ImageId, Split>, std::size_t> first_in_split;
  std::map<ImageId, std::size_t> first_rows;
  Repeats under_other_label;
  Repeats plain;
  for (std::size_t row = 0; row < pictures.size(); ++row) {
    ListedImage const& image = listing.images[row];
    std::size_t const first = first_rows.emplace(pictures[row], row).first->second;
    std::size_t const beside =
        first_in_split.emplace(std::pair(pictures[row], image.split), row).first->second;
    if (listing.images[first].label != image.label) {
      under_other_label.add(row, first);
    } else if (beside != row) {
      plain.add(row, beside);
    }
  }
  under_other_label.warn(listing, "a copy of one with another label");
  plain.warn(listing, "a copy or a repeat of another, and kept in the same split as that one");
}

}  // namespace ccnn::detail
