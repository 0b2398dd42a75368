// What every decoder gives, and how it refuses.
#pragma once

#include <cstdint>
#include <memory>
#include <stdexcept>

#include "ccnn/core/tensor.hpp"

namespace ccnn {

inline constexpr Index most_image_pixels = 250'000'000;

namespace detail {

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

/// Pixels as the file stores them.
struct Decoded {
  std::shared_ptr<void> memory;
  View<std::uint8_t, 3> pixels;  ///< (height, width, channels): grey or RGB, and perhaps alpha.
  Shape<2> whole;                ///< The file's own height and width.
  Index reduction = 1;           ///< A pixel stands for this many of the file's, each way.
  int orientation = 1;           ///< As EXIF numbers them.
  bool had_16_bits = false;

  /// The pixels are unwritten, so a header that lies touches no memory.
  [[nodiscard]] static Decoded with_room(Index height, Index width, Index channels) {
    require_within_limit(height, width);
    Allocation const room = allocate_on_host(height * width * channels);
    return {room,
            {reinterpret_cast<std::uint8_t*>(room.get()), {height, width, channels}},
            {height, width}};
  }
};

}  // namespace detail
}  // namespace ccnn
