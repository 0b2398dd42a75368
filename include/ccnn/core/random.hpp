// Counter-based random numbers. A draw is a hash of a key and a counter, so it does not depend on
// the backend, the threads, or what was drawn before it.
#pragma once

#include <cmath>
#include <span>
#include <string_view>
#include <utility>

#include "ccnn/core/config.hpp"

namespace ccnn {

/// A stream of draws. It has no state: the same counter always gives the same draw.
class Random {
 public:
  CCNN_HD constexpr explicit Random(std::uint64_t seed = 0) : key_(mix(seed)) {}

  /// An independent stream for a step, a sample or any other number.
  [[nodiscard]] CCNN_HD constexpr Random fork(Index number) const { return Random(bits(number)); }

  /// An independent stream for a layer's or a parameter's name.
  [[nodiscard]] constexpr Random fork(std::string_view name) const {
    Random stream = fork(-1);
    for (char const letter : name) stream = stream.fork(static_cast<unsigned char>(letter));
    return stream;
  }

  /// 64 uniform bits.
  [[nodiscard]] CCNN_HD constexpr std::uint64_t bits(Index counter) const {
    constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    return mix(key_ + (static_cast<std::uint64_t>(counter) + 1) * golden_ratio);
  }

  /// Draws for masks: a 32-bit hash, which vectorises where the 64-bit one does not.
  [[nodiscard]] CCNN_HD constexpr std::uint32_t bits32(std::uint32_t counter) const {
    std::uint32_t x = counter * 0x9e3779b9U + static_cast<std::uint32_t>(key_);
    x = (x ^ (x >> 16)) * 0x85ebca6bU + static_cast<std::uint32_t>(key_ >> 32);
    x = (x ^ (x >> 13)) * 0xc2b2ae35U;
    return x ^ (x >> 16);
  }

  /// Uniform in [0, 1), on a grid of 2⁻²⁴ so that float and double draw the same values.
  [[nodiscard]] CCNN_HD constexpr float uniform(Index counter) const {
    return static_cast<float>(static_cast<std::int32_t>(bits(counter) >> 40)) * 0x1p-24F;
  }

  /// Standard normal, by the Box–Muller transform.
  [[nodiscard]] CCNN_HD double normal(Index counter) const {
    constexpr double two_pi = 6.283185307179586;
    double const radius = std::sqrt(-2 * std::log(1.0 - uniform(2 * counter)));
    return radius * std::cos(two_pi * uniform(2 * counter + 1));
  }

  /// Uniform in 0 … bound − 1.
  [[nodiscard]] CCNN_HD constexpr Index below(Index bound, Index counter) const {
    return static_cast<Index>(bits(counter) % static_cast<std::uint64_t>(bound));
  }

  /// Fisher–Yates. Unlike std::shuffle, it gives the same order with every standard library.
  template <class T>
  void shuffle(std::span<T> items) const {
    for (Index last = std::ssize(items) - 1; last > 0; --last) {
      std::swap(items.data()[last], items.data()[below(last + 1, last)]);
    }
  }

 private:
  /// The finaliser of SplitMix64.
  CCNN_HD static constexpr std::uint64_t mix(std::uint64_t x) {
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
    x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
    return x ^ (x >> 31);
  }

  std::uint64_t key_;
};

}  // namespace ccnn
