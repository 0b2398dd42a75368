// The top subspaces of streams of columns, by incremental SVD. A stream so far is summed up by its
// basis U and singular values S, and an update pools [U S, new columns] and keeps the top k again.
// What is dropped never comes back, so the result is exact only for a stream of rank k.
#pragma once

#include "grassmann/svd/subspace.hpp"

namespace grassmann {
namespace detail {

inline void require_forgetting(std::string_view operation, double forgetting) {
  require(0 < forgetting && forgetting <= 1, operation, ": forgetting is ", forgetting,
          ", but must be above 0 and at most 1");
}

/// √forgetting to the power of each column's age. The first k are the old ones.
template <class Space, Real T>
struct WeighColumns {
  View<T const, 2, Space> values;
  View<T, 3, Space> weights;  ///< (n, 1, k + m)
  double forgetting;

  CCNN_HD void operator()(Index n, Index j) const {
    Index const k = values.extent(1);
    auto const age = static_cast<double>(weights.extent(2) - 1 - larger(j, k - 1));
    weights(n, 0, j) = static_cast<T>((j < k ? values(n, j) : 1) * std::pow(forgetting, age / 2));
  }
};

}  // namespace detail

/// Adds columns (n, c, m) to n streams, whose `bases` (n, c, k) and singular `values` (n, k) it
/// updates. Both start as zeros. Each new column multiplies the weight of all earlier ones in the
/// covariance by `forgetting`. It waits, and if a column is not finite it throws and changes
/// nothing.
template <Backend B, Real T>
void track_subspaces(B& backend, In<B, T, 3> columns, Out<B, T, 3> bases, Out<B, T, 2> values,
                     double forgetting = 1) {
  constexpr std::string_view operation = "track_subspaces";
  auto const shape = bases.shape();
  Index const k = shape[2];
  Index const fresh = columns.extent(2);
  detail::require_forgetting(operation, forgetting);
  detail::require_shape(operation, "columns", columns.shape(), shape.with(2, fresh), "bases",
                        shape);
  detail::require_shape(operation, "values", values.shape(), {shape[0], k}, "bases", shape);
  detail::require_rank(operation, k, shape[1], k + fresh, detail::Called::matrix);
  if (columns.empty()) return;
  Workspace memory(backend);
  auto const weights = memory.template take<T>(shape[0], 1, k + fresh);
  auto const joined = memory.template take<T>(shape.with(2, k + fresh));
  auto const pooled = memory.template take<T>(shape);
  backend.for_each(shape[0], k + fresh,
                   detail::WeighColumns<typename B::Space, T>{values, weights, forgetting});
  ccnn::assign(backend, joined.slice(2, 0, k), bases * weights.slice(2, 0, k));
  ccnn::assign(backend, joined.slice(2, k, fresh), columns * weights.slice(2, k, fresh));
  auto const found = top_subspace(backend, joined, pooled, memory);
  detail::checked_statuses(operation, "the columns", backend, found.status);
  auto const grown = memory.template take<T>(values.shape());
  singular_values(backend, found, grown);
  detail::require<ccnn::NumericError>(
      ccnn::total(backend, 0 * grown) == 0, operation,
      ": with these columns, a singular value would overflow its type");
  ccnn::assign(backend, values, grown);
  ccnn::assign(backend, bases, pooled);
}

}  // namespace grassmann
