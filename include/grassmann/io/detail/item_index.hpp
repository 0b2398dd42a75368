// Some or all of a store's items, by row, by place and by image.
#pragma once

#include <set>
#include <unordered_map>

#include "grassmann/common.hpp"
#include "grassmann/io/detail/places.hpp"
#include "grassmann/io/stored_item.hpp"

namespace grassmann::detail {

class ItemIndex {
 public:
  [[nodiscard]] StoredItem const& at(Index row) const { return entries_.at(row).item; }
  [[nodiscard]] std::string const& place_of(Index row) const { return entries_.at(row).place; }

  /// Adds an item, or replaces the one in that row. `place` is what Places makes of its name.
  void put(Index row, StoredItem const& item, std::string const& place) {
    Entry& kept = entries_[row];
    by_place_.erase({kept.place, row});
    by_image_.erase({kept.item.image, row});
    kept = {item, place};
    by_place_.emplace(place, row);
    if (item.image != 0) by_image_.emplace(item.image, row);
  }

  [[nodiscard]] std::vector<Index> rows_at(std::string const& place) const {
    return rows_with(by_place_, place);
  }

  [[nodiscard]] std::vector<Index> rows_showing(ccnn::ImageId image, Index most = INT64_MAX) const {
    return rows_with(by_image_, image, most);
  }

  /// Whether the row's image is no longer in its place. It may read the file that is there.
  [[nodiscard]] bool has_left(Index row) const {
    auto const& [item, place] = entries_.at(row);
    return !ccnn::detail::has_file(place) || Places().of(item.name) != place ||
           ccnn::image_id(place) != item.image;
  }

  /// The row with this image in this place. Otherwise moved(), which gives one that this image has
  /// left, or −1. Otherwise the first in this place whose subspace fits(row). Otherwise −1.
  [[nodiscard]] Index find(ccnn::ImageId image, std::string const& place, auto const& fits,
                           auto const& moved) const {
    auto const rows = rows_at(place);
    if (image != 0) {
      for (Index const row : rows) {
        if (at(row).image == image) return row;
      }
      if (Index const row = moved(); row >= 0) return row;
    }
    for (Index const row : rows) {
      if (fits(row)) return row;
    }
    return -1;
  }

 private:
  struct Entry {
    StoredItem item;
    std::string place;
  };

  template <class Key>
  static std::vector<Index> rows_with(std::set<std::pair<Key, Index>> const& index, Key const& key,
                                      Index most = INT64_MAX) {
    std::vector<Index> rows;
    for (auto at = index.lower_bound({key, 0});
         at != index.end() && at->first == key && std::ssize(rows) < most; ++at)
      rows.push_back(at->second);
    return rows;
  }

  std::unordered_map<Index, Entry> entries_;
  std::set<std::pair<std::string, Index>> by_place_;
  std::set<std::pair<ccnn::ImageId, Index>> by_image_;
};

}  // namespace grassmann::detail
