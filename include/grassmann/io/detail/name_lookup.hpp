// Where a store's files hold some chosen names, in memory that does not depend on its other names.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "grassmann/io/detail/store_part.hpp"

namespace grassmann::detail {

class NameLookup {
 public:
  struct Place {
    Index part;
    Index row;  ///< Within the part.
  };

  explicit NameLookup(std::filesystem::path folder) : folder_(std::move(folder)) {}

  void want(std::string const& name) { places_.try_emplace(name); }

  /// Of a part's names, remembers those that are wanted.
  void note(Index part, std::vector<std::string> const& names) {
    for (Index row = 0; auto const& name : names) {
      if (auto const at = places_.find(name); at != places_.end())
        at->second.push_back({part, row});
      ++row;
    }
  }

  [[nodiscard]] std::vector<Place> const& places_of(std::string const& wanted_name) const {
    return places_.at(wanted_name);
  }

  /// (1, channels, rank). Items that are added again mostly come in their old order, so the last
  /// part stays open.
  template <Backend B>
  [[nodiscard]] ccnn::TensorOn<B, float, 3> read(B& backend, Place place) {
    if (!open_ || open_index_ != place.part) open_.emplace(folder_, place.part);
    open_index_ = place.part;
    return open_->read(backend, place.row, 1);
  }

 private:
  std::filesystem::path folder_;
  std::map<std::string, std::vector<Place>> places_;
  std::optional<StorePart> open_;
  Index open_index_ = 0;
};

}  // namespace grassmann::detail
