// A picture at 16×16 pixels, which hardly changes when its file is resized or saved again.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "ccnn/io/image_file.hpp"

namespace ccnn::detail {

struct Thumbprint {
  static constexpr Index side = 16;

  std::array<std::uint8_t, side * side> cells{};  ///< Upright and grey.
  double deviation = 0;                           ///< Of the cells.
  Shape<2> whole{};                               ///< The picture's shorter and longer side.
  Index bytes = 0;                                ///< Of the file.
  std::optional<std::uint64_t> exact_pixels{};    ///< Their hash, if the format loses nothing.
};

/// `bytes` are those of the file at `path`. Throws an ImageError if they cannot be decoded.
inline Thumbprint thumbprint_of(std::string_view bytes, std::filesystem::path const& path) {
  constexpr Index side = Thumbprint::side;
  auto const image = decode_bytes(bytes, path, banner_rows(path), {.least_side = 8 * side});
  auto const taps = [&](int axis) {
    double const extent =
        static_cast<double>(image.whole[axis]) / static_cast<double>(image.reduction);
    return resize_taps(image.pixels.extent(axis), extent, extent, side);
  };
  auto const [shorter, longer] = std::minmax({image.whole[0], image.whole[1]});
  Thumbprint print{.whole = {shorter, longer}, .bytes = std::ssize(bytes)};
  resize<1>(
      image.pixels, taps(0), taps(1),
      as_stored(View<std::uint8_t, 3>(print.cells.data(), {side, side, 1}), image.orientation));

  double sum = 0;
  double squares = 0;
  for (double const cell : print.cells) {
    sum += cell;
    squares += cell * cell;
  }
  print.deviation = std::sqrt(squares * side * side - sum * sum) / (side * side);

  // JPEG, WebP, HEIC and AVIF, and GIF with its few colours, may have changed any pixel.
  if (bytes.starts_with(jpeg_signature) || bytes.starts_with("RIFF") || bytes.starts_with("GIF8") ||
      bytes.substr(0, 8).ends_with("ftyp"))
    return print;
  auto const upright_pixels = upright(image.pixels, image.orientation);
  std::string row(static_cast<std::size_t>(upright_pixels.extent(1)), '\0');
  std::uint64_t hash = 0;
  for (Index y = 0; y < upright_pixels.extent(0); ++y) {
    for (Index x = 0; char& level : row)
      level = static_cast<char>(std::lrint(channel_of<1>(upright_pixels, y, x++, 0)));
    hash = hash_more(hash, row);
  }
  print.exact_pixels = hash;
  return print;
}

/// Whether one picture is the other, resized or saved again. Files of one size and kind may also be
/// frames from a fixed camera, so they must agree more closely than others.
inline bool are_copies(Thumbprint const& a, Thumbprint const& b) {
  bool const is_resized = a.whole != b.whole;
  if (!is_resized && a.exact_pixels && b.exact_pixels) return a.exact_pixels == b.exact_pixels;

  // In grey levels. Each cell averages fewer of a small picture's pixels, and so less of the noise
  // that resizing and JPEG add.
  double tolerance = 1 + 64 / static_cast<double>(std::min(a.whole[0], b.whole[0]));
  if (is_resized) {
    tolerance *= 1.5;
  } else if (10 * std::abs(a.bytes - b.bytes) < a.bytes + b.bytes) {
    tolerance *= 0.6;
  }
  tolerance =
      std::min(tolerance, std::min(a.deviation, b.deviation) / 8);  // Blanks all look alike.

  int squares = 0;
  int largest = 0;  // Tells a small object that only one of them has.
  for (std::size_t i = 0; i < a.cells.size(); ++i) {
    int const difference = std::abs(a.cells[i] - b.cells[i]);
    squares += difference * difference;
    largest = std::max(largest, difference);
  }
  return std::sqrt(squares) < tolerance * Thumbprint::side && largest <= 4.5 * tolerance;
}

}  // namespace ccnn::detail
