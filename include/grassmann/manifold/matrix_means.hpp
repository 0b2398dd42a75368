// Means of subspaces that are given as Eigen matrices (c × k) with orthonormal columns, in a
// std::vector, a std::array or any other range that can be read twice.
#pragma once

#include <iterator>

#include "grassmann/manifold/detail/checked_matrices.hpp"
#include "grassmann/manifold/mean.hpp"

namespace grassmann {
namespace detail::inline CCNN_ISA {

template <class Range>
using ItemOf = std::remove_cvref_t<decltype(*std::begin(std::declval<Range&>()))>;

/// The bases of a range, checked, as one batch (n, c, k).
template <Real T, class Range>
ccnn::Tensor<T, 3> checked_batch(std::string_view operation, Range& bases) {
  Index count = 0;
  for ([[maybe_unused]] auto const& basis : bases) ++count;
  require<ShapeError>(count > 0, operation, ": there are no subspaces");
  auto backend = one_thread();
  ccnn::Tensor<T, 3> batch;
  Index n = 0;
  for (auto const& item : bases) {
    auto const name = text("matrix ", n);
    auto const basis = checked_basis<T>(operation, name, item);
    if (n == 0) batch = ccnn::Tensor<T, 3>({count, basis.rows(), basis.cols()});
    auto const slot = batch.view()[n++];
    require_shape(operation, name, shape_of(basis), slot.shape(), "matrix 0", slot.shape());
    ccnn::assign(backend, slot, ccnn::view_of(basis));
  }
  return batch;
}

}  // namespace detail::inline CCNN_ISA

inline namespace CCNN_ISA {

/// The subspace (c × k) with the least summed projection distance to the bases (each c × k).
/// `status`, if given, becomes `tied` where that is not unique.
template <class Range>
[[nodiscard]] detail::MatrixOf<detail::ItemOf<Range>> projection_mean(Range&& bases,
                                                                      Status* status = nullptr) {
  using T = detail::ScalarOf<detail::ItemOf<Range>>;
  auto const batch = detail::checked_batch<T>("projection_mean", bases);
  auto backend = detail::one_thread();
  Eigen::MatrixX<T> mean(batch.extent(1), batch.extent(2));
  Status const found = grassmann::projection_mean(backend, batch, ccnn::view_of(mean));
  if (status != nullptr) *status = found;
  return mean;
}

/// A subspace (c × k) with a locally least sum of squared geodesic distances to the bases (each
/// c × k). If the iterations run out it throws, unless `result` is given to receive that news.
template <class Range>
[[nodiscard]] detail::MatrixOf<detail::ItemOf<Range>> karcher_mean(
    Range&& bases, KarcherOptions const& options = {}, KarcherResult* result = nullptr) {
  using T = detail::ScalarOf<detail::ItemOf<Range>>;
  auto const batch = detail::checked_batch<T>("karcher_mean", bases);
  auto backend = detail::one_thread();
  Eigen::MatrixX<T> mean(batch.extent(1), batch.extent(2));
  auto const found = grassmann::karcher_mean(backend, batch, ccnn::view_of(mean), options);
  if (result != nullptr) *result = found;
  detail::require(found.converged || result != nullptr,
                  "karcher_mean: the gradient's norm is still ", found.gradient_norm, " after ",
                  found.iterations,
                  " iterations; allow more, raise the tolerance, or take projection_mean()");
  return mean;
}

}  // namespace CCNN_ISA
}  // namespace grassmann
