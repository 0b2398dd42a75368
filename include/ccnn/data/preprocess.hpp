// From decoded pixels to a model's input: the centre square, resized, in grey or colour.
#pragma once

#include <algorithm>
#include <array>

#include "ccnn/core/tensor.hpp"

namespace ccnn {

struct ImageFormat {
  Index size = 32;     ///< The side in pixels, at most 4,096.
  double crop = 1;     ///< The centre square's fraction of the shorter side.
  Index channels = 1;  ///< 1 or 3.
  /// Take 65,535 as white in every 16-bit file, and do not ask how many bits it uses. Loading a
  /// model that was trained in that way sets this.
  bool all_16_bits = false;

  [[nodiscard]] Shape<3> shape() const {
    detail::require(
        0 < size && size <= 4096 && 0 < crop && crop <= 1 && (channels == 1 || channels == 3),
        "ImageFormat: the size (", size, ") must be 1 to 4096, the crop (", crop,
        ") over 0 and at most 1, and the channels (", channels, ") 1 or 3");
    return {size, size, channels};
  }
};

namespace detail {

/// Resizes the middle `window` (height, width) of a picture into `target`, which has 1 or 3
/// channels. The picture is `extents` of the image's pixels; in a reduced one, those are not whole.
CCNN_API void resize_window(View<std::uint8_t const, 3> image, std::array<double, 2> extents,
                            std::array<double, 2> window, View<std::uint8_t, 3> target);

/// The same for the square that the format keeps.
inline void resize_centre(View<std::uint8_t const, 3> image, std::array<double, 2> extents,
                          ImageFormat const& format, View<std::uint8_t, 3> target) {
  double const side = format.crop * std::min(extents[0], extents[1]);
  resize_window(image, extents, {side, side}, target);
}

/// Whether the last of two or four channels is 0 throughout, as in a frame buffer's RGBX.
inline bool has_padding(View<std::uint8_t const, 3> image) {
  if (image.extent(2) % 2 == 1) return false;
  for (Index y = 0; y < image.extent(0); ++y) {
    for (Index x = 0; x < image.extent(1); ++x) {
      if (image(y, x, image.extent(2) - 1) != 0) return false;
    }
  }
  return true;
}

}  // namespace detail

/// `image` is (height, width, channels): grey or RGB, with or without an alpha channel. With one it
/// is laid over white, or over black or grey if its shapes are white themselves. Alpha that is 0
/// throughout is padding. `target` has the format's shape.
inline void preprocess(View<std::uint8_t const, 3> image, ImageFormat const& format,
                       View<std::uint8_t, 3> target) {
  detail::require<ShapeError>(
      !image.empty() && image.extent(2) <= 4 && target.shape() == format.shape(),
      "preprocess: cannot turn an image of shape ", image.shape(), " into one of shape ",
      target.shape(), " in the format ", format.shape());
  if (detail::has_padding(image)) image = image.slice(2, 0, image.extent(2) - 1);
  detail::resize_centre(
      image, {static_cast<double>(image.extent(0)), static_cast<double>(image.extent(1))}, format,
      target);
}

}  // namespace ccnn

#ifndef CCNN_COMPILED
#include "ccnn/data/detail/resize-inl.hpp"
#endif
