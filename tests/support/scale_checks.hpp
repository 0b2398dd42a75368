// The property that a result is right at any scale at which it fits its type. Scales are powers of
// two, so a scaled input is exact, and so is the result that homogeneity predicts from scale 1.
#pragma once

#include <limits>
#include <vector>

#include "support/helpers.hpp"

namespace ccnn::testing {

/// The exponent of T's range, less room for sums: 2 to this is 1e35 in float, and 4e304 in double.
template <class T>
inline constexpr int reach = std::numeric_limits<T>::max_exponent - 12;

/// From one end of T's range to the other, and on both sides of where a square leaves it.
template <class T>
inline constexpr int exponents[] = {-reach<T>, -reach<T> * 2 / 3, -reach<T> / 2,    -30,     0,
                                    19,        reach<T> / 2,      reach<T> * 2 / 3, reach<T>};

template <class T>
bool fits(int exponent) {
  return std::abs(exponent) <= reach<T>;
}

/// source · 2^exponent, as T.
template <class T, class Source>
auto shifted(Source const& source, int exponent) {
  auto values = converted<double>(source);
  for (Index i = 0; i < values.size(); ++i)
    values.data()[i] = std::ldexp(values.data()[i], exponent);
  return converted<T>(values);
}

/// Seeded multiples of 1/64, which stay exact in float under an offset of 2^16.
template <int Rank>
Tensor<double, Rank> coarse_normal(Shape<Rank> shape, std::uint64_t seed) {
  auto values = normal<double>(shape, seed);
  for (Index i = 0; i < values.size(); ++i)
    values.data()[i] = std::round(64 * values.data()[i]) / 64;
  return values;
}

/// An offset under which T still holds such values exactly.
template <class T>
inline constexpr double large_offset = std::same_as<T, float> ? 0x1p16 : 0x1p44;

}  // namespace ccnn::testing
