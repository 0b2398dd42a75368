// Which way up an image is. Cameras store pixels as the sensor saw them, and a tag from 1 to 8.
#pragma once

#include "ccnn/core/view.hpp"
#include "ccnn/io/images/detail/jpeg_segments.hpp"
#include "ccnn/io/images/detail/png_chunks.hpp"

namespace ccnn::detail {

/// The two kinds of metadata that may hold the tag. Either may be empty.
struct OrientationTags {
  static constexpr std::string_view exif_start{"Exif\0\0", 6};

  std::string_view exif{};
  std::string_view xmp{};

  /// EXIF's, or else XMP's. It is 1 where neither has a valid one.
  [[nodiscard]] int orientation() const {
    std::size_t tag = in_exif();
    if (tag == 0) tag = in_xmp();
    return 1 <= tag && tag <= 8 ? static_cast<int>(tag) : 1;
  }

 private:
  [[nodiscard]] std::size_t in_exif() const {
    constexpr std::size_t orientation_tag = 0x112;
    constexpr std::size_t long_type = 4;
    std::string_view const tiff = exif.substr(exif.starts_with(exif_start) ? exif_start.size() : 0);
    auto const read = [&](std::size_t offset, std::size_t size) {
      return integer_at(tiff, offset, size, tiff.starts_with("II"));
    };
    std::size_t const directory = read(4, 4);
    std::size_t const entries = std::min(read(directory, 2), tiff.size() / 12);
    for (std::size_t entry = 0; entry < entries; ++entry) {
      std::size_t const field = directory + 2 + 12 * entry;
      if (read(field, 2) == orientation_tag)
        return read(field + 8, read(field + 2, 2) == long_type ? 4 : 2);
    }
    return 0;
  }

  /// tiff:Orientation="6", or <tiff:Orientation>6<.
  [[nodiscard]] std::size_t in_xmp() const {
    constexpr std::string_view name = "tiff:Orientation";
    std::size_t const at = xmp.find(name);
    if (at == std::string_view::npos) return 0;
    return integer_at(xmp, xmp.find_first_not_of("=\"'> ", at + name.size()), 1) - '0';
  }
};

inline int jpeg_orientation(std::string_view file) {
  OrientationTags tags;
  for_each_jpeg_segment(file, [&](JpegSegment const& segment) {
    if (segment.marker != JpegSegment::metadata)
      return segment.marker != JpegSegment::start_of_scan;
    if (tags.exif.empty() && segment.content.starts_with(OrientationTags::exif_start))
      tags.exif = segment.content;
    if (segment.content.starts_with("http://ns.adobe.com/xap/")) tags.xmp = segment.content;
    return true;
  });
  return tags.orientation();
}

inline int png_orientation(std::string_view file) {
  OrientationTags tags;
  for_each_png_chunk(file, [&](std::string_view type, std::string_view content) {
    if (type == "eXIf") tags.exif = content;
    if (type == "iTXt" && content.starts_with("XML:com.adobe.xmp")) tags.xmp = content;
  });
  return tags.orientation();
}

/// The stored pixels (height, width, channels) as they are meant to be seen, without a copy.
template <class Byte>
View<Byte, 3> upright(View<Byte, 3> image, int orientation) {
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

/// The inverse of upright(). Only the two quarter turns are not their own inverses.
template <class Byte>
View<Byte, 3> as_stored(View<Byte, 3> image, int orientation) {
  return upright(image, orientation == 6 ? 8 : orientation == 8 ? 6 : orientation);
}

}  // namespace ccnn::detail
