// PBM, PGM and PPM, as bytes or as text. stb_image ignores their maximum, and lacks the text forms.
#pragma once

#include <charconv>

#include "ccnn/io/files/detail/file.hpp"
#include "ccnn/io/images/detail/bit_depth.hpp"
#include "ccnn/io/images/detail/decoded.hpp"

namespace ccnn::detail {

class PnmDecoder {
 public:
  [[nodiscard]] static bool recognises(std::string_view file) {
    return file.size() >= 2 && file[0] == 'P' && '1' <= file[1] && file[1] <= '6';
  }

  explicit PnmDecoder(std::string_view file)
      : rest_(file.substr(2)),
        is_text_(file[1] <= '3'),
        is_bitmap_(file[1] == '1' || file[1] == '4'),
        channels_(file[1] == '3' || file[1] == '6' ? 3 : 1) {}

  [[nodiscard]] Decoded decode(SixteenBits sixteen_bits) {
    Index const width = number();
    Index const height = number();
    require_within_limit(height, width);
    Index const maximum = is_bitmap_ ? 1 : number();
    require<Undecodable>(0 < maximum && maximum <= 65535, "its maximum is ", maximum,
                         ", not 1 to 65535");
    Index const count = height * width * channels_;
    Index const sample_bytes = maximum > 255 && !is_text_ ? 2 : 1;
    Index const row_bytes = is_bitmap_ && !is_text_ ? (width + 7) / 8 : width * channels_;
    Index const least_bytes = height * row_bytes * sample_bytes;
    require<Undecodable>(std::ssize(rest_) > least_bytes, cut_short);
    // One blank ends the header. Windows makes two of it.
    bool const has_two = rest_.starts_with("\r\n") && std::ssize(rest_) == least_bytes + 2;
    if (!is_text_) rest_.remove_prefix(has_two ? 2 : 1);

    auto image = Decoded::with_room(height, width, channels_);
    if (!is_text_ && maximum == 255) {
      std::copy_n(rest_.begin(), count, image.pixels.data());
      return image;
    }
    auto const samples = Raster<std::uint16_t>::with_room(height, width, channels_);
    for (Index i = 0; i < count; ++i) {
      Index const value =
          is_text_ ? number(is_bitmap_ ? 1 : most_digits)
          : is_bitmap_
              ? bytes_at(i / width * row_bytes + i % width / 8, 1) >> (7 - i % width % 8) & 1
              : bytes_at(i * sample_bytes, sample_bytes);
      require<Undecodable>(value <= maximum, "a sample is ", value, ", past the maximum ", maximum);
      Index const light = is_bitmap_ ? 1 - value : value;  // A bitmap counts ink.
      samples.pixels.data()[i] = static_cast<std::uint16_t>(light);
    }
    // Most writers put 65535 for any 16-bit samples.
    bool const is_unstated = maximum == 65535 && sixteen_bits == SixteenBits::as_used;
    Index const white = is_unstated ? (1 << bits_in_use(samples.pixels)) - 1 : maximum;
    for (Index i = 0; i < count; ++i) {
      Index const light = std::min<Index>(samples.pixels.data()[i], white);
      image.pixels.data()[i] = static_cast<std::uint8_t>((255 * light + white / 2) / white);
    }
    return image;
  }

 private:
  static constexpr std::size_t most_digits = 18;

  [[nodiscard]] Index bytes_at(Index at, Index size) const {
    return static_cast<Index>(
        integer_at(rest_, static_cast<std::size_t>(at), static_cast<std::size_t>(size)));
  }

  void skip_to(std::size_t position) { rest_.remove_prefix(std::min(position, rest_.size())); }

  /// The next one, after any blanks and comments.
  Index number(std::size_t digits = most_digits) {
    constexpr char const* blanks = " \t\n\v\f\r";
    for (skip_to(rest_.find_first_not_of(blanks)); rest_.starts_with('#');) {
      skip_to(rest_.find_first_of("\r\n"));
      skip_to(rest_.find_first_not_of(blanks));
    }
    require<Undecodable>(!rest_.empty(), cut_short);
    Index value = -1;
    char const* const start = rest_.data();
    char const* const end =
        std::from_chars(start, start + std::min(digits, rest_.size()), value).ptr;
    require<Undecodable>(value >= 0, "something else stands where a number is needed");
    skip_to(static_cast<std::size_t>(end - start));
    return value;
  }

  std::string_view rest_;
  bool is_text_;
  bool is_bitmap_;
  Index channels_;
};

}  // namespace ccnn::detail
