// What every decoder gives, and how it refuses.
#pragma once

#include <array>

#include "ccnn/core/tensor.hpp"

namespace ccnn::detail {

inline constexpr Index most_image_pixels = 250'000'000;

/// Why some bytes are no image. The C libraries' error handlers throw it too: their frames have
/// unwind tables on every 64-bit platform, and what they allocate belongs to a handle that we free.
class Undecodable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

inline constexpr char const* cut_short = "the file is cut short";

inline void require_within_limit(Index height, Index width) {
  require<Undecodable>(height > 0 && width > 0, "the image has no pixels");
  require<Undecodable>(height <= most_image_pixels / width, "the image is ", width, " by ", height,
                       ", past the limit of ", most_image_pixels, " pixels");
}

/// Pixels in the order that the file stores them.
template <class Sample>
struct Raster {
  std::shared_ptr<void> memory;
  View<Sample, 3> pixels;  ///< (height, width, channels), dense. Any alpha is the last channel.
  Shape<2> whole;          ///< The file's own height and width.
  Index reduction = 1;     ///< A pixel stands for this many of the file's, each way.
  int orientation = 1;     ///< As EXIF numbers them.

  /// The pixels are unwritten, so a header that lies touches no memory.
  [[nodiscard]] static Raster with_room(Index height, Index width, Index channels) {
    require_within_limit(height, width);
    Allocation const room =
        detail::allocate_on_host(height * width * channels * Index{sizeof(Sample)});
    return {
        room, {reinterpret_cast<Sample*>(room.get()), {height, width, channels}}, {height, width}};
  }

  [[nodiscard]] static Raster copy_of(View<Sample const, 3> source) {
    Raster image = with_room(source.extent(0), source.extent(1), source.extent(2));
    Sample* target = image.pixels.data();
    for (Index y = 0; y < source.extent(0); ++y) {
      for (Index x = 0; x < source.extent(1); ++x) {
        for (Index c = 0; c < source.extent(2); ++c) *target++ = source(y, x, c);
      }
    }
    return image;
  }

  /// The picture's height and width, in these pixels.
  [[nodiscard]] std::array<double, 2> extents() const {
    auto const scale = static_cast<double>(reduction);
    return {static_cast<double>(whole[0]) / scale, static_cast<double>(whole[1]) / scale};
  }

  void drop_last_channel() {
    Raster const fewer = copy_of(pixels.slice(2, 0, pixels.extent(2) - 1));
    memory = fewer.memory;
    pixels = fewer.pixels;
  }
};

/// Grey or sRGB, and perhaps alpha.
using Decoded = Raster<std::uint8_t>;

}  // namespace ccnn::detail
