// Named subspaces in a folder, to search by projection distance. Each add() writes one safetensors
// file, which appears whole or not at all. docs/formats.md describes them.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "ccnn/io/detail/json_text.hpp"
#include "ccnn/io/safetensors.hpp"
#include "grassmann/manifold/distance.hpp"

namespace grassmann {

inline constexpr int store_format_version = 1;

struct StoredItem {
  std::string name;
  std::string label{};  ///< Empty if it has none.
};

/// The subspaces are held in the backend's memory. Only one process at a time may add.
template <Backend B>
class SubspaceStore {
 public:
  /// A folder that does not exist yet is an empty store.
  SubspaceStore(B& backend, std::filesystem::path folder)
      : backend_(backend), folder_(std::move(folder)) {
    std::error_code error;
    std::size_t files = 0;
    for (auto const& entry : std::filesystem::directory_iterator(folder_, error)) {
      auto const name = entry.path().filename().string();
      if (name.starts_with("subspaces-") && name.ends_with(".safetensors")) ++files;
    }
    while (parts_.size() < files) read_next_part();
  }

  [[nodiscard]] std::filesystem::path const& folder() const { return folder_; }
  [[nodiscard]] Index size() const { return std::ssize(items_); }
  [[nodiscard]] StoredItem const& item(Index row) const {
    return items_.at(static_cast<std::size_t>(row));
  }
  /// (channels, rank), or zeros while the store is empty.
  [[nodiscard]] Shape<2> shape() const {
    return parts_.empty() ? Shape<2>() : Shape{parts_[0].extent(1), parts_[0].extent(2)};
  }

  /// The row that holds this very subspace (1, channels, rank) under this name, or −1.
  [[nodiscard]] Index find(std::string const& name, In<B, float, 3> basis) const {
    require_fit(basis.shape());
    for (auto [at, end] = rows_by_name_.equal_range(name); at != end; ++at) {
      Workspace scratch(backend_);
      auto const distance = scratch.template take<float>(1);
      projection_distance(backend_, basis, bases_.data()[at->second], distance);
      if (ccnn::total(backend_, distance) < 1e-4) return at->second;
    }
    return -1;
  }

  /// Saves orthonormal bases (n, channels, rank), except those that find() finds. Returns how many
  /// were new.
  Index add(std::vector<StoredItem> const& items, In<B, float, 3> bases) {
    detail::require_shape("SubspaceStore", "the items", Shape{items.size()}, {bases.extent(0)},
                          "the bases", bases.shape());
    std::vector<Index> rows;
    std::vector<std::string> names;
    std::vector<std::string> labels;
    for (Index i = 0; auto const& one : items) {
      if (find(one.name, bases.slice(0, i, 1)) < 0) {
        rows.push_back(i);
        names.push_back(one.name);
        labels.push_back(one.label);
      }
      ++i;
    }
    if (rows.empty()) return 0;
    ccnn::TensorOn<B, float, 3> part(backend_, bases.shape().with(0, std::ssize(rows)));
    for (Index i = 0; Index const row : rows) ccnn::assign(backend_, part.view()[i++], bases[row]);
    create_directories(folder_);
    ccnn::write_safetensors<float>(next_path(),
                                   {{"subspaces",
                                     {part.extent(0), part.extent(1), part.extent(2)},
                                     [&] { return ccnn::download(backend_, part.view().flat()); }}},
                                   {{"format", "ccnn-subspaces"},
                                    {"version", std::to_string(store_format_version)},
                                    {"names", ccnn::detail::names_to_json(names)},
                                    {"labels", ccnn::detail::names_to_json(labels)}});
    keep(std::move(part), names, labels);
    return std::ssize(rows);
  }

  /// The projection distance from each query (n, channels, rank) to each stored subspace.
  [[nodiscard]] ccnn::Tensor<float, 2> distances_from(In<B, float, 3> queries) const {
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
  [[nodiscard]] std::filesystem::path next_path() const {
    return folder_ / ccnn::detail::text("subspaces-", parts_.size() + 1, ".safetensors");
  }

  void require_fit(Shape<3> bases) const {
    Shape const given{bases[1], bases[2]};
    detail::require<ShapeError>(parts_.empty() || given == shape(), folder_.string(),
                                ": the store's subspaces have (channels, rank) ", shape(), ", not ",
                                given);
  }

  void read_next_part() {
    auto const path = next_path();
    ccnn::SafetensorsFile file(path);
    auto metadata = file.metadata();
    ccnn::detail::require_of_file(metadata["format"] == "ccnn-subspaces" &&
                                      metadata["version"] == std::to_string(store_format_version),
                                  path, "this is not a file of subspaces in version ",
                                  store_format_version);
    auto const list = [&](char const* key) {
      return ccnn::detail::reading_json(path, "the metadata", [&] {
        return ccnn::detail::names_from_json(ccnn::detail::parse_json(metadata[key]));
      });
    };
    auto const names = list("names");
    auto const labels = list("labels");
    auto const& extents = file.entry("subspaces").shape;
    ccnn::detail::require_of_file(
        extents.size() == 3 && extents[0] == std::ssize(names) && names.size() == labels.size(),
        path, "the subspaces, names and labels do not match in number");
    Shape const bases{extents[0], extents[1], extents[2]};
    require_fit(bases);
    auto const values = file.read<float>("subspaces");
    keep(ccnn::upload(backend_, values.view().reshaped(bases)), names, labels);
  }

  void keep(ccnn::TensorOn<B, float, 3> part, std::vector<std::string> const& names,
            std::vector<std::string> const& labels) {
    for (std::size_t i = 0; i < names.size(); ++i) {
      rows_by_name_.emplace(names[i], size());
      items_.push_back({names[i], labels[i]});
      bases_.push_back(part.view().slice(0, static_cast<Index>(i), 1));
    }
    parts_.push_back(std::move(part));
  }

  B& backend_;
  std::filesystem::path folder_;
  std::vector<ccnn::TensorOn<B, float, 3>> parts_;
  std::vector<In<B, float, 3>> bases_;  ///< Each item's, within its part.
  std::vector<StoredItem> items_;
  std::multimap<std::string, Index> rows_by_name_;
};

}  // namespace grassmann
