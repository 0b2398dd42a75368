// Named subspaces in a folder, to search by projection distance. Each add() writes one safetensors
// file, which appears whole or not at all. docs/formats.md describes them.
#pragma once

#include "grassmann/io/detail/addition.hpp"
#include "grassmann/io/detail/store_part.hpp"
#include "grassmann/manifold/distance.hpp"

namespace grassmann {

namespace detail {

/// How many stored items took another label, and the first of them.
struct Relabelled {
  Index count = 0;
  StoredItem before{};
  StoredItem after{};
};

}  // namespace detail

/// What a store is opened for.
enum class StoreUse : std::uint8_t {
  search_and_add,  ///< All its subspaces are held in the backend's memory.
  add_only,        ///< They stay on the disk. item(), row_of() and distances_from() throw.
};

/// Only one process at a time may add or remove.
template <Backend B>
class SubspaceStore {
 public:
  /// What SubspaceStore::replace() did.
  struct Replaced {
    Index added = 0;
    Index removed = 0;
  };

  /// A folder that does not exist yet is an empty store.
  SubspaceStore(B& backend, std::filesystem::path folder, StoreUse use = StoreUse::search_and_add)
      : backend_(backend), folder_(std::move(folder)), in_memory_(use != StoreUse::add_only) {
    open();
  }

  [[nodiscard]] std::filesystem::path const& folder() const { return folder_; }
  [[nodiscard]] Index size() const { return size_; }
  [[nodiscard]] StoredItem const& item(Index row) const {
    require_in_memory("item");
    return index_.at(row);
  }
  /// (channels, rank), or zeros while the store is empty.
  [[nodiscard]] Shape<2> shape() const { return shape_; }

  /// The row that holds this very subspace (1, channels, rank) under the item's name, or its image
  /// at a path that it has left; or −1. Paths to one file, through whatever links, are one name.
  [[nodiscard]] Index row_of(StoredItem const& item, In<B, float, 3> basis) const {
    constexpr Index most_copies = 64;  // Or a placeholder's many copies would each look at all.
    require_in_memory("row_of");
    require_fit(basis.shape());
    auto const fits = [&](Index row) { return are_same(basis, bases_.data()[row]); };
    std::string const place = detail::Places().of(item.name);
    return index_.find(item.image, place, fits, [&] {
      for (Index const row : index_.rows_showing(item.image, most_copies)) {
        if (index_.has_left(row) && fits(row)) return row;
      }
      // An item with no identity may have been pooled from the pixels of another decoder.
      for (Index const row : index_.rows_at(place)) {
        if (item.image != 0 && index_.at(row).image == 0) return row;
      }
      return Index{-1};
    });
  }

  /// The rows of the items that have this name, whatever their subspaces.
  [[nodiscard]] std::vector<Index> rows_named(std::string const& name) const {
    require_in_memory("rows_named");
    return index_.rows_at(detail::Places().of(name));
  }

  /// The rows of the items that have this image, under any name.
  [[nodiscard]] std::vector<Index> rows_showing(ccnn::ImageId image) const {
    require_in_memory("rows_showing");
    return index_.rows_showing(image);
  }

  /// Saves orthonormal bases (n, channels, rank), and returns how many were new. An item that
  /// row_of() finds is not stored again, but takes the new name, and the new label if there is one.
  /// An item with an `image` takes the place of all else under its name, such as what the photo was
  /// before an edit, whose label it keeps if it has none. Later items then move up. With
  /// StoreUse::add_only each call reads the store's names, so give many items to add_in_portions().
  Index add(std::vector<StoredItem> const& items, In<B, float, 3> bases) {
    detail::Addition addition(size_, /*replaces=*/false);
    look_up(addition, items);
    Index const added = add_file(addition, items, bases);
    save_changes();
    remove_outdated(addition);
    return added;
  }

  /// Since the store was opened.
  [[nodiscard]] detail::Relabelled const& relabelled() const { return relabelled_; }

  /// Adds any number of items, a file at a time, and returns how many were new. item_at(i)
  /// gives a StoredItem, and bases_of(first, count) a tensor or view (count, channels, rank) on the
  /// backend. If it throws, the files so far stay, and a second call passes over their items.
  Index add_in_portions(Index count, auto const& item_at, auto const& bases_of) {
    detail::Addition addition(size_, /*replaces=*/false);
    Index const added = add_files(addition, count, item_at, bases_of);
    remove_outdated(addition);
    return added;
  }

  /// As add_in_portions(), but an item with no `image` also takes the place of all else under its
  /// name. Of the items that were not given again, it also removes each that is_outdated(item). If
  /// it is cut off, old and new both stay until it is run again.
  Replaced replace(Index count, auto const& item_at, auto const& bases_of,
                   std::function<bool(StoredItem const&)> const& is_outdated = {}) {
    detail::Addition addition(size_, /*replaces=*/true);
    Index const added = add_files(addition, count, item_at, bases_of);
    return {added, remove_outdated(addition, is_outdated)};
  }

