// From an image file to its pixels, and back.
#pragma once

#include <climits>
#include <limits>
#include <optional>

#include "ccnn/data/preprocess.hpp"
#include "ccnn/io/images/detail/bit_depth.hpp"
#include "ccnn/io/images/detail/decoded.hpp"
#include "ccnn/io/images/detail/orientation.hpp"
#include "ccnn/io/images/image_id.hpp"

namespace ccnn::detail {

/// A file that cannot be read as an image.
class ImageError : public FileError {
 public:
  using FileError::FileError;
};

struct DecodeOptions {
  /// A JPEG may be reduced, as long as its shorter side keeps this many pixels.
  double least_side = std::numeric_limits<double>::infinity();
  SixteenBits sixteen_bits = SixteenBits::as_used;
};

/// Whatever may change a file's pixels.
CCNN_API std::string decoder_versions();

inline std::string read_image_bytes(std::filesystem::path const& path) try {
  return read_file(path, INT_MAX);
} catch (FileError const& error) {
  throw ImageError(error.what());
}

/// `bytes` are those of the file at `path`, which has `banner` banner_rows().
CCNN_API Decoded decode_bytes(std::string_view bytes, std::filesystem::path const& path,
                              Index banner, DecodeOptions const& options);

/// The file is read once, so the bytes that are checked against `id` are those that are decoded.
inline Decoded decode_file(std::filesystem::path const& path, DecodeOptions const& options = {},
                           std::optional<ImageId> id = {}) {
  std::string const bytes = read_image_bytes(path);
  Index const banner = banner_rows(path);
  require_of_file(!id || id_of_bytes(bytes, banner) == id, path, changed_in_use);
  return decode_bytes(bytes, path, banner, options);
}

/// The pixels are dense (height, width, 1 or 3).
CCNN_API std::string encode_png(View<std::uint8_t const, 3> pixels);
CCNN_API std::string encode_jpeg(View<std::uint8_t const, 3> pixels);

}  // namespace ccnn::detail

#ifndef CCNN_COMPILED
#include "ccnn/io/images/detail/decode-inl.hpp"
#endif
