// A stream of columns as the sweep tracks it, and the plain way to do so.
#pragma once

#include <cmath>

#include "on_matrices.hpp"

namespace sweep {

/// The same as in sets_peers.py.
inline constexpr double forgetting = 0.99;

template <class T>
Matrix<T> first_columns(std::vector<Matrix<T>> const& stream, Index count) {
  Matrix<T> columns(stream[0].rows(), count);
  for (Index j = 0; j < count; ++j) columns.col(j) = stream.data()[j];
  return columns;
}

/// top_spectrum([U S, x]) gives the next U and S.
template <class T>
Matrix<T> track_by_pooling(std::vector<Matrix<T>> const& stream, Index k,
                           auto const& top_spectrum) {
  auto const kept = static_cast<T>(std::sqrt(forgetting));
  Matrix<T> joined = first_columns(stream, k);
  for (Index j = 1; j < k; ++j) joined.leftCols(j) *= kept;
  auto spectrum = top_spectrum(joined);
  joined.resize(joined.rows(), k + 1);
  for (Index n = k; n < std::ssize(stream); ++n) {
    joined.leftCols(k).noalias() = spectrum.first * (kept * spectrum.second).asDiagonal();
    joined.col(k) = stream.data()[n];
    spectrum = top_spectrum(joined);
  }
  return spectrum.first;
}

}  // namespace sweep
