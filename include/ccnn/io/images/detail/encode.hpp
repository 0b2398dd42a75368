// Pixels as the bytes of an image file.
#pragma once

#include <cstdint>
#include <string>

#include "ccnn/core/view.hpp"
#include "ccnn/io/detail/stb_image_write.hpp"

namespace ccnn {
namespace detail {

/// `last` is the encoder's last argument.
inline std::string encoded(View<std::uint8_t const, 3> pixels, auto encoder, int last) {
  require<ShapeError>(!pixels.empty() && pixels.extent(2) <= 4 && pixels.size() < 1 << 30 &&
                          pixels.extent(0) < 1 << 16 && pixels.extent(1) < 1 << 16,
                      "cannot encode pixels of shape ", pixels.shape(), " as an image");
  std::string bytes;
  auto const append = [](void* target, void* more, int count) {
    static_cast<std::string*>(target)->append(static_cast<char const*>(more),
                                              static_cast<std::size_t>(count));
  };
  auto const extent = [&](int axis) { return static_cast<int>(pixels.extent(axis)); };
  require(encoder(append, &bytes, extent(1), extent(0), extent(2), pixels.flat().data(), last) != 0,
          "out of memory for encoding an image");
  return bytes;
}

}  // namespace detail

/// The pixels are dense (height, width, channels): grey or RGB, with or without alpha.
[[nodiscard]] inline std::string encode_png(View<std::uint8_t const, 3> pixels) {
  return detail::encoded(pixels, detail::stb_write::stbi_write_png_to_func, 0);
}

/// The same with a loss, and without alpha.
[[nodiscard]] inline std::string encode_jpeg(View<std::uint8_t const, 3> pixels) {
  constexpr int quality = 90;
  return detail::encoded(pixels, detail::stb_write::stbi_write_jpg_to_func, quality);
}

}  // namespace ccnn
