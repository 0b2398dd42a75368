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

/// The bases of a range, checked, as one batch (n, c, k) that lies by columns as they do.
template <Real T, class Range>
View<T, 3> checked_batch(std::string_view operation, Range& bases, Workspace<ccnn::Cpu>& memory) {
  Index count = 0;
  for ([[maybe_unused]] auto const& basis : bases) ++count;
  require<ShapeError>(count > 0, operation, ": there are no subspaces");
  View<T, 3> batch;
  Index n = 0;
  for (auto const& item : bases) {
    Argument<T> const basis(item);
    auto const shape = basis.view().shape();
    if (n == 0) batch = memory.template take<T>(count, shape[1], shape[0]).transposed();
    if (shape != batch[0].shape() || shape[1] == 0 || shape[1] > shape[0]) {
      require_basis_shape(operation, text("matrix ", n), shape);
      require_shape(operation, text("matrix ", n), shape, batch[0].shape(), "matrix 0",
                    batch[0].shape());
    }
    dense::copy(dense::writable(basis.view()), batch[n++]);
  }
  require_bases<T>(memory.backend(), operation, batch,
                   [](Index item) { return text("matrix ", item); });
  return batch;
}

inline void require_converged(KarcherResult const& found) {
  require(found.converged, "karcher_mean: the gradient's norm is still ", found.gradient_norm,
          " after ", found.iterations,
          " iterations; allow more, raise the tolerance, or take projection_mean()");
}

}  // namespace detail::inline CCNN_ISA

inline namespace CCNN_ISA {

/// The subspace (c × k) with the least summed projection distance to the bases (each c × k).
/// `status`, if given, becomes `tied` where that is not unique.
template <class Range>
[[nodiscard]] detail::MatrixOf<detail::ItemOf<Range>> projection_mean(Range&& bases,
                                                                      Status* status = nullptr) {
  using T = detail::ScalarOf<detail::ItemOf<Range>>;
  detail::ThreadBackend const backend;
  Workspace memory(backend.get());
  auto const batch = detail::checked_batch<T>("projection_mean", bases, memory);
  Eigen::MatrixX<T> mean(batch.extent(1), batch.extent(2));
  Status const found = grassmann::projection_mean(backend.get(), batch, ccnn::view_of(mean));
  if (status != nullptr) *status = found;
  return mean;
}

/// A subspace (c × k) with a locally least sum of squared geodesic distances to the bases (each
/// c × k). If the iterations run out it throws, unless `result` is given to receive that news.
template <class Range>
[[nodiscard]] detail::MatrixOf<detail::ItemOf<Range>> karcher_mean(
    Range&& bases, KarcherOptions const& options = {}, KarcherResult* result = nullptr) {
  using T = detail::ScalarOf<detail::ItemOf<Range>>;
  detail::ThreadBackend const backend;
  Workspace memory(backend.get());
  auto const batch = detail::checked_batch<T>("karcher_mean", bases, memory);
  Eigen::MatrixX<T> mean(batch.extent(1), batch.extent(2));
  auto const found = grassmann::karcher_mean(backend.get(), batch, ccnn::view_of(mean), options);
  if (result == nullptr) detail::require_converged(found);
  if (result != nullptr) *result = found;
  return mean;
}

}  // namespace CCNN_ISA
}  // namespace grassmann
