// Image files: JPEG, PNG, HEIC, AVIF, WebP, TIFF, BMP, GIF, TGA and PNM. docs/data.md has the
// rules.
#pragma once

#include "ccnn/io/images/detail/decode.hpp"

namespace ccnn {

/// A file, decoded at its full size.
class Image {
 public:
  explicit Image(std::filesystem::path const& path) : decoded_(detail::decode_file(path)) {}

  /// (height, width, channels), upright: grey or sRGB, with or without alpha.
  [[nodiscard]] View<std::uint8_t const, 3> pixels() const {
    return detail::upright(decoded_.pixels, decoded_.orientation);
  }

 private:
  detail::Decoded decoded_;
};

/// Decodes a file and preprocesses it into `target`, which has the format's shape. A JPEG with many
/// more pixels than that needs is decoded at a reduced scale. Given the image_id() that the file
/// had earlier, it throws a FileError if the bytes that it reads are others.
inline void read_image(std::filesystem::path const& path, ImageFormat const& format,
                       View<std::uint8_t, 3> target, std::optional<ImageId> id = {}) {
  detail::require_shape("read_image", "the target", target.shape(), format.shape(), "the format",
                        format.shape());
  // With this much to spare, it is still the resizing that decides how sharp the result is.
  constexpr double spare = 2;
  auto const bits = format.all_16_bits ? detail::SixteenBits::all : detail::SixteenBits::as_used;
  auto const image =
      detail::decode_file(path, {spare * static_cast<double>(format.size) / format.crop, bits}, id);
  // It is quicker to turn the small image than the large one.
  detail::resize_centre(image.pixels, image.extents(), format,
                        detail::as_stored(target, image.orientation));
}

}  // namespace ccnn
