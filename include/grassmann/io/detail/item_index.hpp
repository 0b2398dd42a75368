// Some or all of a store's items, by row, by name and by image.
#pragma once

#include <set>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "grassmann/common.hpp"
#include "grassmann/io/stored_item.hpp"

namespace grassmann::detail {

class ItemIndex {
 public:
  [[nodiscard]] StoredItem const& at(Index row) const { return items_.at(row); }

  /// Adds an item, or replaces the one in that row.
  void put(Index row, StoredItem const& item) {
    StoredItem& kept = items_[row];
    by_name_.erase({kept.name, row});
    by_image_.erase({kept.image, row});
    kept = item;
    by_name_.emplace(kept.name, row);
    if (kept.image != 0) by_image_.emplace(kept.image, row);
  }

  [[nodiscard]] std::vector<Index> rows_named(std::string const& name) const {
    return rows_with(by_name_, name);
  }

  [[nodiscard]] std::vector<Index> rows_showing(ccnn::ImageId image) const {
    return rows_with(by_image_, image);
  }

  /// The first row that has this name, or else this image at a path that is gone, and that
  /// fits(row). Otherwise −1.
  [[nodiscard]] Index find(StoredItem const& item, auto const& fits) const {
    for (Index const row : rows_named(item.name)) {
      if (fits(row)) return row;
    }
    for (Index const row : rows_showing(item.image)) {
      if (!ccnn::detail::has_file(at(row).name) && fits(row)) return row;
    }
    return -1;
  }

 private:
  template <class Key>
  static std::vector<Index> rows_with(std::set<std::pair<Key, Index>> const& index,
                                      Key const& key) {
    std::vector<Index> rows;
    for (auto at = index.lower_bound({key, 0}); at != index.end() && at->first == key; ++at)
      rows.push_back(at->second);
    return rows;
  }

  std::unordered_map<Index, StoredItem> items_;
  std::set<std::pair<std::string, Index>> by_name_;
  std::set<std::pair<ccnn::ImageId, Index>> by_image_;
};

}  // namespace grassmann::detail