  /// Removes each item that is_unwanted(item), and returns how many. The later ones move up.
  Index remove(std::function<bool(StoredItem const&)> const& is_unwanted) {
    return remove_rows([&](Index /*row*/, StoredItem const& item) { return is_unwanted(item); });
  }

  /// The projection distance from each query (n, channels, rank) to each stored subspace.
  [[nodiscard]] ccnn::Tensor<float, 2> distances_from(In<B, float, 3> queries) const {
    require_in_memory("distances_from");
    require_fit(queries.shape());
    Workspace scratch(backend_);
    auto const distances = scratch.template take<float>(queries.extent(0), size());
    for (Index first = 0; auto const& part : parts_) {
      if (part.extent(0) == 0) continue;
      pairwise_projection_distances(backend_, queries, part,
                                    distances.slice(1, first, part.extent(0)));
      first += part.extent(0);
    }
    return ccnn::download(backend_, distances);
  }

 private:
  void open() {
    first_rows_.clear();
    parts_.clear();
    bases_.clear();
    open_.reset();
    index_ = {};
    size_ = 0;
    shape_ = {};
    detail::Places places;
    for (Index const count = detail::StorePart::count_in(folder_); files() < count;) {
      detail::StorePart file(folder_, files());
      require_fit(file.shape());
      if (in_memory_) {
        keep(file.read(backend_, 0, file.shape()[0]));
        for (Index row = size_; auto const& one : file.items())
          index_.put(row++, one, places.of(one.name));
      }
      count_file(file.shape());
    }
  }

  Index add_files(detail::Addition& addition, Index count, auto const& item_at,
                  auto const& bases_of) {
    constexpr Index items_per_lookup = 64 * detail::items_per_store_file;
    Index added = 0;
    for (Index start = 0; start < count; start += items_per_lookup) {
      std::vector<StoredItem> items;
      for (Index i = start; i < std::min(count, start + items_per_lookup); ++i)
        items.push_back(item_at(i));
      look_up(addition, items);
      for (Index first = 0; first < std::ssize(items); first += detail::items_per_store_file) {
        Index const size = std::min(detail::items_per_store_file, std::ssize(items) - first);
        auto const& bases = bases_of(start + first, size);
        added += add_file(addition, {items.begin() + first, items.begin() + first + size}, bases);
      }
      save_changes();
    }
    return added;
  }

  Index remove_outdated(detail::Addition const& addition,
                        std::function<bool(StoredItem const&)> const& is_outdated = {}) {
    if (!is_outdated && !addition.has_outdated()) return 0;
    return remove_rows([&](Index row, StoredItem const& item) {
      return addition.is_outdated(row) ||
             (addition.is_open(row) && is_outdated && is_outdated(item));
    });
  }

  Index remove_rows(std::function<bool(Index row, StoredItem const&)> const& is_unwanted) {
    save_changes();
    Index const before = size_;
    try {
      detail::remove_from_parts(backend_, folder_, is_unwanted);
    } catch (...) {
      open();
      throw;
    }
    open();
    return before - size_;
  }

  void require_in_memory(char const* operation) const {
    detail::require(in_memory_, "SubspaceStore::", operation, ": ", folder_.string(),
                    " was opened with StoreUse::add_only; open it without, to search it");
  }

  void require_fit(Shape<3> bases) const {
    Shape const given{bases[1], bases[2]};
    detail::require<ShapeError>(files() == 0 || given == shape(), folder_.string(),
                                ": the store's subspaces have (channels, rank) ", shape(), ", not ",
                                given);
  }

  [[nodiscard]] bool are_same(In<B, float, 3> basis, In<B, float, 3> other) const {
    Workspace scratch(backend_);
    auto const distance = scratch.template take<float>(1);
    projection_distance(backend_, basis, other, distance);
    return ccnn::total(backend_, distance) < 1e-4;
  }

  [[nodiscard]] Index files() const { return std::ssize(first_rows_); }

  [[nodiscard]] Index file_of(Index row) const {
    return std::upper_bound(first_rows_.begin(), first_rows_.end(), row) - first_rows_.begin() - 1;
  }

  /// A store that is not in memory indexes just the stored items that may be these.
  void look_up(detail::Addition& addition, std::vector<StoredItem> const& items) {
    save_changes();  // Those of a call that threw.
    addition.expect(items);
    if (in_memory_) return;
    detail::Places places;
    std::set<std::string> wanted;
    for (auto const& one : items) wanted.insert(places.of(one.name));
    index_ = {};
    for (Index file = 0, row = 0; file < files(); ++file) {
      for (detail::StorePart const part(folder_, file); auto const& one : part.items()) {
        auto const place = places.of(one.name);
        if (wanted.contains(place) || addition.expects(one.image)) index_.put(row, one, place);
        ++row;
      }
    }
  }

  /// Items that are added again mostly come in their old order, so the last file stays open.
  [[nodiscard]] bool holds_at(Index row, In<B, float, 3> basis) {
    if (in_memory_) return are_same(basis, bases_.data()[row]);
    Index const file = file_of(row);
    if (!open_ || open_file_ != file) open_.emplace(folder_, file);
    open_file_ = file;
    auto const stored = open_->read(backend_, row - first_rows_.data()[file], 1);
    return are_same(basis, stored);
  }

