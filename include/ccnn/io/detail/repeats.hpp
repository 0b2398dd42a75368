// Images that a data set has more than once. On both sides of a split, they flatter the accuracy.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "ccnn/io/detail/file_key.hpp"
#include "ccnn/io/listing.hpp"

namespace ccnn::detail {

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

inline void warn_of_copies(Listing& listing, std::vector<ImageId> const& ids) {
  // By split, so that it is the test image that is counted, whatever the order of the rows.
  std::map<ImageId, std::size_t> first_rows;
  Repeats in_other_split;
  Repeats under_other_label;
  Repeats plain;
  for (Split const split : {Split::train, Split::validation, Split::gallery, Split::test}) {
    for (std::size_t row = 0; row < ids.size(); ++row) {
      ListedImage const& image = listing.images[row];
      if (image.split != split) continue;
      std::size_t const first = first_rows.emplace(ids[row], row).first->second;
      ListedImage const& original = listing.images[first];
      if (original.split != split) in_other_split.add(row, first);
      if (original.label != image.label) under_other_label.add(row, first);
      if (first != row && original.split == split && original.label == image.label)
        plain.add(row, first);
    }
  }
  in_other_split.warn(listing, "a copy of one in another split, which flatters the accuracy");
  under_other_label.warn(listing, "a copy of one with another label");
  plain.warn(listing, "a copy or a repeat of another, and kept in the same split as that one");
}

}  // namespace ccnn::detail
