// Image files: JPEG, PNG, HEIC, AVIF, WebP, TIFF, BMP, GIF, TGA and PNM. docs/data.md has the
// rules.
#pragma once

#include <algorithm>
#include <climits>
#include <optional>

#include "ccnn/data/preprocess.hpp"
#include "ccnn/io/images/detail/decode-inl.hpp"
#include "ccnn/io/images/image_id.hpp"

namespace ccnn {

/// A file that cannot be read as an image.
class ImageError : public FileError {
 public:
  using FileError::FileError;
};

namespace detail {

inline std::string read_image_bytes(std::filesystem::path const& path) try {
  return read_file(path, INT_MAX);
} catch (FileError const& error) {
  throw ImageError(error.what());
}

/// `bytes` are those of the file at `path`, which has `banner` banner_rows().
inline Decoded decode_bytes(std::string_view bytes, std::filesystem::path const& path, Index banner,
                            JpegOptions const& jpeg) try {
  Decoded image = decode(bytes, path, jpeg);
  if (has_padding(image.pixels)) {  // Nothing of it shows, whereas preprocess() would show it all.
    std::fill_n(image.pixels.data(), image.pixels.size(), 255);
  }
  if (banner > 0) {
    image.whole[0] -= banner;
    require<Undecodable>(image.whole[0] >= image.reduction, "it is all banner");
    image.pixels = image.pixels.slice(0, 0, image.whole[0] / image.reduction);
  }
  return image;
} catch (Undecodable const& why) {
  fail<ImageError>(path.string(), ": cannot be decoded (", why.what(),
                   "); replace it with a whole JPEG or PNG, or remove it");
} catch (FileError const& error) {
  throw ImageError(error.what());
}

/// The file is read once, so the bytes that are checked against `id` are those that are decoded.
inline Decoded decode_file(std::filesystem::path const& path, JpegOptions const& jpeg = {},
                           std::optional<ImageId> id = {}) {
  std::string const bytes = read_image_bytes(path);
  Index const banner = banner_rows(path);
  require_of_file(!id || id_of_bytes(bytes, banner) == id, path, changed_in_use);
  return decode_bytes(bytes, path, banner, jpeg);
}

}  // namespace detail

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
  auto const image = detail::decode_file(
      path, {spare * static_cast<double>(format.size) / format.crop, format.stb_jpeg, bits}, id);
  auto const extent = [&](int axis) {
    return static_cast<double>(image.whole[axis]) / static_cast<double>(image.reduction);
  };
  // It is quicker to turn the small image than the large one.
  detail::resize_centre(image.pixels, extent(0), extent(1), format,
                        detail::as_stored(target, image.orientation));
}

}  // namespace ccnn
