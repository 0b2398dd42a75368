// The EXIF orientation of a JPEG file. Cameras store pixels as the sensor saw them, and this tag.
#pragma once

#include <cstdint>
#include <string_view>

#include "ccnn/core/view.hpp"
#include "ccnn/io/detail/integers.hpp"

namespace ccnn::detail {

/// 1 to 8, and 1 where there is no valid tag.
inline int jpeg_orientation(std::string_view file) {
  constexpr std::size_t start_of_scan = 0xffda;
  constexpr std::size_t orientation_tag = 0x112;
  constexpr std::string_view exif("Exif\0\0", 6);
  if (!file.starts_with("\xff\xd8")) return 1;
  for (std::size_t at = 2;
       at + 4 < file.size() && file[at] == '\xff' && integer_at(file, at, 2) != start_of_scan;
       at += 2 + integer_at(file, at + 2, 2)) {
    std::string_view tiff = file.substr(at + 4, integer_at(file, at + 2, 2));
    if (!tiff.starts_with(exif)) continue;
    tiff.remove_prefix(exif.size());
    auto const read = [&](std::size_t offset, std::size_t size) {
      return integer_at(tiff, offset, size, tiff.starts_with("II"));
    };
    std::size_t const directory = read(4, 4);
    for (std::size_t entry = 0; entry < read(directory, 2); ++entry) {
      std::size_t const field = directory + 2 + 12 * entry;
      std::size_t const value = read(field + 8, 2);
      if (read(field, 2) == orientation_tag && 1 <= value && value <= 8)
        return static_cast<int>(value);
    }
  }
  return 1;
}

/// The stored pixels (height, width, channels) as they are meant to be seen, without a copy.
inline View<std::uint8_t const, 3> upright(View<std::uint8_t const, 3> image, int orientation) {
  auto const mirror = [&](int axis) {
    image = {image.data() + (image.extent(axis) - 1) * image.stride(axis), image.shape(),
             image.strides().with(axis, -image.stride(axis))};
  };
  if (orientation > 4) image = image.transposed(0, 1);
  int const turn = (orientation - 1) % 4;
  if (turn == 1 || turn == 2) mirror(1);
  if (turn >= 2) mirror(0);
  return image;
}

}  // namespace ccnn::detail
