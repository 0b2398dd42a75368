// The kernels of a vision transformer, other than its matrix products.
#pragma once

#include <numbers>

#include "ccnn/backend/detail/scaling.hpp"

namespace ccnn::detail {

/// eˣ for x ≤ 0, within two roundings. A loop over it vectorises, and one over std::exp does not.
template <Real T>
CCNN_HD CCNN_INLINE T exp_of_negative(T x) {
  if constexpr (std::same_as<T, double>) {
    return std::exp(x);
  } else {
    // x = n ln 2 + r. Adding 1.5 · 2²³ rounds to the whole n, and leaves it in the lowest bits.
    constexpr float rounder = 12582912;
    constexpr float log2_e = std::numbers::log2e_v<float>;
    float const shifted = x * log2_e + rounder;
    float const n = shifted - rounder;
    // ln 2 comes in two parts, of which the first has an exact product with n.
    float const r = x - n * 0.6875F - n * 5.64718056e-3F;
    float series = 1.0F / 5040;
    series = series * r + 1.0F / 720;
    series = series * r + 1.0F / 120;
    series = series * r + 1.0F / 24;
    series = series * r + 1.0F / 6;
    series = ((series * r + 0.5F) * r + 1) * r + 1;
    // Far enough down, the result is 0 and not a slow denormal number.
    return from_bits<float>((to_bits(series) + (to_bits(shifted) << 23)) &
                            (0U - static_cast<std::uint32_t>(x > -60)));
  }
}

/// x Φ(x), with the normal distribution's Φ.
struct Gelu {
  CCNN_HD double operator()(double x) const { return x * std::erfc(-x * 0.7071067811865476) / 2; }

  /// By 7.1.26 of Abramowitz and Stegun, which gives erfc to 1.5e-7.
  CCNN_HD CCNN_INLINE float operator()(float x) const {
    float const size = std::abs(x);
    float const t = 1 / (1 + 0.3275911F * 0.70710678F * size);
    float const series =
        t * (0.254829592F +
             t * (-0.284496736F + t * (1.421413741F + t * (-1.453152027F + t * 1.061405429F))));
    return 0.5F * x + 0.5F * size * (1 - series * exp_of_negative(-0.5F * x * x));
  }
};

/// A team takes one row, in place.
template <Real T>
struct SoftmaxRows {
  T* rows;
  Index columns;

  CCNN_HD void operator()(auto& team) const {
    T* const row = rows + team.index() * columns;
    T const top = highest(team, columns, [=](Index j) { return row[j]; });
    team.each(columns, [=](Index j) { row[j] = exp_of_negative(row[j] - top); });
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
