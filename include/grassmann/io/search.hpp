// The nearest subspaces in a store, and how good the rankings are.
#pragma once

#include <vector>

#include "ccnn/eval/retrieval.hpp"
#include "ccnn/io/data_notes.hpp"
#include "ccnn/io/detail/unicode.hpp"
#include "grassmann/io/subspace_store.hpp"

namespace grassmann {

struct Neighbour {
  StoredItem item;
  float distance = 0;  ///< The projection distance.
};

struct SearchResults {
  std::vector<std::vector<Neighbour>> nearest{};  ///< For each query, nearest first.
  ccnn::RetrievalScores scores{};                 ///< Of the queries whose label is in the store.
  /// The scored queries whose image is stored under another name, which flatters the scores.
  std::vector<std::string> copied_queries{};

  /// A warning of those, if there are any.
  [[nodiscard]] ccnn::DataNotes notes() const {
    if (copied_queries.empty()) return {};
    return {.warnings = {
                detail::text(detail::counted(std::ssize(copied_queries), "query is", "queries are"),
                             " a copy of a stored image, which flatters the scores, such as ",
                             copied_queries.front())}};
  }
};

/// Appends to `results` the `top` nearest items for each of the queries, whose subspaces are
/// `bases` (n, channels, rank). A query that is itself in the store does not find itself. The
/// scores do not depend on the order of items at equal distances.
template <Backend B>
void search(SubspaceStore<B> const& store, std::vector<StoredItem> const& queries,
            In<B, float, 3> bases, Index top, SearchResults& results) {
  detail::require_shape("search", "the queries", Shape{queries.size()}, {bases.extent(0)},
                        "the bases", bases.shape());
  detail::require(top > 0, "search: top must be positive, not ", top);
  auto const distances = store.distances_from(bases);
  float const rounding = 2e-7F * static_cast<float>(bases.extent(2));  // Of a distance.
  for (Index n = 0; auto const& query : queries) {
    auto ranking = ccnn::ranking_of(
        {distances.data() + n * store.size(), static_cast<std::size_t>(store.size())});
    Index const itself = store.row_of(query, bases.slice(0, n, 1));
    std::erase(ranking, itself);
    if (!query.label.empty()) {
      results.scores.add(
          ranking,
          [&](Index row) { return detail::are_one_name(store.item(row).label, query.label); },
          [&](Index first, Index row) {
            return distances(n, row) - distances(n, first) <= rounding;
          });
      auto copies = store.rows_showing(query.image);
      std::erase(copies, itself);
      if (!copies.empty()) results.copied_queries.push_back(query.name);
    }
    ranking.resize(std::min(ranking.size(), static_cast<std::size_t>(top)));
    auto& nearest = results.nearest.emplace_back();
    for (Index const row : ranking) nearest.push_back({store.item(row), distances(n, row)});
    ++n;
  }
}

}  // namespace grassmann
