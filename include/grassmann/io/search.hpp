// The nearest subspaces in a store, and how good the rankings are.
#pragma once

#include "ccnn/data/data_notes.hpp"
#include "ccnn/io/files/detail/unicode.hpp"
#include "grassmann/io/detail/retrieval.hpp"
#include "grassmann/io/subspace_store.hpp"

namespace grassmann {

struct SearchResults {
  struct Neighbour {
    StoredItem item;
    float distance = 0;  ///< The projection distance.
  };

  std::vector<std::vector<Neighbour>> nearest{};  ///< For each query, nearest first.
  /// Has queries(), recall_at(k) and mean_average_precision(), of the queries whose label is in the
  /// store.
  detail::RetrievalScores scores{};
  /// The queries that have a label, and a copy in the store.
  std::vector<std::string> copied_queries{};
  Index copies_left_out = 0;  ///< Of the scores, over all those queries.

  /// A sentence on those, if there are any.
  [[nodiscard]] ccnn::DataNotes notes() const {
    if (copied_queries.empty()) return {};
    return {.understood = {detail::text(
                "The scores leave out ",
                detail::counted(copies_left_out, "stored copy", "stored copies"), " of ",
                detail::counted(std::ssize(copied_queries), "query", "queries"), ", such as ",
                copied_queries.front(), '.')}};
  }
};

namespace detail {

/// The rows that hold a query's image, or what its file held before. Also those of `at_zero`, which
/// hold its very subspace, unless one has another label: the pooling may then just fail to tell
/// them apart, and the scores must show that.
template <Backend B>
std::set<Index> copies_of(StoredItem const& query, SubspaceStore<B> const& store,
                          std::span<Index const> at_zero) {
  std::set<Index> rows;
  if (query.image != 0) {
    for (Index const row : store.rows_showing(query.image)) rows.insert(row);
    for (Index const row : store.rows_named(query.name)) rows.insert(row);
  }
  auto const is_alike = [&](Index row) {
    return rows.contains(row) || are_same_name(store.item(row).label, query.label);
  };
  if (std::all_of(at_zero.begin(), at_zero.end(), is_alike))
    rows.insert(at_zero.begin(), at_zero.end());
  return rows;
}

}  // namespace detail

/// Appends to `results` the `top` nearest items for each of the queries, whose subspaces are
/// `bases` (n, channels, rank). A query that is itself in the store does not find itself. Its
/// copies are listed, but left out of the scores. The scores do not depend on the order of items at
/// equal distances. is_copy(query, item) says whether another file shows the same picture. It is
/// asked of the nearest items, until five in a row are none.
template <Backend B>
void search(SubspaceStore<B> const& store, std::vector<StoredItem> const& queries,
            In<B, float, 3> bases, Index top, SearchResults& results,
            std::function<bool(StoredItem const&, StoredItem const&)> const& is_copy = {}) {
  detail::require_shape("search", "the queries", Shape{queries.size()}, {bases.extent(0)},
                        "the bases", bases.shape());
  detail::require(top > 0, "search: top must be positive, not ", top);
  auto const distances = store.distances_from(bases);
  float const rounding = 2e-7F * static_cast<float>(bases.extent(2));  // Of a distance.
  for (Index n = 0; auto const& query : queries) {
    // Only the scores need the whole ranking. The item beyond `top` may replace the query itself.
    auto ranking = detail::ranking_of(
        {distances.data() + n * store.size(), static_cast<std::size_t>(store.size())},
        query.label.empty() ? std::min(top, store.size()) + 1 : store.size());
    Index const itself = store.row_of(query, bases.slice(0, n, 1));
    std::erase(ranking, itself);
    auto& nearest = results.nearest.emplace_back();
    for (Index const row :
         std::span(ranking).first(std::min(ranking.size(), static_cast<std::size_t>(top))))
      nearest.push_back({store.item(row), distances(n, row)});
    if (!query.label.empty()) {
      auto const farther = std::find_if(ranking.begin(), ranking.end(), [&](Index row) {
        return distances(n, row) > 5 * rounding;
      });
      auto copies = detail::copies_of(query, store, {ranking.begin(), farther});
      for (int others = 0; Index const row : ranking) {
        if (!is_copy || others++ == 5) break;
        if (!copies.contains(row) && !is_copy(query, store.item(row))) continue;
        copies.insert(row);
        others = 0;
      }
      auto const left_out = std::erase_if(ranking, [&](Index row) { return copies.contains(row); });
      if (left_out > 0) results.copied_queries.push_back(query.name);
      results.copies_left_out += static_cast<Index>(left_out);
      results.scores.add(
          ranking,
          [&](Index row) { return detail::are_same_name(store.item(row).label, query.label); },
          [&](Index first, Index row) {
            return distances(n, row) - distances(n, first) <= rounding;
          });
    }
    ++n;
  }
}

}  // namespace grassmann
