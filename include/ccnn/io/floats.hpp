// What the array formats share: their floating-point types, and shapes of any rank.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

#include "ccnn/core/scalar.hpp"
#include "ccnn/core/tensor.hpp"

namespace ccnn::detail {

inline float from_half(std::uint16_t bits) {
  int const exponent = bits >> 10 & 31;
  auto const fraction = static_cast<float>(bits & 1023);
  float magnitude =
      exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
  if (exponent == 31) magnitude = fraction == 0 ? HUGE_VALF : not_a_number<float>;
  return bits >> 15 != 0 ? -magnitude : magnitude;
}

/// A number of 2, 4 or 8 bytes. With `brain`, 2 bytes are the upper half of a float.
inline double decode_float(char const* item, Index bytes, bool brain = false) {
  auto const as = [&](auto value) {
    std::memcpy(&value, item, sizeof value);
    return value;
  };
  if (bytes > 2) return bytes == 8 ? as(0.0) : as(0.0F);
  std::uint16_t const bits = as(std::uint16_t{});
  return brain ? std::bit_cast<float>(std::uint32_t{bits} << 16) : from_half(bits);
}

inline std::string shape_text(std::vector<Index> const& shape) {
  std::string extents;
  for (Index const extent : shape)
    extents += (extents.empty() ? "" : ", ") + std::to_string(extent);
  return '(' + extents + ')';
}

}  // namespace ccnn::detail
