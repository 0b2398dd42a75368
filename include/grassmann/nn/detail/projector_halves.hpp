// A subspace as an embedding. A basis U is not unique, but U Uᵀ is, and it is symmetric. So this is
// its lower triangle, weighted so that the cosine of two samples A and B is ‖AᵀB‖² / rank, which
// follows from Eq. (2) of the pooling paper.
#pragma once

#include "ccnn/nn/embedding.hpp"
#include "grassmann/nn/bilinear.hpp"

namespace grassmann::detail {

/// Bases (n, c, k) become rows (n, c (c + 1) / 2) on the host.
template <Real T, Backend B>
ccnn::Tensor<float, 2> projector_halves(B& backend, In<B, T, 3> bases) {
  Workspace scratch(backend);
  Index const count = bases.extent(0);
  Index const side = bases.extent(1);
  auto const projectors = scratch.template take<T>(count, side, side);
  ccnn::matmul(backend, bases, bases.transposed(), projectors);
  auto const halves = scratch.template take<T>(count, side * (side + 1) / 2);
  backend.for_each(count * side, side,
                   MoveTriangles<T, true>{projectors.data(), halves.data(), side});
  return ccnn::detail::download_floats(backend, halves);
}

}  // namespace grassmann::detail
