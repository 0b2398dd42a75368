// The images that the stored models of tests/models were applied to.
#pragma once

#include "ccnn/core/tensor.hpp"

namespace ccnn::testing {

/// `variant` is 0 to 3.
inline View<std::uint8_t const, 3> sample_pixels(Index variant = 0) {
  static auto const images = [] {
    Tensor<std::uint8_t, 4> pixels({4, 27, 31, 3});
    for (Index i = 0; i < pixels.size(); ++i)
      pixels.data()[i] = static_cast<std::uint8_t>((i * i / 7 + 11 * i) % 251);
    return pixels;
  }();
  return images.view()[variant];
}

}  // namespace ccnn::testing
