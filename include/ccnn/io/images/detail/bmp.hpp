// BMP. stb_image lacks run lengths and profiles, and misreads the palettes and masks of some
// headers.
#pragma once

#include <cstdlib>

#include "ccnn/data/preprocess.hpp"
#include "ccnn/io/files/detail/file.hpp"
#include "ccnn/io/images/detail/to_srgb.hpp"

namespace ccnn::detail {

class BmpDecoder {
 public:
  explicit BmpDecoder(std::string_view file) : file_(file) {}

  [[nodiscard]] Decoded decode() {
    bool const is_os2 = header_size() == 12;
    require<Undecodable>(is_os2 || header_size() >= 40, "its header is of an unknown kind");
    Index const width = is_os2 ? field(18, 2) : static_cast<std::int32_t>(field(18, 4));
    Index const height = is_os2 ? field(20, 2) : static_cast<std::int32_t>(field(22, 4));
    bits_ = field(is_os2 ? 24 : 28, 2);
    Index const compression = is_os2 ? 0 : field(30, 4);
    bool const has_runs = (compression == 1 && bits_ == 8) || (compression == 2 && bits_ == 4);
    bool const has_masks = (compression == 3 || compression == 6) && (bits_ == 16 || bits_ == 32);
    bool const is_plain = compression == 0 && (bits_ == 24 || (bits_ > 0 && 32 % bits_ == 0));
    require<Undecodable>(has_runs || has_masks || is_plain, "it has ", bits_,
                         " bits a pixel and the compression ", compression, ", which is unknown");
    if (bits_ <= 8) read_palette(is_os2);
    if (bits_ == 16) masks_ = {0x7c00, 0x3e0, 0x1f, 0};
    if (has_masks) {
      bool const has_alpha = compression == 6 || header_size() >= 56;
      masks_ = {field(54, 4), field(58, 4), field(62, 4), has_alpha ? field(66, 4) : 0};
    }

    auto image = Decoded::with_room(std::abs(height), width, masks_[3] != 0 ? 4 : 3);
    rows_ = image.pixels;
    if (height > 0) {  // From the bottom up.
      rows_ = {&rows_(height - 1, 0, 0), rows_.shape(), rows_.strides().with(0, -rows_.stride(0))};
    }
    has_runs ? read_runs(field(10, 4)) : read_rows(field(10, 4));
    if (has_padding(image.pixels)) image.drop_last_channel();
    return to_srgb(std::move(image), {.profile = std::string(profile())});
  }

 private:
  [[nodiscard]] std::string_view part(Index at, Index size) const {
    require<Undecodable>(at + size <= std::ssize(file_), cut_short);
    return {file_.data() + at, static_cast<std::size_t>(size)};
  }

  [[nodiscard]] Index field(Index at, Index size) const {
    auto const bytes = part(at, size);
    return static_cast<Index>(integer_at(bytes, 0, bytes.size(), /*little=*/true));
  }

  [[nodiscard]] Index header_size() const { return field(14, 4); }

  [[nodiscard]] std::string_view profile() const {
    if (header_size() < 124 || part(70, 4) != "DEBM") return {};
    return part(14 + field(126, 4), field(130, 4));
  }

  void read_palette(bool is_os2) {
    Index const entry = is_os2 ? 3 : 4;
    Index const start = 14 + header_size();
    Index const count = std::min(Index{1} << bits_, (field(10, 4) - start) / entry);
    require<Undecodable>(count > 0, "it has no palette");
    for (Index i = 0; i < count; ++i) {
      auto const bgr = part(start + i * entry, 3);
      std::reverse_copy(bgr.begin(), bgr.end(), palette_.data()[i].begin());
    }
  }

  /// Value number `i` from the byte `at` on.
  [[nodiscard]] Index value_at(Index at, Index i) const {
    if (bits_ == 8) return field(at + i, 1);
    if (bits_ > 8) return field(at + i * bits_ / 8, bits_ / 8);
    return field(at + i * bits_ / 8, 1) >> (8 - bits_ - i * bits_ % 8) & ((1 << bits_) - 1);
  }

  void put(Index y, Index x, Index value) const {
    if (bits_ <= 8) {
      std::copy_n(palette_.data()[value].begin(), 3, &rows_(y, x, 0));
      return;
    }
    for (Index c = 0; c < rows_.extent(2); ++c) {
      Index const mask = masks_.data()[c];
      int const shift = std::countr_zero(static_cast<std::uint32_t>(mask));
      Index const full = std::max<Index>(mask >> shift, 1);
      Index const level = (value & mask) >> shift;
      rows_(y, x, c) =
          static_cast<std::uint8_t>(full == 255 ? level : (255 * level + full / 2) / full);
    }
  }

  void read_rows(Index start) const {
    Index const width = rows_.extent(1);
    for (Index y = 0; y < rows_.extent(0); ++y, start += (width * bits_ + 31) / 32 * 4) {
      if (bits_ != 24) {
        for (Index x = 0; x < width; ++x) put(y, x, value_at(start, x));
        continue;
      }
      char const* const bgr = part(start, 3 * width).data();
      std::uint8_t* const rgb = &rows_(y, 0, 0);
      for (Index i = 0; i < 3 * width; i += 3) std::reverse_copy(bgr + i, bgr + i + 3, rgb + i);
    }
  }

  /// Pairs of a count and a value. A count of 0 starts a command. Pixels that the commands pass
  /// over have the palette's first colour.
  void read_runs(Index at) const {
    constexpr Index end_of_row = 0;
    constexpr Index end_of_image = 1;
    constexpr Index jump = 2;
    Index const height = rows_.extent(0);
    Index const width = rows_.extent(1);
    Index y = 0;
    Index x = 0;
    Index written = 0;
    auto const fill_to = [&](Index end) {
      for (; written < end; ++written) put(written / width, written % width, 0);
    };
    auto const add = [&](Index value) {
      if (x >= width) return;  // Some writers code a row's padding too.
      fill_to(y * width + x);
      put(y, x++, value);
      ++written;
    };
    while (y < height && written < height * width) {
      Index const count = field(at, 1);
      Index const command = field(at + 1, 1);
      at += 2;
      if (count > 0) {
        for (Index i = 0; i < count; ++i) add(value_at(at - 1, i % (8 / bits_)));
      } else if (command == end_of_row) {
        ++y;
        x = 0;
      } else if (command == end_of_image) {
        break;
      } else if (command == jump) {
        x += field(at++, 1);
        y += field(at++, 1);
      } else {
        for (Index i = 0; i < command; ++i) add(value_at(at, i));
        at += (command * bits_ + 15) / 16 * 2;
      }
    }
    // A broken download often ends in zeros, which would pass for the ends of empty rows.
    require<Undecodable>(written == height * width ||
                             part(at - 2, std::ssize(file_) - at + 2).find_first_not_of('\0') !=
                                 std::string_view::npos,
                         cut_short);
    fill_to(height * width);
  }

  std::string_view file_;
  Index bits_ = 0;
  std::array<Index, 4> masks_{0xff0000, 0xff00, 0xff, 0};
  std::array<std::array<std::uint8_t, 3>, 256> palette_{};
  View<std::uint8_t, 3> rows_;  ///< In the file's order.
};

}  // namespace ccnn::detail
