// Named subspaces in a folder, to search by projection distance. Each add() writes one safetensors
// file, which appears whole or not at all. docs/formats.md describes them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "grassmann/io/detail/name_lookup.hpp"
#include "grassmann/io/detail/store_part.hpp"
#include "grassmann/manifold/distance.hpp"

namespace grassmann {

inline constexpr int store_format_version = 1;
static_assert(store_format_version == detail::StorePart::version);

/// How many items SubspaceStore::add_in_portions() pools and saves together.
inline constexpr Index items_per_store_file = 256;

struct StoredItem {
  std::string name;
  std::string label{};  ///< Empty if it has none.
};

/// What a store is opened for.
enum class StoreUse : std::uint8_t {
  search_and_add,  ///< All its subspaces are held in the backend's memory.
  add_only,        ///< They stay on the disk. item(), find() and distances_from() throw.
};

/// Only one process at a time may add.
template <Backend B>
class SubspaceStore {
 public:
  /// A folder that does not exist yet is an empty store.
  SubspaceStore(B& backend, std::filesystem::path folder, StoreUse use = StoreUse::search_and_add)
      : backend_(backend), folder_(std::move(folder)), in_memory_(use != StoreUse::add_only) {
    for (Index const files = detail::StorePart::count_in(folder_); files_ < files;) {
      detail::StorePart file(folder_, files_);
      require_fit(file.shape());
      if (in_memory_) keep(file.read(backend_, 0, file.shape()[0]), file.names(), file.labels());
      count_file(file.shape());
    }
  }

  [[nodiscard]] std::filesystem::path const& folder() const { return folder_; }
  [[nodiscard]] Index size() const { return size_; }
  [[nodiscard]] StoredItem const& item(Index row) const {
    require_in_memory("item");
    return items_.at(static_cast<std::size_t>(row));
  }
  /// (channels, rank), or zeros while the store is empty.
  [[nodiscard]] Shape<2> shape() const { return shape_; }

  /// The row that holds this very subspace (1, channels, rank) under this name, or −1.
  [[nodiscard]] Index find(std::string const& name, In<B, float, 3> basis) const {
    require_in_memory("find");
    require_fit(basis.shape());
    for (auto [at, end] = rows_by_name_.equal_range(name); at != end; ++at) {
      if (are_same(basis, bases_.data()[at->second])) return at->second;
    }
    return -1;
  }

  /// Saves orthonormal bases (n, channels, rank), except those that are stored under the same name
  /// already. Returns how many were new. With StoreUse::add_only each call reads the store's names,
  /// so give many items to add_in_portions().
  Index add(std::vector<StoredItem> const& items, In<B, float, 3> bases) {
    auto stored = look_up(items);
    return add_file(items, bases, stored);
  }

  /// Adds any number of items, a file at a time, and returns how many were new. item_at(i)
  /// gives a StoredItem, and bases_of(first, count) a tensor or view (count, channels, rank) on the
  /// backend. If it throws, the files so far stay, and a second call passes over their items.
  Index add_in_portions(Index count, auto const& item_at, auto const& bases_of) {
    constexpr Index items_per_lookup = 64 * items_per_store_file;
    Index added = 0;
    for (Index start = 0; start < count; start += items_per_lookup) {
      std::vector<StoredItem> items;
      for (Index i = start; i < std::min(count, start + items_per_lookup); ++i)
        items.push_back(item_at(i));
      auto stored = look_up(items);
      for (Index first = 0; first < std::ssize(items); first += items_per_store_file) {
        Index const size = std::min(items_per_store_file, std::ssize(items) - first);
        auto const& bases = bases_of(start + first, size);
        added += add_file({items.begin() + first, items.begin() + first + size}, bases, stored);
      }
    }
    return added;
  }

  /// The projection distance from each query (n, channels, rank) to each stored subspace.
  [[nodiscard]] ccnn::Tensor<float, 2> distances_from(In<B, float, 3> queries) const {
    require_in_memory("distances_from");
    require_fit(queries.shape());
    Workspace scratch(backend_);
    auto const distances = scratch.template take<float>(queries.extent(0), size());
    for (Index first = 0; auto const& part : parts_) {
      pairwise_projection_distances(backend_, queries, part,
                                    distances.slice(1, first, part.extent(0)));
      first += part.extent(0);
    }
    return ccnn::download(backend_, distances);
  }

