// GIF and TGA, through stb_image; and JPEG and PNG in a program that lacks their libraries.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <string>
#include <string_view>
#include <utility>

#include "ccnn/data/preprocess.hpp"
#include "ccnn/io/images/detail/orientation.hpp"
#include "ccnn/io/images/detail/png_colours.hpp"
#include "ccnn/io/images/detail/stb_image.hpp"
#include "ccnn/io/images/detail/to_srgb.hpp"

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
template <class Sample = std::uint8_t>
Raster<Sample> decode_with_stb(std::string_view file, int filler = 0) {
  stb::stbi_io_callbacks const callbacks{StbInput::read, StbInput::skip, StbInput::at_end};
  int width = 0;
  int height = 0;
  int channels = 0;
  StbInput input{file};
  if (stb::stbi_info_from_callbacks(&callbacks, &input, &width, &height, &channels) != 0)
    require_within_limit(std::abs(Index{height}), width);
  input = {file};
  stb_filler = filler;
  Sample* pixels = nullptr;
  if constexpr (sizeof(Sample) == 1) {
    pixels = stb::stbi_load_from_callbacks(&callbacks, &input, &width, &height, &channels, 0);
  } else {
    pixels = stb::stbi_load_16_from_callbacks(&callbacks, &input, &width, &height, &channels, 0);
  }
  Raster<Sample> image{{pixels, std::free}, {pixels, {height, width, channels}}, {height, width}};
  if (pixels == nullptr) {
    char const* const why = stb::stbi_failure_reason();
    throw Undecodable(why != nullptr && *why != 0 ? why : "the file is damaged or cut short");
  }
  require<Undecodable>(!input.ran_out, cut_short);
  require_within_limit(height, width);
  return image;
}

inline Decoded jpeg_pixels_from_stb(std::string_view file) {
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

inline Decoded with_jpeg_profile(Decoded image, std::string_view file) {
  Colours const colours{.model = colour_model_of(image.pixels.extent(2)),
                        .profile = jpeg_profile(file)};
  require<Undecodable>(!IccProfile(colours.profile).is_for(ColourModel::cmyk),
                       "a JPEG with a CMYK profile needs libjpeg-turbo");
  return to_srgb(std::move(image), colours);
}

/// For a file that is known to be whole.
inline Decoded decode_whole_jpeg_with_stb(std::string_view file) {
  return with_jpeg_profile(jpeg_pixels_from_stb(file), file);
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
  auto image = jpeg_pixels_from_stb(file);
  auto const again = decode_with_stb(padded.append(file, copied), 0xff);
  require<Undecodable>(
      image.pixels.shape() == again.pixels.shape() &&
          std::equal(again.pixels.data(), again.pixels.data() + again.pixels.size(),
                     image.pixels.data()),
      "some of its pixels are missing");
  return with_jpeg_profile(std::move(image), file);
}

inline Decoded decode_png_with_stb(std::string_view file, SixteenBits sixteen_bits) {
  constexpr std::size_t depth_field = 24;
  auto const finished = [&](auto image) {
    image.orientation = png_orientation(file);
    return to_srgb(std::move(image), png_colours(file, sixteen_bits));
  };
  return integer_at(file, depth_field, 1) == 16 ? finished(decode_with_stb<std::uint16_t>(file))
                                                : finished(decode_with_stb(file));
}

/// The ICC profile, if an extension before the first frame holds one. Each comes in blocks that
/// start with their length.
inline std::string gif_profile(std::string_view file) {
  constexpr std::string_view name = "ICCRGBG1012";
  std::size_t const flags = integer_at(file, 10, 1);
  std::size_t at = 13 + ((flags & 0x80) != 0 ? std::size_t{6} << (flags & 7) : 0);
  for (; integer_at(file, at, 1) == '!'; ++at) {
    std::string content;
    for (at += 2; integer_at(file, at, 1) > 0; at += 1 + integer_at(file, at, 1))
      content += file.substr(at + 1, integer_at(file, at, 1));
    if (content.starts_with(name)) return content.substr(name.size());
  }
  return {};
}

/// Around the first frame the canvas is clear, as browsers show it. Given a background colour,
/// stb_image would paint it with red and blue swapped.
inline Decoded decode_gif(std::string_view file) {
  constexpr std::size_t background_field = 11;
  std::string clear(file);
  if (clear.size() > background_field) clear[background_field] = 0;
  return to_srgb(decode_with_stb(clear), {.profile = gif_profile(file)});
}

/// stb_image ignores the flag for rows that run from right to left, and misreads where a palette
/// starts. Many writers leave alpha 0.
inline Decoded decode_tga(std::string_view file) {
  constexpr std::size_t descriptor_field = 17;
  require<Undecodable>(integer_at(file, 1, 1) == 0 || integer_at(file, 3, 2) == 0,
                       "its palette does not start at 0");
  auto image = decode_with_stb(file);
  if ((integer_at(file, descriptor_field, 1) & 0x10) != 0) image.orientation = 2;
  if (has_padding(image.pixels)) image.drop_last_channel();
  return image;
}

}  // namespace ccnn::detail
