// Pairs of images that show the same person or not, in folds.
#pragma once

#include <filesystem>
#include <optional>
#include <utility>

#include "ccnn/data/data_notes.hpp"

namespace ccnn {

struct PairList {
  struct Pair {
    Index first;  ///< Among the list's paths.
    Index second;
    bool same;
    int fold;
    /// Set if the pair is never scored, as when an image of it is in another fold too. It is
    /// trained on when both `fold` and this one are.
    std::optional<int> shares_with{};

    friend bool operator==(Pair const&, Pair const&) = default;
  };

  std::vector<std::filesystem::path> paths;  ///< Each image once.
  std::vector<Pair> pairs;
  int folds = 0;
  bool folds_were_drawn = false;
  bool pairs_were_drawn = false;  ///< From people's folders, with as many of each kind.
  /// Fold 0 is a list to test on, and the others are a list to train on.
  bool has_test_list = false;
  DataNotes notes{};
  std::vector<std::uint64_t> ids{};  ///< The image_id() of each path, if it was read from files.

  /// How many of the folds, from the first, can be tested on.
  [[nodiscard]] int test_folds() const { return has_test_list ? 1 : folds; }

  /// Whether a fold has pairs of both kinds that are scored.
  [[nodiscard]] bool can_score(int fold) const {
    bool kinds[2]{};
    for (auto const& pair : pairs)
      kinds[pair.same ? 1 : 0] |= pair.fold == fold && !pair.shares_with;
    return kinds[0] && kinds[1];
  }

  /// Drops the last pairs of whichever kind a fold has more of.
  void balance() {
    std::map<std::pair<int, bool>, Index> counts;
    for (auto const& pair : pairs) ++counts[{pair.fold, pair.same}];
    std::vector<Pair> kept;
    for (auto const& pair : pairs) {
      if (counts[{pair.fold, !pair.same}]-- > 0) kept.push_back(pair);
    }
    pairs = std::move(kept);
  }

  /// Takes a flag for each path, and removes the pairs of the flagged ones too.
  void remove_images(std::vector<bool> const& flagged) {
    std::vector<Index> places;
    std::vector<std::filesystem::path> kept;
    std::vector<std::uint64_t> kept_ids;
    for (std::size_t i = 0; i < paths.size(); ++i) {
      places.push_back(flagged.at(i) ? -1 : std::ssize(kept));
      if (flagged[i]) continue;
      kept.push_back(paths[i]);
      if (!ids.empty()) kept_ids.push_back(ids.at(i));
    }
    paths = std::move(kept);
    ids = std::move(kept_ids);
    for (auto& pair : pairs) {
      pair.first = places.data()[pair.first];
      pair.second = places.data()[pair.second];
    }
    std::erase_if(pairs, [](auto const& pair) { return pair.first < 0 || pair.second < 0; });
    if (pairs_were_drawn) balance();
  }
};

}  // namespace ccnn
