// The nearest subspaces in a store, and how good the rankings are.
#pragma once

#include <vector>

#include "ccnn/eval/retrieval.hpp"
#include "grassmann/io/subspace_store.hpp"

namespace grassmann {

struct Neighbour {
  StoredItem item;
  float distance = 0;  ///< The projection distance.
};

struct SearchResults {
  std::vector<std::vector<Neighbour>> nearest{};  ///< For each query, nearest first.
  ccnn::RetrievalScores scores{};                 ///< Of the queries whose label is in the store.
};

/// Appends to `results` the `top` nearest items for each of the queries, whose subspaces are
/// `bases` (n, channels, rank). A query that is itself in the store does not find itself.
template <Backend B>
void search(SubspaceStore<B> const& store, std::vector<StoredItem> const& queries,
            In<B, float, 3> bases, Index top, SearchResults& results) {
  detail::require_shape("search", "the queries", Shape{queries.size()}, {bases.extent(0)},
                        "the bases", bases.shape());
  detail::require(top > 0, "search: top must be positive, not ", top);
  auto const distances = store.distances_from(bases);
  for (Index n = 0; auto const& query : queries) {
    auto ranking = ccnn::ranking_of(
        {distances.data() + n * store.size(), static_cast<std::size_t>(store.size())});
    std::erase(ranking, store.find(query.name, bases.slice(0, n, 1)));
    if (!query.label.empty())
      results.scores.add(ranking, [&](Index row) { return store.item(row).label == query.label; });
    ranking.resize(std::min(ranking.size(), static_cast<std::size_t>(top)));
    auto& nearest = results.nearest.emplace_back();
    for (Index const row : ranking) nearest.push_back({store.item(row), distances(n, row)});
    ++n;
  }
}

}  // namespace grassmann
