// The kernels of a vision transformer, other than its matrix products.
#pragma once

#include "ccnn/backend/detail/exponential.hpp"
#include "ccnn/backend/detail/scaling.hpp"

namespace ccnn::detail {

/// In base 2. A team takes one row, in place.
template <Real T>
struct SoftmaxRows {
  T* rows;
  Index columns;

  CCNN_HD void operator()(auto& team) const {
    T* const row = rows + team.index() * columns;
    T const top = highest(team, columns, [=](Index j) { return row[j]; });
    team.each(columns, [=](Index j) { row[j] = exp2_of_negative(row[j] - top); });
    T const scale = 1 / team.sum(columns, [=](Index j) { return row[j]; });
    team.each(columns, [=](Index j) { row[j] *= scale; });
  }
};

/// A team takes one position.
template <Real T>
struct NormaliseRows {
  T const* input;
  T const* weight;
  T const* bias;
  T* output;
  Index channels;
  T epsilon;

  CCNN_HD void operator()(auto& team) const {
    T const* const row = input + team.index() * channels;
    T* const result = output + team.index() * channels;
    // Halves cannot overflow. An offset goes first and exactly, so that the mean rounds only as the
    // spread does.
    T const share = 1 / static_cast<T>(channels);
    auto const half = [=, origin = row[0] / 2](Index c) { return row[c] / 2 - origin; };
    T const mean = team.sum(channels, [=](Index c) { return share * half(c); });
    auto const centred = [=](Index c) { return half(c) - mean; };
    SumOfSquares const squares = sum_squares(team, channels, centred);
    double const spread = std::sqrt(squares.sum * share) / squares.scale;
    auto const scale = static_cast<T>(1 / std::hypot(spread, std::sqrt(double{epsilon}) / 2));
    team.each(channels, [&](Index c) { result[c] = centred(c) * scale * weight[c] + bias[c]; });
  }
};

/// The four neighbours that bicubic interpolation takes along one axis, as in PyTorch's
/// `interpolate` without `align_corners`.
template <Real T>
struct CubicTaps {
  Index at[4];
  T weight[4];

  CCNN_HD CubicTaps(Index position, Index count, Index source_count) {
    constexpr T a = -0.75;
    T const centre =
        (static_cast<T>(position) + T(0.5)) * static_cast<T>(source_count) / static_cast<T>(count) -
        T(0.5);
    T const first = std::floor(centre) - 1;
    for (int i = 0; i < 4; ++i) {
      T const d = std::abs(first + static_cast<T>(i) - centre);
      weight[i] = d <= 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : a * (((d - 5) * d + 8) * d - 4);
      at[i] = smaller(larger(static_cast<Index>(first) + i, Index{0}), source_count - 1);
    }
  }
};

/// Resizes a square grid (side, side, channels) to (height, width, channels). A team takes one
/// position of the result.
template <Real T>
struct ResizeGrid {
  T const* grid;
  T* resized;
  Index side, height, width, channels;

  CCNN_HD void operator()(auto& team) const {
    CubicTaps<T> const down(team.index() / width, height, side);
    CubicTaps<T> const across(team.index() % width, width, side);
    T* const result = resized + team.index() * channels;
    team.each(channels, [&](Index c) {
      T sum = 0;
      CCNN_UNROLL
      for (int i = 0; i < 16; ++i) {
        sum += down.weight[i / 4] * across.weight[i % 4] *
               grid[(down.at[i / 4] * side + across.at[i % 4]) * channels + c];
      }
      result[c] = sum;
    });
  }
};

}  // namespace ccnn::detail
