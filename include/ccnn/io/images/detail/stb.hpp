// GIF and TGA, through stb_image.
#pragma once

#include <cstdlib>

#include "ccnn/data/preprocess.hpp"
#include "ccnn/io/files/detail/file.hpp"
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

inline Decoded decode_with_stb(std::string_view file) {
  stb::stbi_io_callbacks const callbacks{StbInput::read, StbInput::skip, StbInput::at_end};
  int width = 0;
  int height = 0;
  int channels = 0;
  StbInput input{file};
  if (stb::stbi_info_from_callbacks(&callbacks, &input, &width, &height, &channels) != 0)
    require_within_limit(std::abs(Index{height}), width);
  input = {file};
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
