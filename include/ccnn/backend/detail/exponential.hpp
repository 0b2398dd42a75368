// The exponential and GELU, with no call and no branch. They take a number, in a loop that then
// vectorises, or a pack of floats.
#pragma once

#include "ccnn/core/scalar.hpp"

namespace ccnn::detail {

/// 2ˣ for x ≤ 0, within two roundings. Far enough down it is 0, and not a slow denormal number.
template <class Floats>
CCNN_HD CCNN_INLINE Floats exp2_of_negative(Floats x) {
  // x = n + r. Adding 1.5 · 2²³ rounds to the whole n, and leaves 2ⁿ's exponent in the lowest bits.
  constexpr float rounder = 12582912 + 127;
  Floats const shifted = x + rounder;
  Floats const r = x - (shifted - rounder);
  Floats series = r * 0.0013264739F + 0.00967151672F;  // The least relative error on −½ … ½.
  series = series * r + 0.0555073358F;
  series = series * r + 0.240222424F;
  series = series * r + 0.693147004F;  // NOLINT(modernize-use-std-numbers): fitted, not ln 2.
  series = series * r + 1;
  if constexpr (std::same_as<Floats, float>) {
    std::uint32_t const kept = 0U - static_cast<std::uint32_t>(x > -90);
    return from_bits<float>(to_bits(series * from_bits<float>(to_bits(shifted) << 23)) & kept);
  } else {
    auto const kept = x > -90;
    return kept ? series * Floats(decltype(kept)(shifted) << 23) : Floats{};
  }
}

CCNN_HD inline double exp2_of_negative(double x) { return std::exp2(x); }

/// x Φ(x), with the normal distribution's Φ.
struct Gelu {
  CCNN_HD double operator()(double x) const { return x * std::erfc(-x * 0.7071067811865476) / 2; }

  /// The series is log₂ Φ(−size), fitted for an error of 2e-7 in the result.
  template <class Floats>
  CCNN_HD CCNN_INLINE Floats operator()(Floats x) const {
    Floats const size = smaller(Floats{} + 7, larger(x, -x));
    Floats series = size * 2.38614357e-5F - 6.89339766e-4F;
    series = series * size + 7.82349892e-3F;
    series = series * size - 0.0530276559F;
    series = series * size - 0.459041536F;
    series = series * size - 1.15112185F;
    return larger(x, Floats{}) - size * exp2_of_negative(series * size - 1);
  }
};

}  // namespace ccnn::detail
