// Pooling as a user of Eigen writes it: one triangle of the smaller Gram matrix, and
// SelfAdjointEigenSolver.
#pragma once

#include <Eigen/Eigenvalues>
#include <algorithm>

#include "ccnn/ccnn.hpp"

namespace bench {

/// From maps (n, c, hw) to subspaces (n, c, k), each of which is written column by column.
template <class T>
void pool_with_eigen(ccnn::Cpu& backend, ccnn::Tensor<T, 3> const& maps,
                     ccnn::Tensor<T, 3>& subspaces) {
  using ccnn::Index;
  using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>;
  Index const channels = maps.extent(1);
  Index const rank = subspaces.extent(2);
  Index const side = std::min(channels, maps.extent(2));
  backend.in_parallel(maps.extent(0), [&](Index begin, Index end, int /*part*/) {
    Eigen::SelfAdjointEigenSolver<Matrix> solver(side);
    Matrix gram(side, side);
    for (Index n = begin; n < end; ++n) {
      Eigen::Map<Matrix const> const transposed(&maps(n, 0, 0), maps.extent(2), channels);
      Eigen::Map<Matrix> basis(&subspaces(n, 0, 0), channels, rank);
      auto lower = gram.setZero().template selfadjointView<Eigen::Lower>();
      if (side == channels) {
        lower.rankUpdate(transposed.transpose());
        basis = solver.compute(gram).eigenvectors().rightCols(rank);
      } else {
        lower.rankUpdate(transposed);
        basis.noalias() =
            transposed.transpose() * solver.compute(gram).eigenvectors().rightCols(rank);
        basis.colwise().normalize();
      }
    }
  });
}

/// Puts what pool_with_eigen wrote in the library's order.
template <class T>
void to_row_major(ccnn::Cpu& backend, ccnn::Tensor<T, 3>& subspaces) {
  auto const written = ccnn::detail::evaluate(backend, subspaces);
  auto const shape = subspaces.shape();
  ccnn::assign(backend, subspaces,
               written.view().reshaped(shape[0], shape[2], shape[1]).transposed());
}

}  // namespace bench
