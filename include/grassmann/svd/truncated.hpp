// The truncated singular value decomposition A ≈ U diag(σ) Vᵀ of a batch, and its gradient. It has
// pooling's solver, statuses and accuracy, and U is pooling's basis.
#pragma once

#include "grassmann/svd/detail/triplets.hpp"

namespace grassmann {

/// What truncated_svd_backward() needs. It refers to the matrices, U and V, which must stay
/// unchanged, and to memory in the workspace that was given to truncated_svd().
template <Backend B, Real T>
struct SvdDecomposition {
  In<B, T, 3> matrices;
  In<B, T, 3> u;
  In<B, T, 3> v;
  In<B, Status, 1> status;
  In<B, double, 2> state;  ///< Internal.
  detail::Lease lease;     ///< Internal.
};

/// The top k singular triplets of matrices (n, rows, columns) of any strides: `u` (n, rows, k), the
/// falling `values` (n, k) and `v` (n, columns, k). The largest entry of each column of U is
/// positive. It does not wait for the backend: call read_status().
template <Backend B, Real T>
SvdDecomposition<B, T> truncated_svd(B& backend, In<B, T, 3> matrices, Out<B, T, 3> u,
                                     Out<B, T, 2> values, Out<B, T, 3> v, Workspace<B>& workspace) {
  auto const shape = matrices.shape();
  detail::require_rank("truncated_svd", u.extent(2), shape[1], shape[2], detail::Called::matrix);
  auto const state = workspace.template take<double>(
      shape[0],
      detail::packed_size<detail::DefaultSolver<B>>(std::min(shape[1], shape[2]), u.extent(2)));
  auto const status = workspace.template take<Status>(shape[0]);
  detail::svd_packed<B, T>(backend, matrices, {u, values, v}, status.data(), state);
  return {matrices, u, v, status, state, workspace.lease()};
}

/// Overwrites `matrices_gradient`, given the gradients of the three results. Give `{}` for one that
/// the loss does not read.
template <Backend B, Real T>
void truncated_svd_backward(B& backend, SvdDecomposition<B, T> const& forward,
                            In<B, T, 3> u_gradient, In<B, T, 2> values_gradient,
                            In<B, T, 3> v_gradient,
                            Out<B, std::type_identity_t<T>, 3> matrices_gradient) {
  detail::require_live("truncated_svd_backward", forward.lease);
  detail::svd_packed_backward<B, T>(backend, forward.matrices, {forward.u, {}, forward.v},
                                    forward.state, {u_gradient, values_gradient, v_gradient},
                                    matrices_gradient);
}

/// Waits for the backend and returns each matrix's status. Throws if one is not finite.
template <Backend B, Real T>
std::vector<Status> read_status(B& backend, SvdDecomposition<B, T> const& decomposition) {
  detail::require_live("read_status", decomposition.lease);
  return detail::checked_statuses("truncated_svd", "the matrices", backend, decomposition.status);
}

}  // namespace grassmann
