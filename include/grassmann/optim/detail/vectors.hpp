// A whole batch as one vector, with its measures brought to the host.
#pragma once

#include "ccnn/backend/detail/scaling.hpp"
#include "grassmann/common.hpp"

namespace grassmann::detail {

template <Backend B, class Array>
double inner_product_of(B& backend, Array const& a, Array const& b) {
  return ccnn::total(backend, a * b);
}

template <Backend B, Real T>
double norm_of(B& backend, Out<B, T, 3> dense) {
  Workspace scratch(backend);
  auto const there = scratch.template take<T>(1);
  find_norms(backend, dense.reshaped(1, 1, dense.size()), there);
  T norm = 0;
  backend.download(&norm, there.data(), sizeof norm);
  return norm;
}

/// The norm of orthonormal points (n, rows, k).
inline double size_of_points(Shape<3> shape) {
  return std::sqrt(static_cast<double>(shape[0] * shape[2]));
}

}  // namespace grassmann::detail
