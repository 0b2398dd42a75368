// How many of its 16 bits an image uses. Cameras store 10, 12 or 14 in them, and seldom say so.
#pragma once

#include <algorithm>
#include <bit>

#include "ccnn/core/view.hpp"

namespace ccnn::detail {

/// Which bits of a 16-bit file span black to white.
enum class SixteenBits : std::uint8_t { as_used, all };

/// The `stated` number, if there is one and the samples fit it. Otherwise it is the least of 8, 10,
/// 12, 14 and 16 that holds them, so that a frame is scaled as its neighbours are unless it is
/// darker than a quarter throughout. 65,535 marks a dead or missing pixel at any depth.
inline int bits_in_use(View<std::uint16_t const, 3> samples, int stated = 0) {
  if (stated >= 16) return 16;
  unsigned set = 0;
  unsigned always_set = 0xffff;
  unsigned unlike = 0;  // Between the two bytes of a sample.
  for (Index pixel = 0; pixel < samples.extent(0) * samples.extent(1); ++pixel) {
    for (Index c = 0; c < samples.extent(2); ++c) {
      unsigned const sample = samples.data()[pixel * samples.stride(1) + c];
      set |= sample == 0xffff ? 0 : sample;
      always_set &= sample;
      unlike |= (sample ^ (sample >> 8)) & 0xff;
    }
  }
  int const highest = 32 - std::countl_zero(set);
  if (stated >= 8) return highest <= stated ? stated : 16;
  if (set == always_set && 0 < set && set < 256) return 16;  // A black frame, with no picture.
  // However dark they are, these were already scaled: from bytes, or from 10 or 12 bits.
  bool const is_widened = set != 0 && unlike == 0;
  bool const is_shifted = set % 16 == 0 && highest - std::countr_zero(set) > 8;
  return is_widened || is_shifted ? 16 : std::max(8, highest + highest % 2);
}

/// Makes samples of so many bits span all 16.
inline void widen(View<std::uint16_t, 3> samples, int bits) {
  if (bits == 16) return;
  for (Index pixel = 0; pixel < samples.extent(0) * samples.extent(1); ++pixel) {
    for (Index c = 0; c < samples.extent(2); ++c) {
      std::uint16_t& sample = samples.data()[pixel * samples.stride(1) + c];
      unsigned const high = std::min<unsigned>(sample, (1U << bits) - 1) << (16 - bits);
      sample = static_cast<std::uint16_t>(high | high >> bits);
    }
  }
}

}  // namespace ccnn::detail
