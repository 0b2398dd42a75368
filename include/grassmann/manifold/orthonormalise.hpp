// Batches of matrices with orthonormal columns, from any matrices or at random.
#pragma once

#include "grassmann/manifold/detail/apply.hpp"

namespace grassmann {

/// Replaces each matrix of (n, rows, k) by the Q of its QR factorisation, with R's diagonal
/// positive, so that a matrix that is already orthonormal stays. Dependent columns are replaced
/// from the coordinate axes.
template <Backend B, Real T>
void orthonormalise(B& backend, Out<B, T, 3> matrices) {
  detail::require<ShapeError>(matrices.extent(2) <= matrices.extent(1),
                              "orthonormalise: matrices of shape ", matrices.shape(),
                              " must have no more columns than rows");
  detail::apply_operation(backend, detail::Orthonormalisation{}, matrices, matrices);
}

CCNN_EXPLAIN_MISFITS(orthonormalise, "matrices (n, rows, k)", detail::Axes<3>)

}  // namespace grassmann
