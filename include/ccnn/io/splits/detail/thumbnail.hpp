// Whether one file is another, resized or saved again. A first look is at 16×16 pixels, which
// hardly change then. A second look, at the detail, tells apart two forms or two frames that differ
// only in a small part.
#pragma once

#include "ccnn/io/images/detail/decode.hpp"

namespace ccnn::detail {

/// The whole picture, upright, at a shape (height, width, 1 or 3).
inline Tensor<std::uint8_t, 3> squeezed(Decoded const& image, Shape<3> shape) {
  Tensor<std::uint8_t, 3> small(shape);
  resize_window(image.pixels, image.extents(), image.extents(),
                as_stored(small.view(), image.orientation));
  return small;
}

inline int luma_of(std::uint8_t const* rgb) {
  return (299 * rgb[0] + 587 * rgb[1] + 114 * rgb[2] + 500) / 1000;
}

struct Thumbnail {
  static constexpr Index side = 16;
  static constexpr std::size_t count = side * side;

  std::array<std::uint8_t, count> cells{};       ///< Grey.
  std::array<std::int8_t, count / 2> colours{};  ///< Red and blue less grey, halved, of 2×2 cells.
  double deviation = 0;                          ///< Of the cells.
  Shape<2> whole{};                              ///< The upright picture's height and width.
  Index bytes = 0;                               ///< Of the file.
  bool is_exact = false;  ///< Two such of one size are copies only if their pixels are the same.

  /// Of one size in pixels, and about one in bytes, as the files of one camera or scanner are.
  [[nodiscard]] bool is_made_like(Thumbnail const& other) const {
    return whole == other.whole && 10 * std::abs(bytes - other.bytes) < bytes + other.bytes;
  }
};

/// `bytes` are those of the file at `path`. Throws an ImageError if they cannot be decoded.
inline Thumbnail thumbnail_of(std::string_view bytes, std::filesystem::path const& path) {
  constexpr Index side = Thumbnail::side;
  auto const image = decode_bytes(bytes, path, banner_rows(path), {.least_side = 8 * side});
  bool const is_turned = image.orientation > 4;
  Thumbnail print{.whole = {image.whole[is_turned ? 1 : 0], image.whole[is_turned ? 0 : 1]},
                  .bytes = std::ssize(bytes)};
  // JPEG, WebP, HEIC and AVIF, and GIF with its few colours, may have changed any pixel.
  print.is_exact = !bytes.starts_with(jpeg_signature) && !bytes.starts_with("RIFF") &&
                   !bytes.starts_with("GIF8") && !bytes.substr(0, 8).ends_with("ftyp");

  auto const rgb = squeezed(image, {side, side, 3});
  std::array<int, Thumbnail::count / 2> tints{};
  double sum = 0;
  double squares = 0;
  for (Index i = 0; i < side * side; ++i) {
    std::uint8_t const* const cell = rgb.data() + 3 * i;
    int const grey = luma_of(cell);
    print.cells.data()[i] = static_cast<std::uint8_t>(grey);
    int* const tint = tints.data() + i / side / 2 * side + i % side / 2 * 2;
    tint[0] += cell[0] - grey;
    tint[1] += cell[2] - grey;
    sum += grey;
    squares += grey * grey;
  }
  std::transform(tints.begin(), tints.end(), print.colours.begin(),
                 [](int tint) { return static_cast<std::int8_t>(tint / 8); });
  print.deviation = std::sqrt(squares * side * side - sum * sum) / (side * side);
  return print;
}

/// The first look.
inline bool look_alike(Thumbnail const& a, Thumbnail const& b) {
  bool const is_resized = a.whole != b.whole;
  if (!is_resized && a.is_exact && b.is_exact) return a.cells == b.cells && a.colours == b.colours;

  // In grey levels. Each cell averages fewer of a small picture's pixels, and so less of the noise
  // that resizing and JPEG add.
  Index const shortest = std::min({a.whole[0], a.whole[1], b.whole[0], b.whole[1]});
  double tolerance = 1 + 64 / static_cast<double>(shortest);
  tolerance *= is_resized ? 1.5 : a.is_made_like(b) ? 0.6 : 1;
  double const of_colour = 2 * tolerance + 3;
  tolerance = std::min({tolerance, a.deviation / 8, b.deviation / 8});  // Blanks all look alike.

  auto const squares = [](auto const& some, auto const& others) {
    int sum = 0;
    for (std::size_t i = 0; i < some.size(); ++i)
      sum += (some[i] - others[i]) * (some[i] - others[i]);
    return sum / static_cast<double>(some.size());
  };
  return squares(a.cells, b.cells) < tolerance * tolerance &&
         4 * squares(a.colours, b.colours) < of_colour * of_colour;
}

/// The brightest less the darkest of the grey pixels within two of (y, x).
inline int contrast_about(Tensor<std::uint8_t, 3> const& grey, Index y, Index x) {
  int least = 255;
  int most = 0;
  for (Index v = std::max<Index>(y - 2, 0); v < std::min(y + 3, grey.extent(0)); ++v) {
    for (Index u = std::max<Index>(x - 2, 0); u < std::min(x + 3, grey.extent(1)); ++u) {
      least = std::min<int>(least, grey(v, u, 0));
      most = std::max<int>(most, grey(v, u, 0));
    }
  }
  return most - least;
}

/// The second look, at two files that look_alike(). Resizing and JPEG change a pixel by a part of
/// the contrast about it, whereas a mark that only one of them has changes it by more.
inline bool agree_in_detail(std::filesystem::path const& a, Thumbnail const& of_a,
                            std::filesystem::path const& b, Thumbnail const& of_b) try {
  if (of_a.whole == of_b.whole && of_a.is_exact && of_b.is_exact) {
    Shape<3> const shape{of_a.whole[0], of_a.whole[1], 3};
    auto const one = squeezed(decode_file(a), shape);
    return std::equal(one.data(), one.data() + one.size(), squeezed(decode_file(b), shape).data());
  }
  // At half of the smaller size, two ways of resizing agree.
  auto const side = [&](int axis) {
    return std::clamp<Index>(std::min(of_a.whole[axis], of_b.whole[axis]) / 2, 1, 768);
  };
  auto const grey = [&](std::filesystem::path const& path) {
    auto const least = static_cast<double>(2 * std::max(side(0), side(1)));
    return squeezed(decode_file(path, {.least_side = least}), {side(0), side(1), 1});
  };
  auto const one = grey(a);
  auto const other = grey(b);
  constexpr int anywhere = 14;
  for (Index i = 0; i < one.size(); ++i) {
    int const excess = std::abs(one.data()[i] - other.data()[i]) - anywhere;
    Index const y = i / side(1);
    Index const x = i % side(1);
    if (excess > 0 &&
        5 * excess > 2 * std::min(contrast_about(one, y, x), contrast_about(other, y, x)))
      return false;
  }
  return true;
} catch (ImageError const&) {
  return false;
}

}  // namespace ccnn::detail
