// What a file's name and place say of it as an image.
#pragma once

#include "ccnn/io/files/detail/file.hpp"

namespace ccnn::detail {

inline constexpr std::string_view common_extensions =
    ".jpg.jpeg.jpe.jfif.png.bmp.gif.pbm.pgm.ppm.pnm.tga.webp.tif.tiff.heic.heif.hif.avif.";
inline constexpr std::string_view raw_and_rare_extensions =
    ".jxl.jp2.dng.cr2.cr3.nef.arw.raf.orf.rw2.";

/// Formats that cannot be decoded count too: better an error than a silent gap.
inline bool is_image_name(std::filesystem::path const& path) {
  return has_extension_among(path, common_extensions) ||
         has_extension_among(path, raw_and_rare_extensions);
}

/// The rows at the bottom that are no part of the picture. The makers of FGVC-Aircraft ask that its
/// copyright banner be removed. That goes by the file's place, so it holds however it was listed.
inline Index banner_rows(std::filesystem::path const& image) {
  auto const above = image.parent_path() / "..";
  if (!has_file(above / "images_variant_test.txt")) return 0;
  std::error_code error;
  return equivalent(above / "images" / image.filename(), image, error) ? 20 : 0;
}

}  // namespace ccnn::detail
