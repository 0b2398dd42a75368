// The algebraically largest eigenvalues of symmetric matrices, their eigenvectors, and the gradient
// of both. The matrices may be indefinite.
#pragma once

#include "grassmann/svd/detail/symmetric.hpp"

namespace grassmann {

/// What top_eigenpairs_backward() needs. It refers to the vectors, which must stay unchanged, and
/// to memory in the workspace that was given to top_eigenpairs().
template <Backend B, Real T>
struct EigenDecomposition {
  In<B, T, 3> vectors;
  In<B, Status, 1> status;
  In<B, double, 2> state;  ///< Internal.
  detail::Lease lease;     ///< Internal.
};

/// The k largest `values` (n, k), falling, of symmetric matrices (n, side, side) of any strides,
/// and their orthonormal `vectors` (n, side, k), the largest entry of each being positive. Mirrored
/// entries are averaged, and may differ by 10⁻⁴ of the largest entry. It does not wait for the
/// backend: call read_status().
template <Backend B, Real T>
EigenDecomposition<B, T> top_eigenpairs(B& backend, In<B, T, 3> matrices, Out<B, T, 2> values,
                                        Out<B, T, 3> vectors, Workspace<B>& workspace) {
  Index const k = vectors.extent(2);
  detail::require_eigenpairs("top_eigenpairs", {matrices.extent(1), matrices.extent(2)}, k);
  auto const state = workspace.template take<double>(
      matrices.extent(0), detail::packed_size<detail::DefaultSolver<B>>(matrices.extent(1), k));
  auto const status = workspace.template take<Status>(matrices.extent(0));
  detail::eigenpairs_packed<B, T>(backend, matrices, values, vectors, status.data(), state);
  return {vectors, status, state, workspace.lease()};
}

/// Overwrites `matrices_gradient` (n, side, side) with symmetric matrices, given the gradients of
/// the two results. Give `{}` for one that the loss does not read.
template <Backend B, Real T>
void top_eigenpairs_backward(B& backend, EigenDecomposition<B, T> const& forward,
                             In<B, T, 2> values_gradient, In<B, T, 3> vectors_gradient,
                             Out<B, std::type_identity_t<T>, 3> matrices_gradient) {
  detail::require_live("top_eigenpairs_backward", forward.lease);
  detail::eigenpairs_packed_backward<B, T>(backend, forward.vectors, forward.state, values_gradient,
                                           vectors_gradient, matrices_gradient);
}

/// Waits for the backend and returns each matrix's status. Throws if one is not finite, or is not
/// symmetric.
template <Backend B, Real T>
std::vector<Status> read_status(B& backend, EigenDecomposition<B, T> const& decomposition) {
  detail::require_live("read_status", decomposition.lease);
  return detail::checked_statuses("top_eigenpairs", "the matrices", backend, decomposition.status);
}

}  // namespace grassmann
