// PNG, through libpng.
#pragma once

#include <png.h>

#include <bit>
#include <new>
#include <string_view>
#include <utility>

#include "ccnn/io/images/detail/orientation.hpp"
#include "ccnn/io/images/detail/png_colours.hpp"
#include "ccnn/io/images/detail/to_srgb.hpp"

namespace ccnn::detail {

class PngDecoder {
 public:
  explicit PngDecoder(std::string_view file)
      : file_(file),
        rest_(file),
        png_(png_create_read_struct(PNG_LIBPNG_VER_STRING, nullptr, refuse, ignore)),
        info_(png_create_info_struct(png_)) {}
  PngDecoder(PngDecoder const&) = delete;
  PngDecoder& operator=(PngDecoder const&) = delete;
  ~PngDecoder() { png_destroy_read_struct(&png_, &info_, nullptr); }

  [[nodiscard]] Decoded decode(SixteenBits sixteen_bits) {
    if (info_ == nullptr) throw std::bad_alloc();
    png_set_read_fn(png_, &rest_, read);
    png_set_user_limits(png_, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    // We read the metadata ourselves. libpng drops a profile that it has any doubt of.
    png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
    png_read_info(png_, info_);
    png_set_expand(png_);  // Palettes, fewer than 8 bits, and a transparent colour.
    if (png_get_bit_depth(png_, info_) < 16) return read_pixels<std::uint8_t>(sixteen_bits);
    if (std::endian::native == std::endian::little) png_set_swap(png_);
    return read_pixels<std::uint16_t>(sixteen_bits);
  }

 private:
  template <class Sample>
  [[nodiscard]] Decoded read_pixels(SixteenBits sixteen_bits) {
    Index const height = png_get_image_height(png_, info_);
    Index const width = png_get_image_width(png_, info_);
    require_within_limit(height, width);
    int const passes = png_set_interlace_handling(png_);
    png_read_update_info(png_, info_);

    auto image = Raster<Sample>::with_room(height, width, png_get_channels(png_, info_));
    for (Index row = 0; row < passes * height; ++row)
      png_read_row(png_, reinterpret_cast<png_bytep>(&image.pixels(row % height, 0, 0)), nullptr);
    png_read_end(png_, nullptr);
    image.orientation = png_orientation(file_);
    return to_srgb(std::move(image), png_colours(file_, sixteen_bits));
  }

  [[noreturn]] static void refuse(png_structp /*png*/, char const* why) { throw Undecodable(why); }
  /// Warnings are about metadata. Missing pixels are errors.
  static void ignore(png_structp /*png*/, char const* /*warning*/) {}

  static void read(png_structp png, png_bytep target, std::size_t count) {
    auto& rest = *static_cast<std::string_view*>(png_get_io_ptr(png));
    require<Undecodable>(count <= rest.size(), cut_short);
    rest.remove_prefix(rest.copy(reinterpret_cast<char*>(target), count));
  }

  std::string_view file_;
  std::string_view rest_;
  png_structp png_;
  png_infop info_;
};

}  // namespace ccnn::detail