 private:
  void require_in_memory(char const* operation) const {
    detail::require(in_memory_, "SubspaceStore::", operation, ": ", folder_.string(),
                    " was opened with StoreUse::add_only; open it without, to search it");
  }

  void require_fit(Shape<3> bases) const {
    Shape const given{bases[1], bases[2]};
    detail::require<ShapeError>(files_ == 0 || given == shape(), folder_.string(),
                                ": the store's subspaces have (channels, rank) ", shape(), ", not ",
                                given);
  }

  [[nodiscard]] bool are_same(In<B, float, 3> basis, In<B, float, 3> other) const {
    Workspace scratch(backend_);
    auto const distance = scratch.template take<float>(1);
    projection_distance(backend_, basis, other, distance);
    return ccnn::total(backend_, distance) < 1e-4;
  }

  /// A store in memory has no need of its files.
  [[nodiscard]] detail::NameLookup look_up(std::vector<StoredItem> const& items) const {
    detail::NameLookup stored(folder_);
    if (in_memory_) return stored;
    for (auto const& one : items) stored.want(one.name);
    for (Index file = 0; file < files_; ++file)
      stored.note(file, detail::StorePart(folder_, file).names());
    return stored;
  }

  [[nodiscard]] bool holds(std::string const& name, In<B, float, 3> basis,
                           detail::NameLookup& stored) const {
    if (in_memory_) return find(name, basis) >= 0;
    require_fit(basis.shape());
    for (auto const place : stored.places_of(name)) {
      auto const other = stored.read(backend_, place);
      if (are_same(basis, other)) return true;
    }
    return false;
  }

  Index add_file(std::vector<StoredItem> const& items, In<B, float, 3> bases,
                 detail::NameLookup& stored) {
    detail::require_shape("SubspaceStore", "the items", Shape{items.size()}, {bases.extent(0)},
                          "the bases", bases.shape());
    std::vector<Index> rows;
    std::vector<std::string> names;
    std::vector<std::string> labels;
    for (Index i = 0; auto const& one : items) {
      if (!holds(one.name, bases.slice(0, i, 1), stored)) {
        rows.push_back(i);
        names.push_back(one.name);
        labels.push_back(one.label);
      }
      ++i;
    }
    if (rows.empty()) return 0;
    Workspace scratch(backend_);
    auto const part = scratch.template take<float>(bases.shape().with(0, std::ssize(rows)));
    for (Index i = 0; Index const row : rows) ccnn::assign(backend_, part[i++], bases[row]);
    ccnn::TensorOn<B, float, 3> kept;
    if (in_memory_) {
      kept = {backend_, part.shape()};
      ccnn::assign(backend_, kept.view(), part);
    }
    detail::StorePart::write(folder_, files_, backend_, part, names, labels);
    stored.note(files_, names);
    if (in_memory_) keep(std::move(kept), names, labels);
    count_file(part.shape());
    return std::ssize(rows);
  }

  void count_file(Shape<3> bases) {
    ++files_;
    size_ += bases[0];
    shape_ = {bases[1], bases[2]};
  }

  void keep(ccnn::TensorOn<B, float, 3> part, std::vector<std::string> const& names,
            std::vector<std::string> const& labels) {
    for (std::size_t i = 0; i < names.size(); ++i) {
      rows_by_name_.emplace(names[i], std::ssize(items_));
      items_.push_back({names[i], labels[i]});
      bases_.push_back(part.view().slice(0, static_cast<Index>(i), 1));
    }
    parts_.push_back(std::move(part));
  }

  B& backend_;
  std::filesystem::path folder_;
  bool in_memory_;
  Index files_ = 0;
  Index size_ = 0;
  Shape<2> shape_;

  // These stay empty unless the store is in memory.
  std::vector<ccnn::TensorOn<B, float, 3>> parts_;
  std::vector<In<B, float, 3>> bases_;  ///< Each item's, within its part.
  std::vector<StoredItem> items_;
  std::multimap<std::string, Index> rows_by_name_;
};

}  // namespace grassmann
