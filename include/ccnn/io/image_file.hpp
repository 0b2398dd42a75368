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

namespace detail {

/// Preprocesses what decode(options) gives.
inline void decode_into(ImageFormat const& format, View<std::uint8_t, 3> target,
                        auto const& decode) {
  require_shape("read_image", "the target", target.shape(), format.shape(), "the format",
                format.shape());
  // With this much to spare, it is still the resizing that decides how sharp the result is.
  constexpr double spare = 2;
  Decoded const image =
      decode(DecodeOptions{spare * static_cast<double>(format.size) / format.crop,
                           format.all_16_bits ? SixteenBits::all : SixteenBits::as_used});
  // It is quicker to turn the small image than the large one.
  resize_centre(image.pixels, image.extents(), format, as_stored(target, image.orientation));
}

}  // namespace detail

/// Decodes a file and preprocesses it into `target`, which has the format's shape. A JPEG with many
/// more pixels than that needs is decoded at a reduced scale. Given the image_id() that the file
/// had earlier, it throws a FileError if the bytes that it reads are others.
inline void read_image(std::filesystem::path const& path, ImageFormat const& format,
                       View<std::uint8_t, 3> target, std::optional<ImageId> id = {}) {
  detail::decode_into(format, target,
                      [&](auto const& options) { return detail::decode_file(path, options, id); });
}

/// The same for a file's bytes in memory.
inline void decode_image(std::string_view bytes, ImageFormat const& format,
                         View<std::uint8_t, 3> target) {
  detail::require<FileError>(bytes.size() <= INT_MAX, "the image's bytes pass the limit of 2 GiB");
  detail::decode_into(format, target, [&](auto const& options) {
    return detail::decode_bytes(bytes, "the image's bytes", 0, options);
  });
}

}  // namespace ccnn
