// BMP, GIF and TGA, through stb_image; and JPEG and PNG in a program that lacks their libraries.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <string>
#include <string_view>
#include <utility>

#include "ccnn/io/detail/decoders/decoded.hpp"
#include "ccnn/io/detail/decoders/orientation.hpp"
#include "ccnn/io/detail/decoders/stb_image.hpp"
#include "ccnn/io/preprocess.hpp"

namespace ccnn::detail {

/// Feeds the decoder. Past the end of a file it would make up pixels, so that is noted.
struct StbInput {
  std::string_view rest;
  bool ran_out = false;

  static StbInput& from(void* user) { return *static_cast<StbInput*>(user); }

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

/// `filler` is the byte that stb_image finds in the memory that it allocates.
inline Decoded decode_with_stb(std::string_view file, int filler = 0) {
  stb::stbi_io_callbacks const callbacks{StbInput::read, StbInput::skip, StbInput::at_end};
  int width = 0;
  int height = 0;
  int channels = 0;
  StbInput input{file};
  if (stb::stbi_info_from_callbacks(&callbacks, &input, &width, &height, &channels) != 0)
    require_within_limit(std::abs(Index{height}), width);
  input = {file};
  stb_filler = filler;
  auto* const pixels =
      stb::stbi_load_from_callbacks(&callbacks, &input, &width, &height, &channels, 0);
  Decoded image{{pixels, std::free}, {pixels, {height, width, channels}}, {height, width}};
  if (pixels == nullptr) {
    char const* const why = stb::stbi_failure_reason();
    throw Undecodable(why != nullptr && *why != 0 ? why : "the file is damaged or cut short");
  }
  require<Undecodable>(!input.ran_out, cut_short);
  require_within_limit(height, width);
  return image;
}

/// For a file that is known to be whole.
inline Decoded decode_whole_jpeg_with_stb(std::string_view file) {
  bool has_tables = false;
  for_each_jpeg_segment(file, [&](JpegSegment const& segment) {
    has_tables = segment.marker == JpegSegment::huffman_tables;
    return !has_tables;
  });
  require<Undecodable>(has_tables, "it has no Huffman tables; such a JPEG needs libjpeg-turbo");
  auto image = decode_with_stb(file);
  image.orientation = jpeg_orientation(file);
  return image;
}

/// Where a scan ends early, stb_image goes on with zeros or leaves memory unwritten, and says
/// nothing. So it decodes twice, with other bytes in both places, which a whole file never shows.
inline Decoded decode_jpeg_with_stb(std::string_view file) {
  std::string padded;
  std::size_t copied = 0;
  std::size_t previous = 0;
  for_each_jpeg_segment(file, [&](JpegSegment const& segment) {
    if (std::exchange(previous, segment.marker) == JpegSegment::start_of_scan) {
      padded.append(file, copied, segment.start - copied).append(8, '\xa5');
      copied = segment.start;
    }
    return true;
  });
  auto image = decode_whole_jpeg_with_stb(file);
  auto const again = decode_with_stb(padded.append(file, copied), 0xff);
  require<Undecodable>(
      image.pixels.shape() == again.pixels.shape() &&
          std::equal(again.pixels.data(), again.pixels.data() + again.pixels.size(),
                     image.pixels.data()),
      "some of its pixels are missing");
  return image;
}

inline Decoded decode_png_with_stb(std::string_view file) {
  constexpr std::size_t depth_field = 24;
  auto image = decode_with_stb(file);
  image.orientation = png_orientation(file);
  image.had_16_bits = integer_at(file, depth_field, 1) == 16;
  return image;
}

/// Without bit masks, the fourth byte of a pixel is padding, which stb_image takes for alpha.
inline Decoded decode_bmp(std::string_view file) {
  constexpr std::size_t compression_field = 30;
  auto image = decode_with_stb(file);
  if (integer_at(file, compression_field, 4) == 0) image.pixels = image.pixels.slice(2, 0, 3);
  return image;
}

/// stb_image ignores the flag for rows that run from right to left. Many writers leave alpha 0.
inline Decoded decode_tga(std::string_view file) {
  constexpr std::size_t descriptor_field = 17;
  auto image = decode_with_stb(file);
  if ((integer_at(file, descriptor_field, 1) & 0x10) != 0) image.orientation = 2;
  if (has_padding(image.pixels))
    image.pixels = image.pixels.slice(2, 0, image.pixels.extent(2) - 1);
  return image;
}

}  // namespace ccnn::detail
