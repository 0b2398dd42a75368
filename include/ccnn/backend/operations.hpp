// A backend's matrix and routing primitives as free functions, with their shapes checked.
#pragma once

#include "ccnn/backend/assign.hpp"
#include "ccnn/backend/detail/misfits.hpp"
#include "ccnn/core/random.hpp"

namespace ccnn {

/// c = a b for each matrix of a batch: a (n, rows, depth), b (n, depth, columns) and c (n, rows,
/// columns). Any strides do: transposed() and repeated() copy nothing.
template <Backend B, Real T>
void matmul(B& backend, In<B, T, 3> a, In<B, T, 3> b, Out<B, T, 3> c, Product product = {}) {
  detail::require_shape("matmul", "b", b.shape(), {a.extent(0), a.extent(2), b.extent(2)}, "a",
                        a.shape());
  detail::require<ShapeError>(c.shape() == a.shape().with(2, b.extent(2)), "matmul: c has shape ",
                              c.shape(), ", but a has shape ", a.shape(), " and b ", b.shape());
  detail::Footprint const written(c);
  detail::require<ShapeError>(
      !written.overlaps(detail::Footprint(a)) && !written.overlaps(detail::Footprint(b)),
      "matmul: c overlaps a factor; multiply into a separate tensor");
  if (c.empty()) return;
  if (a.extent(2) > 0) {
    backend.template matmul<T>(a, b, c, product);
  } else if (!product.accumulate) {
    assign(backend, c, 0);
  }
}

/// c = a b, for a (rows, depth), b (depth, columns) and c (rows, columns).
template <Backend B, Real T>
void matmul(B& backend, In<B, T, 2> a, In<B, T, 2> b, Out<B, T, 2> c, Product product = {}) {
  detail::require_shape("matmul", "b", b.shape(), b.shape().with(0, a.extent(1)), "a", a.shape());
  detail::require<ShapeError>(c.shape() == a.shape().with(1, b.extent(1)), "matmul: c has shape ",
                              c.shape(), ", but a has shape ", a.shape(), " and b ", b.shape());
  matmul(backend, a.repeated(1), b.repeated(1), c.repeated(1), product);
}

CCNN_EXPLAIN_MISFITS_WITH(matmul, Product, "three matrices, or three batches (n, rows, columns)",
                          detail::EitherAxes<detail::Axes<2, 2, 2>, detail::Axes<3, 3, 3>>)

/// The k largest eigenvalues of each symmetric matrix (n, side, side), in falling order, into
/// `values` (n, k), and their eigenvectors into the columns of `vectors` (n, side, k). Where the
/// solver fails, the values are NaN.
template <Backend B, Real T>
void top_eigenpairs(B& backend, In<B, T, 3> matrices, Out<B, T, 2> values, Out<B, T, 3> vectors) {
  Index const count = matrices.extent(0);
  Index const side = matrices.extent(1);
  Index const k = values.extent(1);
  detail::require<ShapeError>(matrices.extent(2) == side && k <= side,
                              "top_eigenpairs: cannot take ", k,
                              " eigenpairs from matrices of shape ", matrices.shape());
  detail::require_shape("top_eigenpairs", "values", values.shape(), {count, k}, "matrices",
                        matrices.shape());
  detail::require_shape("top_eigenpairs", "vectors", vectors.shape(), {count, side, k}, "matrices",
                        matrices.shape());
  if (!values.empty()) backend.template top_eigenpairs<T>(matrices, values, vectors);
}

/// Sorts positions by key, keeping their order within a key: those with key j end up in
/// order[offsets[j]] … order[offsets[j + 1] − 1]. Keys lie in 0 … offsets.size() − 2.
template <Backend B>
void stable_partition(B& backend, In<B, std::int32_t, 1> keys, Out<B, std::int32_t, 1> order,
                      Out<B, std::int32_t, 1> offsets) {
  detail::require_shape("stable_partition", "order", order.shape(), keys.shape(), "keys",
                        keys.shape());
  detail::require<ShapeError>(
      offsets.size() >= 2 && keys.size() <= INT32_MAX,
      "stable_partition: needs at least 2 offsets and under 2^31 keys, not ", offsets.size(),
      " and ", keys.size());
  backend.stable_partition(keys.flat(), order.flat(), offsets.flat());
}

namespace detail {

/// sums(j) += Σᵢ matrix(i, j), as a product: the one reduction that is fast down long columns.
template <Backend B, Real T>
void add_column_sums(B& backend, In<B, T, 2> matrix, Out<B, T, 1> sums) {
  Workspace scratch(backend);
  auto const ones = scratch.template take<T>(1, matrix.extent(0));
  assign(backend, ones, 1);
  matmul(backend, ones, matrix, sums.repeated(1), {.accumulate = true});
}

template <class T>
struct DrawUniform {
  T* target;
  Random random;
  T bound;
  CCNN_HD void operator()(Index i) const { target[i] = bound * (2 * T{random.uniform(i)} - 1); }
};

template <class T>
struct DrawNormal {
  T* target;
  Random random;
  CCNN_HD void operator()(Index i) const { target[i] = static_cast<T>(random.normal(i)); }
};

}  // namespace detail

/// Fills a dense array with draws from [−bound, bound).
template <Backend B, Real T, int Rank>
void fill_uniform(B& backend, Out<B, T, Rank> target, Random random, double bound) {
  for_each(backend, target.size(),
           detail::DrawUniform<T>{target.flat().data(), random, static_cast<T>(bound)});
}

/// Fills a dense array with standard normal draws.
template <Backend B, Real T, int Rank>
void fill_normal(B& backend, Out<B, T, Rank> target, Random random) {
  for_each(backend, target.size(), detail::DrawNormal<T>{target.flat().data(), random});
}

}  // namespace ccnn
