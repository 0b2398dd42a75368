// The projection distance k − ‖AᵀB‖² between subspaces given by orthonormal bases. Its square root
// is a metric.
#pragma once

#include "grassmann/common.hpp"

namespace grassmann {
namespace detail {

template <class Space, Real T>
struct SumSquares {
  View<T const, 2, Space> rows;
  View<T, 1, Space> sums;
  [[nodiscard]] CCNN_HD T term(Index row, Index i) const { return square(rows(row, i)); }
  CCNN_HD void store(Index row, T sum) const { sums(row) = sum; }
};

/// residual = B − A AᵀB
template <Backend B, Real T>
void off_subspace(B& backend, In<B, T, 3> a, In<B, T, 3> b, Out<B, T, 3> residual) {
  require_shape("projection_distance", "b", b.shape(), a.shape(), "a", a.shape());
  Workspace scratch(backend);
  auto const overlap = scratch.template take<T>(a.shape().with(1, a.extent(2)));
  ccnn::matmul(backend, a.transposed(), b, overlap);
  ccnn::assign(backend, residual, b);
  ccnn::matmul(backend, a, overlap, residual, {.scale = -1, .accumulate = true});
}

}  // namespace detail

/// The distance between a[i] and b[i], both (n, c, k). It is computed as ‖B − A AᵀB‖², which is
/// never negative and keeps its digits when the subspaces are close.
template <Backend B, Real T>
void projection_distance(B& backend, In<B, T, 3> a, In<B, T, 3> b, Out<B, T, 1> distances) {
  detail::require_shape("projection_distance", "distances", distances.shape(), {a.extent(0)}, "a",
                        a.shape());
  Workspace scratch(backend);
  auto const residual = scratch.template take<T>(b.shape());
  detail::off_subspace(backend, a, b, residual);
  backend.reduce(a.extent(0), residual.rows().extent(1),
                 detail::SumSquares<typename B::Space, T>{residual.rows(), distances});
}

/// The gradient of each distance with respect to a[i], tangent there: −2 (I − AAᵀ) B BᵀA. Swap the
/// arguments for b's.
template <Backend B, Real T>
void projection_distance_gradient(B& backend, In<B, T, 3> a, In<B, T, 3> b, Out<B, T, 3> gradient) {
  Workspace scratch(backend);
  auto const residual = scratch.template take<T>(b.shape());
  auto const overlap = scratch.template take<T>(a.shape().with(1, a.extent(2)));
  detail::off_subspace(backend, a, b, residual);
  ccnn::matmul(backend, b.transposed(), a, overlap);
  ccnn::matmul(backend, residual, overlap, gradient, {.scale = -2});
}

}  // namespace grassmann
