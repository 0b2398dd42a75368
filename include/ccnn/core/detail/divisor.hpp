// Division by a number that is known before a kernel starts. A GPU has no instruction for it.
#pragma once

#include <bit>

#include "ccnn/core/config.hpp"

namespace ccnn::detail {

/// Multiplies by ⌈2^shift / value⌉ and shifts, which is exact for dividends under 2³¹.
class Divisor {
 public:
  template <class Integer>
  struct Parts {
    Integer quotient;
    Integer remainder;
  };

  Divisor() = default;

  /// The value must be positive.
  explicit Divisor(Index value) : value_(value) {
    auto const wide = static_cast<std::uint64_t>(value < INT32_MAX ? value : Index{1} << 31);
    shift_ = 31 + static_cast<int>(std::bit_width(wide - 1));
    multiplier_ = static_cast<std::uint32_t>(((std::uint64_t{1} << shift_) + wide - 1) / wide);
  }

  [[nodiscard]] CCNN_HD Index value() const { return value_; }

  /// The dividend must not be negative.
  [[nodiscard]] CCNN_HD CCNN_INLINE Parts<int> split(int dividend) const {
    auto const quotient = static_cast<int>(
        std::uint64_t{static_cast<std::uint32_t>(dividend)} * multiplier_ >> shift_);
    return {quotient, dividend - quotient * static_cast<int>(value_)};
  }

  [[nodiscard]] CCNN_HD CCNN_INLINE Parts<Index> split(Index dividend) const {
    if (dividend >= INT32_MAX) return {dividend / value_, dividend % value_};
    auto const parts = split(static_cast<int>(dividend));
    return {parts.quotient, parts.remainder};
  }

 private:
  Index value_ = 1;
  std::uint32_t multiplier_ = 1U << 31;
  int shift_ = 31;
};

}  // namespace ccnn::detail
