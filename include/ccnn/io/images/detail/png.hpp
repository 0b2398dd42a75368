// PNG, through libpng.
#pragma once

#include <png.h>  // On Debian or Ubuntu: sudo apt install libpng-dev

#include <zlib.h>

#include "ccnn/io/images/detail/colours.hpp"
#include "ccnn/io/images/detail/decoded.hpp"
#include "ccnn/io/images/detail/orientation.hpp"
#include "ccnn/io/images/detail/png_chunks.hpp"
#include "ccnn/io/images/detail/to_srgb.hpp"

namespace ccnn::detail {

/// The chunk is a name, two zeros, and the profile as zlib packs it.
inline std::string unpacked_png_profile(std::string_view chunk) {
  constexpr Index most_bytes = 1 << 24;
  chunk.remove_prefix(std::min(std::min(chunk.find('\0'), chunk.size()) + 2, chunk.size()));
  Index const room = std::min(most_bytes, 1032 * std::ssize(chunk));  // zlib packs no tighter.
  Allocation const memory = detail::allocate_on_host(room);
  auto* const profile = reinterpret_cast<char*>(memory.get());
  auto size = static_cast<uLongf>(room);
  require<Undecodable>(
      uncompress(reinterpret_cast<Bytef*>(profile), &size,
                 reinterpret_cast<Bytef const*>(chunk.data()), chunk.size()) == Z_OK,
      damaged_profile);
  return {profile, size};
}

/// gAMA and cHRM are passed over, as Pillow does: many writers fill them in without knowing.
inline Colours png_colours(std::string_view file, SixteenBits sixteen_bits) {
  Colours colours;
  for_each_png_chunk(file, [&](std::string_view type, std::string_view content) {
    auto const byte = [&](std::size_t at) { return static_cast<int>(integer_at(content, at, 1)); };
    if (type == "IHDR" && (byte(9) & 2) == 0) colours.model = ColourModel::grey;
    if (type == "iCCP") colours.profile = unpacked_png_profile(content);
    if (type == "cICP") colours.codes = {byte(0), byte(1)};
    if (type == "sBIT") colours.bits = byte(0);
  });
  if (sixteen_bits == SixteenBits::all) colours.bits = 16;
  return colours;
}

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
