// Feature maps as matrices with a row for each position.
#pragma once

#include "ccnn/backend/operations.hpp"

namespace ccnn::detail {

/// (n, height, width, c) as matrices (n, hw, c).
template <class T, class Space>
View<T, 3, Space> as_matrices(View<T, 4, Space> features) {
  return features.reshaped(features.extent(0), features.extent(1) * features.extent(2),
                           features.extent(3));
}

/// (n, height, width, channels) as one row for each position.
template <class T, class Space>
View<T, 2, Space> positions_of(View<T, 4, Space> features) {
  return features.reshaped(features.shape().with(3, 1).size(), features.extent(3));
}

/// From (n, hw, c) to (n, 1, c), as a product, which is fast down columns.
template <Backend B, Real T>
void average_positions(B& backend, In<B, T, 3> matrices, Out<B, T, 3> means) {
  Workspace scratch(backend);
  auto const weights = scratch.template take<T>(1, matrices.extent(1));
  assign(backend, weights, 1 / static_cast<double>(weights.size()));
  matmul(backend, weights.repeated(matrices.extent(0)), matrices, means);
}

}  // namespace ccnn::detail
