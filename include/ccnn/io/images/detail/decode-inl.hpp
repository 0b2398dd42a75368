// Picks the decoder for a file, by its first bytes. The target ccnn::images defines a macro for
// each library that it links.
#pragma once

#include <filesystem>
#include <limits>
#include <string>
#include <string_view>

#include "ccnn/io/images/detail/bmp.hpp"
#include "ccnn/io/images/detail/image_names.hpp"
#include "ccnn/io/images/detail/pnm.hpp"
#include "ccnn/io/images/detail/stb.hpp"
#ifdef CCNN_WITH_HEIF
#include "ccnn/io/images/detail/heif.hpp"
#endif
#ifdef CCNN_WITH_JPEG
#include "ccnn/io/images/detail/jpeg.hpp"
#endif
#ifdef CCNN_WITH_PNG
#include "ccnn/io/images/detail/png.hpp"
#endif
#ifdef CCNN_WITH_TIFF
#include "ccnn/io/images/detail/tiff.hpp"
#endif
#ifdef CCNN_WITH_WEBP
#include "ccnn/io/images/detail/webp.hpp"
#endif

namespace ccnn::detail {

struct JpegOptions {
  /// It may be reduced, as long as its shorter side keeps this many pixels.
  double least_side = std::numeric_limits<double>::infinity();
  bool prefers_stb = false;
  SixteenBits sixteen_bits = SixteenBits::as_used;
};

inline Decoded decode_jpeg(std::string_view file, [[maybe_unused]] JpegOptions const& options) {
#ifdef CCNN_WITH_JPEG
  if (!options.prefers_stb) return JpegDecoder(file).decode(options.least_side);
  static_cast<void>(JpegDecoder(file).decode(1));  // It refuses what stb_image would make up.
  try {
    return decode_whole_jpeg_with_stb(file);
  } catch (Undecodable const&) {
    return JpegDecoder(file).decode(JpegOptions().least_side);
  }
#else
  return decode_jpeg_with_stb(file);
#endif
}

inline Decoded decode_png(std::string_view file, SixteenBits sixteen_bits) {
  std::string const ended = png_with_end_restored(file);
  if (!ended.empty()) file = ended;
#ifdef CCNN_WITH_PNG
  return PngDecoder(file).decode(sixteen_bits);
#else
  return decode_png_with_stb(file, sixteen_bits);
#endif
}

/// What may change a file's pixels. Raise the first number with any change of ours that does.
inline std::string decoder_versions() {
  std::string versions = "ccnn 3";
#ifdef CCNN_WITH_JPEG
  versions += text(", libjpeg ", JPEG_LIB_VERSION);
#endif
#if defined(CCNN_WITH_JPEG) && defined(LIBJPEG_TURBO_VERSION_NUMBER)
  versions += text(" turbo ", LIBJPEG_TURBO_VERSION_NUMBER);
#endif
#ifdef CCNN_WITH_PNG
  versions += text(", libpng ", png_access_version_number());
#endif
#ifdef CCNN_WITH_TIFF
  versions += text(", libtiff ", TIFFLIB_VERSION);
#endif
#ifdef CCNN_WITH_WEBP
  versions += text(", libwebp ", WebPGetDecoderVersion());
#endif
#ifdef CCNN_WITH_HEIF
  versions += text(", libheif ", heif_get_version());
#endif
#ifdef CCNN_WITH_LCMS
  versions += text(", lcms ", cmsGetEncodedCMMversion());
#endif
  return versions;
}

/// As one word of a shell's command.
inline std::string shell_word(std::string_view word) {
  std::string quoted = "'";
  for (char const letter : word) quoted += letter == '\'' ? "'\\''" : std::string(1, letter);
  return quoted + '\'';
}

[[noreturn]] inline void refuse_format(std::filesystem::path const& path, std::string_view why) {
  fail<FileError>(path.string(), ": ", why,
                  "; convert it with ImageMagick, as in mogrify -format jpg ",
                  shell_word(absolute(path).string()), ", and move the original away");
}

inline Decoded decode(std::string_view file, std::filesystem::path const& path,
                      JpegOptions const& jpeg) {
  using namespace std::string_view_literals;
  auto const has = [&](std::size_t at, std::string_view mark) {
    return at <= file.size() && file.substr(at).starts_with(mark);
  };
  if (has(0, jpeg_signature)) return decode_jpeg(file, jpeg);
  if (has(0, png_signature)) return decode_png(file, jpeg.sixteen_bits);
  if (has(0, "RIFF") && has(8, "WEBP")) {
#ifdef CCNN_WITH_WEBP
    return decode_webp(file);
#else
    refuse_format(path, "this program was built without libwebp, and cannot decode WebP");
#endif
  }
  // Most raw files are TIFFs, whose first page is just a thumbnail.
  if (has_extension_among(path, raw_and_rare_extensions))
    refuse_format(path, "JPEG 2000, JPEG XL and cameras' raw files cannot be decoded");
  if (has(4, "ftyp")) {
#ifdef CCNN_WITH_HEIF
    return decode_heif(file);
#else
    refuse_format(path, "this program was built without libheif, and cannot decode HEIC or AVIF");
#endif
  }
  if (has(0, "II*\0"sv) || has(0, "MM\0*"sv) || has(0, "II+\0"sv) || has(0, "MM\0+"sv)) {
#ifdef CCNN_WITH_TIFF
    return TiffDecoder(file).decode(jpeg.sixteen_bits);
#else
    refuse_format(path, "this program was built without libtiff, and cannot decode TIFF");
#endif
  }
  if (PnmDecoder::recognises(file)) return PnmDecoder(file).decode(jpeg.sixteen_bits);
  if (has(0, "BM")) return BmpDecoder(file).decode();
  if (has(0, "GIF8")) return decode_gif(file);
  bool const is_tga = has_extension_among(path, ".tga.");  // It has no mark.
  return is_tga ? decode_tga(file) : decode_with_stb(file);
}

}  // namespace ccnn::detail
