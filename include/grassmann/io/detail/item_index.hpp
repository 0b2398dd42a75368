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

  /// The row with this name and this image. Otherwise the first with this name whose subspace
  /// fits(row), or with this image and subspace at a path that is gone. Otherwise −1.
  [[nodiscard]] Index find(StoredItem const& item, auto const& fits) const {
    constexpr Index most_copies = 64;  // Or a placeholder's many copies would each look at all.
    for (Index const row : rows_named(item.name)) {
      if ((item.image != 0 && at(row).image == item.image) || fits(row)) return row;
    }
    for (Index const row : rows_with(by_image_, item.image, most_copies)) {
      if (!ccnn::detail::has_file(at(row).name) && fits(row)) return row;
    }
    return -1;
  }

 private:
  template <class Key>
  static std::vector<Index> rows_with(std::set<std::pair<Key, Index>> const& index, Key const& key,
                                      Index most = INT64_MAX) {
    std::vector<Index> rows;
    for (auto at = index.lower_bound({key, 0});
         at != index.end() && at->first == key && std::ssize(rows) < most; ++at)
      rows.push_back(at->second);
    return rows;
  }

  std::unordered_map<Index, StoredItem> items_;
  std::set<std::pair<std::string, Index>> by_name_;
  std::set<std::pair<ccnn::ImageId, Index>> by_image_;
};

}  // namespace grassmann::detail