  /// What the item in a row of the index becomes when it is given again, in `place`.
  static StoredItem updated(detail::ItemIndex const& index, Index row, StoredItem const& given,
                            std::string const& place) {
    auto const folder_of = [](std::string_view path) { return path.substr(0, path.rfind('/')); };
    StoredItem const& old = index.at(row);
    bool const keeps_label =
        given.label.empty() || (given.label_is_guessed && !old.label.empty() &&
                                folder_of(place) == folder_of(index.place_of(row)));
    return {given.name, keeps_label ? old.label : given.label,
            given.image == 0 ? old.image : given.image};
  }

  void update(Index row, StoredItem const& given, std::string const& place) {
    StoredItem const item = updated(index_, row, given, place);
    if (item == index_.at(row)) return;
    if (item.label != index_.at(row).label && relabelled_.count++ == 0)
      relabelled_ = {1, index_.at(row), item};
    index_.put(row, item, place);
    changes_[file_of(row)].insert(row);
  }

  /// Each file is replaced whole.
  void save_changes() {
    for (; !changes_.empty(); changes_.erase(changes_.begin())) {
      auto const& [file, rows] = *changes_.begin();
      detail::StorePart part(folder_, file);
      auto items = part.items();
      for (Index const row : rows) items.data()[row - first_rows_.data()[file]] = index_.at(row);
      auto const bases = part.read(backend_, 0, part.shape()[0]);
      detail::StorePart::write(folder_, file, backend_, bases.view(), items);
    }
  }

  Index add_file(detail::Addition& addition, std::vector<StoredItem> const& items,
                 In<B, float, 3> bases) {
    detail::require_shape("SubspaceStore", "the items", Shape{items.size()}, {bases.extent(0)},
                          "the bases", bases.shape());
    if (!items.empty()) require_fit(bases.shape());
    auto const basis = [&](Index i) { return bases.slice(0, i, 1); };
    detail::Places places;
    detail::ItemIndex fresh;  // By their positions among the items.
    std::vector<Index> positions;
    for (Index i = 0; i < std::ssize(items); ++i) {
      StoredItem const& given = items.data()[i];
      std::string const place = places.of(given.name);
      auto const holds = [&](Index row) { return holds_at(row, basis(i)); };
      auto const is_twin = [&](Index other) { return are_same(basis(i), basis(other)); };
      if (Index const row = addition.claim(index_, given, place, holds); row >= 0) {
        update(row, given, place);
      } else if (Index const twin = fresh.find(0, place, is_twin, [] { return -1; }); twin >= 0) {
        fresh.put(twin, updated(fresh, twin, given, place), place);
      } else {
        Index const old = addition.before_editing(index_, place);
        auto const label = old < 0 ? given.label : updated(index_, old, given, place).label;
        fresh.put(i, {given.name, label, given.image}, place);
        positions.push_back(i);
      }
    }
    if (positions.empty()) return 0;

    Workspace scratch(backend_);
    auto const part = scratch.template take<float>(bases.shape().with(0, std::ssize(positions)));
    std::vector<StoredItem> new_items;
    for (Index const i : positions) {
      ccnn::assign(backend_, part[std::ssize(new_items)], bases[i]);
      new_items.push_back(fresh.at(i));
    }
    ccnn::TensorOn<B, float, 3> kept;
    if (in_memory_) {
      kept = {backend_, part.shape()};
      ccnn::assign(backend_, kept.view(), part);
    }
    detail::StorePart::write(folder_, files(), backend_, part, new_items);
    if (in_memory_) keep(std::move(kept));
    for (Index row = size_; Index const i : positions)
      index_.put(row++, fresh.at(i), fresh.place_of(i));
    count_file(part.shape());
    return std::ssize(positions);
  }

  void count_file(Shape<3> bases) {
    first_rows_.push_back(size_);
    size_ += bases[0];
    shape_ = {bases[1], bases[2]};
  }

  void keep(ccnn::TensorOn<B, float, 3> part) {
    for (Index i = 0; i < part.extent(0); ++i) bases_.push_back(part.view().slice(0, i, 1));
    parts_.push_back(std::move(part));
  }

  B& backend_;
  std::filesystem::path folder_;
  bool in_memory_;
  std::vector<Index> first_rows_;  ///< Of each file.
  Index size_ = 0;
  Shape<2> shape_;
  detail::ItemIndex index_;
  std::map<Index, std::set<Index>> changes_;  ///< The rows of each file that are yet to be saved.
  detail::Relabelled relabelled_;

  // These stay empty unless the store is in memory.
  std::vector<ccnn::TensorOn<B, float, 3>> parts_;
  std::vector<In<B, float, 3>> bases_;  ///< Each item's, within its part.

  // These serve a store that is not.
  std::optional<detail::StorePart> open_;
  Index open_file_ = 0;
};

}  // namespace grassmann
