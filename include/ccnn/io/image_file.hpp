// Image files, through stb_image: JPEG, PNG, BMP, GIF, TGA and PNM.
#pragma once

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <memory>
#include <string_view>

#include "ccnn/io/detail/file.hpp"
#include "ccnn/io/detail/orientation.hpp"
#include "ccnn/io/detail/stb_image.hpp"
#include "ccnn/io/preprocess.hpp"

namespace ccnn {

inline constexpr Index most_image_pixels = 250'000'000;

namespace detail {

/// Feeds the decoder. Past the end of a file it would make up pixels, so that is noted.
struct ImageBytes {
  std::string_view rest;
  bool ran_out = false;

  static ImageBytes& from(void* user) { return *static_cast<ImageBytes*>(user); }

  static int read(void* user, char* target, int wanted) {
    auto const count =
        static_cast<int>(from(user).rest.copy(target, static_cast<std::size_t>(wanted)));
    // The decoder fills a buffer of 128 bytes ahead of need; any other request is for exactly that
    // much.
    from(user).ran_out |= wanted == 128 ? count == 0 : count < wanted;
    skip(user, count);
    return count;
  }

  static void skip(void* user, int count) {
    from(user).rest.remove_prefix(
        std::min(static_cast<std::size_t>(count), from(user).rest.size()));
  }

  static int at_end(void* user) { return from(user).rest.empty() ? 1 : 0; }
};

}  // namespace detail

/// A decoded file.
class Image {
 public:
  explicit Image(std::filesystem::path const& path);

  /// (height, width, channels), upright: grey or RGB, with or without alpha.
  [[nodiscard]] View<std::uint8_t const, 3> pixels() const { return pixels_; }

 private:
  std::unique_ptr<void, void (*)(void*)> memory_{nullptr, std::free};
  View<std::uint8_t const, 3> pixels_;
};

inline Image::Image(std::filesystem::path const& path) {
  namespace stb = detail::stb;
  std::string const file = detail::read_file(path, INT_MAX);
  stb::stbi_io_callbacks const callbacks{detail::ImageBytes::read, detail::ImageBytes::skip,
                                         detail::ImageBytes::at_end};
  int width = 0;
  int height = 0;
  int channels = 0;
  detail::ImageBytes bytes{file};
  stb::stbi_info_from_callbacks(&callbacks, &bytes, &width, &height, &channels);
  detail::require_of_file(std::abs(Index{width} * height) <= most_image_pixels, path,
                          "the image is ", width, " by ", height, ", past the limit of ",
                          most_image_pixels, " pixels");

  bytes = {file};
  auto* const pixels =
      stb::stbi_load_from_callbacks(&callbacks, &bytes, &width, &height, &channels, 0);
  memory_.reset(pixels);
  detail::require_of_file(pixels != nullptr && !bytes.ran_out && width > 0 && height > 0, path,
                          "cannot be decoded (",
                          pixels == nullptr ? stb::stbi_failure_reason() : "the file is cut short",
                          "); replace it with a whole JPEG or PNG, or remove it");
  pixels_ = detail::upright({pixels, {height, width, channels}}, detail::jpeg_orientation(file));
}

/// Decodes a file and preprocesses it into `target`, which has the format's shape.
inline void read_image(std::filesystem::path const& path, ImageFormat const& format,
                       View<std::uint8_t, 3> target) {
  preprocess(Image(path).pixels(), format, target);
}

}  // namespace ccnn
