// Image files as the items of a store.
#pragma once

#include <map>
#include <vector>

#include "ccnn/io/detail/repeats.hpp"
#include "grassmann/common.hpp"
#include "grassmann/io/stored_item.hpp"

namespace grassmann {

/// An item for each image, named by its absolute path. A file that is listed twice stays in the
/// listing once, with its last label. The listing's notes warn of that, and of copies.
[[nodiscard]] inline std::vector<StoredItem> items_of(ccnn::Listing& listing) {
  std::vector<StoredItem> items;
  std::vector<ccnn::ListedImage> images;
  std::map<std::string_view, std::size_t> rows;
  items.reserve(listing.images.size());  // So that the names stay where they are.
  for (auto& image : listing.images) {
    std::string name = weakly_canonical(image.path).string();
    if (auto const earlier = rows.find(name); earlier != rows.end()) {
      std::string& label = items[earlier->second].label;
      if (label != image.label) {
        listing.notes.warnings.push_back(detail::text(
            name, " is labelled both \"", label, "\" and \"", image.label, "\"; the last holds"));
      }
      label = images[earlier->second].label = image.label;
      continue;
    }
    items.push_back({std::move(name), image.label});
    rows.emplace(items.back().name, images.size());
    images.push_back(std::move(image));
  }
  listing.images = std::move(images);
  listing.lines.clear();

  auto const ids = ccnn::image_ids(ccnn::paths_of(listing.images));
  std::map<ccnn::ImageId, std::size_t> first_rows;
  detail::Repeats copies;
  for (std::size_t row = 0; row < items.size(); ++row) {
    items[row].image = ids[row];
    if (auto const [first, is_new] = first_rows.emplace(ids[row], row); !is_new)
      copies.add(row, first->second);
  }
  copies.warn(listing, "a copy of another");
  return items;
}

}  // namespace grassmann
