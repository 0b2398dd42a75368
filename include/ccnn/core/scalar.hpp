// Scalar helpers for kernels. Their <algorithm> and <limits> namesakes are host-only under nvcc.
#pragma once

#include <cmath>
#include <concepts>
#include <cstring>
#include <limits>
#include <type_traits>

#include "ccnn/core/config.hpp"

namespace ccnn {

/// The types of number that layers, optimisers and solvers take.
template <class T>
concept Real = std::same_as<T, float> || std::same_as<T, double>;

namespace detail {

template <Real T>
inline constexpr T epsilon = std::numeric_limits<T>::epsilon();
template <Real T>
inline constexpr T smallest_normal = std::numeric_limits<T>::min();
template <Real T>
inline constexpr T largest_finite = std::numeric_limits<T>::max();
template <Real T>
inline constexpr T not_a_number = std::numeric_limits<T>::quiet_NaN();

template <class T>
CCNN_HD constexpr T smaller(T a, T b) {
  return b < a ? b : a;
}

template <class T>
CCNN_HD constexpr T larger(T a, T b) {
  return a < b ? b : a;
}

template <class T>
CCNN_HD constexpr T square(T x) {
  return x * x;
}

template <std::integral T>
CCNN_HD constexpr T divide_up(T count, std::type_identity_t<T> group) {
  return (count + group - 1) / group;
}

template <std::integral T>
CCNN_HD constexpr T round_up(T count, std::type_identity_t<T> multiple) {
  return divide_up(count, multiple) * multiple;
}

template <Real T>
CCNN_HD bool is_finite(T x) {
  return std::abs(x) <= largest_finite<T>;
}

template <Real T>
using BitsOf = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;

template <Real T>
CCNN_HD BitsOf<T> to_bits(T value) {
  BitsOf<T> bits = 0;
  std::memcpy(&bits, &value, sizeof bits);
  return bits;
}

template <Real T>
CCNN_HD T from_bits(BitsOf<T> bits) {
  T value = 0;
  std::memcpy(&value, &bits, sizeof bits);
  return value;
}

/// Whether `candidate` replaces `best` in a maximum. NaN wins, so that it reaches the loss.
template <Real T>
CCNN_HD bool beats(T candidate, T best) {
  return (candidate > best) | std::isnan(candidate);  // No branch, so that loops vectorise.
}

}  // namespace detail
}  // namespace ccnn
