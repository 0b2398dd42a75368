// Folds for a list of pairs that has none. It is the images that are dealt out, so that none is on
// both sides, and a pair whose two images land in different folds is never scored.
#pragma once

#include "ccnn/core/scalar.hpp"
#include "ccnn/io/pairs/pairs.hpp"
#include "ccnn/io/splits/catalogue.hpp"
#include "ccnn/io/splits/detail/disjoint_sets.hpp"

namespace ccnn::detail {

inline constexpr Index most_drawn_folds = 10;

/// The same in either order. `keys` has one for each path.
template <class Key>
std::pair<Key, Key> key_of_pair(PairList::Pair const& pair, std::vector<Key> const& keys) {
  return std::minmax(keys.data()[pair.first], keys.data()[pair.second]);
}

using PairCounts = std::array<Index, 2>;  ///< Of mismatched and of matched pairs.

/// Pairs as the edges of a graph whose vertices are the distinct pictures.
class PairGraph {
 public:
  PairGraph(std::span<PairList::Pair> pairs, std::vector<ImageId> const& pictures, Random random)
      : pairs_(pairs) {
    std::map<ImageId, Index> numbers;
    auto const vertex = [&](Index image) {
      return numbers.emplace(pictures.data()[image], numbers.size()).first->second;
    };
    for (auto const& pair : pairs)
      edges_.push_back({vertex(pair.first), vertex(pair.second), pair.same, 0});
    vertices_ = std::ssize(numbers);
    shuffled_ = edges_;
    random.shuffle(std::span(shuffled_));
  }

  /// Sets each pair's folds, and counts the pairs that lie wholly in each.
  std::vector<PairCounts> deal(Index folds) {
    auto clusters = clusters_of_at_most(divide_up(vertices_, folds));
    std::map<Index, PairCounts> within;
    std::vector<Index> roots;
    for (auto const& edge : shuffled_) {
      Index const ends[] = {clusters.root_of(edge.first), clusters.root_of(edge.second)};
      for (Index const root : ends) {
        if (within.try_emplace(root).second) roots.push_back(root);
      }
      if (ends[0] == ends[1]) ++within[ends[0]][edge.same ? 1 : 0];
    }
    std::stable_sort(roots.begin(), roots.end(),
                     [&](Index a, Index b) { return clusters.size_of(a) > clusters.size_of(b); });

    // Each goes to the fold that has the least of what it brings, or of equals the fewest images.
    std::vector<PairCounts> counts(static_cast<std::size_t>(folds));
    std::vector<std::pair<Index, Index>> loads(counts.size());
    std::map<Index, int> fold_of;
    for (Index const root : roots) {
      PairCounts const brings = within[root];
      for (std::size_t fold = 0; fold < counts.size(); ++fold)
        loads[fold].first = counts[fold][0] * brings[0] + counts[fold][1] * brings[1];
      auto const fold = std::min_element(loads.begin(), loads.end()) - loads.begin();
      fold_of[root] = static_cast<int>(fold);
      loads.data()[fold].second += clusters.size_of(root);
      for (std::size_t const kind : {0U, 1U}) counts.data()[fold][kind] += brings[kind];
    }

    counts.assign(counts.size(), {});
    for (auto edge = edges_.begin(); auto& pair : pairs_) {
      pair.fold = fold_of[clusters.root_of(edge->first)];
      int const other = fold_of[clusters.root_of(edge++->second)];
      pair.shares_with = other == pair.fold ? std::nullopt : std::optional(other);
      if (other == pair.fold) ++counts.data()[other][pair.same ? 1 : 0];
    }
    return counts;
  }

 private:
  /// Matched pairs are joined first, which keeps a person together, but only so far as leaves room
  /// for a second person.
  [[nodiscard]] DisjointSets clusters_of_at_most(Index most) const {
    DisjointSets clusters(vertices_);
    auto const join = [&](Index limit, auto const& is_wanted) {
      for (auto const& edge : shuffled_) {
        if (is_wanted(edge) &&
            clusters.size_of(edge.first) + clusters.size_of(edge.second) <= limit)
          clusters.join(edge.first, edge.second);
      }
    };
    join(divide_up(most, Index{2}), [](auto const& edge) { return edge.same; });
    join(most, [](auto const& edge) { return !edge.same; });
    join(most, [](auto const& edge) { return edge.same; });
    return clusters;
  }

  std::span<PairList::Pair> pairs_;
  std::vector<PairList::Pair> edges_;
  std::vector<PairList::Pair> shuffled_;
  Index vertices_ = 0;
};

/// Mismatched pairs are parted more often than matched ones. This stops scoring the surplus of each
/// fold, so that the accuracy is over the two kinds in the proportion that `all` has.
inline void keep_proportion(std::span<PairList::Pair> pairs, std::vector<PairCounts> scored,
                            PairCounts all, Random random) {
  for (auto& [mismatched, matched] : scored) {
    mismatched = std::min(mismatched, divide_up(matched * all[0], all[1]));
    matched = std::min(matched, divide_up(mismatched * all[1], all[0]));
  }
  std::vector<Index> order(pairs.size());
  std::iota(order.begin(), order.end(), 0);
  random.shuffle(std::span(order));
  for (Index const i : order) {
    PairList::Pair& pair = pairs.data()[i];
    if (!pair.shares_with && scored.data()[pair.fold][pair.same ? 1 : 0]-- <= 0)
      pair.shares_with = pair.fold;
  }
}

/// As many folds as can each have pairs of both kinds, which may be just one. More folds part more
/// pairs, so there are over three only if a third of each kind is still scored.
inline void draw_folds(std::span<PairList::Pair> pairs, std::vector<ImageId> const& pictures,
                       Random random) {
  PairGraph graph(pairs, pictures, random);
  PairCounts const all = graph.deal(1)[0];
  for (Index folds = std::min({all[0], all[1], most_drawn_folds}); folds > 1; --folds) {
    PairCounts scored{};
    bool fits = true;
    auto const counts = graph.deal(folds);
    for (auto const& [mismatched, matched] : counts) {
      fits = fits && mismatched > 0 && matched > 0;
      scored = {scored[0] + mismatched, scored[1] + matched};
    }
    if (!fits || (folds > 3 && (3 * scored[0] < all[0] || 3 * scored[1] < all[1]))) continue;
    if (scored != all) keep_proportion(pairs, counts, all, random.fork("scored"));
    return;
  }
  graph.deal(1);
}

/// For DatasetOptions::draws_by_position. These folds may share images.
inline void draw_folds_by_position(std::span<PairList::Pair> pairs, std::vector<ImageId> const& ids,
                                   Random random) {
  std::vector<Index> order(pairs.size());
  std::iota(order.begin(), order.end(), 0);
  random.shuffle(std::span(order));
  auto const matched =
      std::count_if(pairs.begin(), pairs.end(), [](auto pair) { return pair.same; });
  auto const folds = static_cast<int>(
      std::clamp<Index>(std::min(matched, std::ssize(order) - matched), 1, most_drawn_folds));
  std::map<std::pair<ImageId, ImageId>, int> dealt;
  int counts[2]{};
  for (Index const i : order) {
    PairList::Pair& pair = pairs.data()[i];
    int& count = counts[pair.same ? 1 : 0];
    auto const [entry, is_new] = dealt.emplace(key_of_pair(pair, ids), count % folds);
    if (is_new) ++count;
    pair.fold = entry->second;
  }
}

}  // namespace ccnn::detail
