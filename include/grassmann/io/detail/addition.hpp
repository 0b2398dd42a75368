// What one call that adds to a store finds out about the items that were there before it.
#pragma once

#include <map>

#include "grassmann/io/detail/item_index.hpp"

namespace grassmann::detail {

class Addition {
 public:
  /// A path holds one image, so an image always outdates whatever else is stored in its place. If
  /// it `replaces`, so does any other item.
  Addition(Index stored, bool replaces)
      : fates_(static_cast<std::size_t>(stored), Fate::untouched), replaces_(replaces) {}

  /// These are the next to be given.
  void expect(std::vector<StoredItem> const& items) {
    left_.clear();
    images_.clear();
    for (auto const& item : items) {
      if (item.image != 0) images_.insert(item.image);
    }
  }

  [[nodiscard]] bool expects(ccnn::ImageId image) const { return images_.contains(image); }

  /// The row that the item is stored in already, or −1. fits(row) compares their subspaces.
  Index claim(ItemIndex const& index, StoredItem const& item, std::string const& place,
              auto const& fits) {
    Index const row =
        index.find(item.image, place, fits, [&] { return row_left_by(index, item.image, fits); });
    if (row >= 0 && is_open(row)) fates_.data()[row] = Fate::given_again;
    if (item.image == 0 && !replaces_) return row;
    for (Index const other : index.rows_at(place)) {
      if (is_open(other)) fates_.data()[other] = Fate::outdated;
    }
    return row;
  }

  /// For an item that claim() did not find: the row of what it was before it was edited, or −1.
  [[nodiscard]] Index before_editing(ItemIndex const& index, std::string const& place) const {
    Index found = -1;
    for (Index const row : index.rows_at(place)) {
      if (is_outdated(row) && !expects(index.at(row).image)) found = row;
    }
    return found;
  }

  /// Whether the row was there before, and has not been given again.
  [[nodiscard]] bool is_open(Index row) const {
    return row < std::ssize(fates_) && fates_.data()[row] != Fate::given_again;
  }

  [[nodiscard]] bool is_outdated(Index row) const {
    return row < std::ssize(fates_) && fates_.data()[row] == Fate::outdated;
  }

  [[nodiscard]] bool has_outdated() const {
    return std::find(fates_.begin(), fates_.end(), Fate::outdated) != fates_.end();
  }

 private:
  enum class Fate : std::uint8_t { untouched, outdated, given_again };

  /// Each row's file is looked at once, however many copies of its image are given.
  Index row_left_by(ItemIndex const& index, ccnn::ImageId image, auto const& fits) {
    auto const [entry, is_new] = left_.try_emplace(image);
    std::set<Index>& rows = entry->second;
    for (Index const row : is_new ? index.rows_showing(image) : std::vector<Index>()) {
      if (is_open(row) && index.has_left(row)) rows.insert(row);
    }
    auto const found = std::find_if(rows.begin(), rows.end(),
                                    [&](Index row) { return is_open(row) && fits(row); });
    return found == rows.end() ? -1 : rows.extract(found).value();
  }

  std::vector<Fate> fates_;  ///< For each row.
  bool replaces_;
  std::set<ccnn::ImageId> images_;
  std::map<ccnn::ImageId, std::set<Index>> left_;
};

}  // namespace grassmann::detail
