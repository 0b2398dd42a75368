// What a PNG file says of its colours.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "ccnn/io/images/detail/colours.hpp"
#include "ccnn/io/images/detail/decoded.hpp"
#include "ccnn/io/images/detail/png_chunks.hpp"
#include "ccnn/io/images/detail/stb_image.hpp"

namespace ccnn::detail {

/// The chunk is a name, two zeros, and the profile as zlib packs it.
inline std::string unpacked_png_profile(std::string_view chunk) {
  constexpr Index most_bytes = 1 << 24;
  chunk.remove_prefix(std::min(std::min(chunk.find('\0'), chunk.size()) + 2, chunk.size()));
  Index const room = std::min(most_bytes, 1032 * std::ssize(chunk));  // zlib packs no tighter.
  Allocation const memory = allocate_on_host(room);
  auto* const profile = reinterpret_cast<char*>(memory.get());
  int const size = stb::stbi_zlib_decode_buffer(profile, static_cast<int>(room), chunk.data(),
                                                static_cast<int>(chunk.size()));
  require<Undecodable>(size >= 0, damaged_profile);
  return {profile, static_cast<std::size_t>(size)};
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

}  // namespace ccnn::detail
