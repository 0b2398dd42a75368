// Picks the decoder for a file, by its first bytes. The target ccnn::images defines a macro for
// each optional library that it links.
#pragma once

#include "ccnn/io/images/detail/bmp.hpp"
#include "ccnn/io/images/detail/decode.hpp"  // NOLINT(misc-header-include-cycle)
#include "ccnn/io/images/detail/image_names.hpp"
#include "ccnn/io/images/detail/jpeg.hpp"
#include "ccnn/io/images/detail/png.hpp"
#include "ccnn/io/images/detail/pnm.hpp"
#include "ccnn/io/images/detail/stb.hpp"
#ifdef CCNN_WITH_HEIF
#include "ccnn/io/images/detail/heif.hpp"
#endif
#ifdef CCNN_WITH_TIFF
#include "ccnn/io/images/detail/tiff.hpp"
#endif
#ifdef CCNN_WITH_WEBP
#include "ccnn/io/images/detail/webp.hpp"
#endif

namespace ccnn::detail {

// Raise the first number with any change of ours that changes a file's pixels.
CCNN_API std::string decoder_versions() {
  std::string versions =
      text("ccnn 3, libjpeg ", JPEG_LIB_VERSION, " turbo ", LIBJPEG_TURBO_VERSION_NUMBER,
           ", libpng ", png_access_version_number());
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
                      DecodeOptions const& options) {
  using namespace std::string_view_literals;
  auto const has = [&](std::size_t at, std::string_view mark) {
    return at <= file.size() && file.substr(at).starts_with(mark);
  };
  if (has(0, jpeg_signature)) return JpegDecoder(file).decode(options.least_side);
  if (has(0, png_signature)) {
    std::string const ended = png_with_end_restored(file);
    return PngDecoder(ended.empty() ? file : ended).decode(options.sixteen_bits);
  }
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
    return TiffDecoder(file).decode(options.sixteen_bits);
#else
    refuse_format(path, "this program was built without libtiff, and cannot decode TIFF");
#endif
  }
  if (PnmDecoder::recognises(file)) return PnmDecoder(file).decode(options.sixteen_bits);
  if (has(0, "BM")) return BmpDecoder(file).decode();
  if (has(0, "GIF8")) return decode_gif(file);
  bool const is_tga = has_extension_among(path, ".tga.");  // It has no mark.
  return is_tga ? decode_tga(file) : decode_with_stb(file);
}

CCNN_API Decoded decode_bytes(std::string_view bytes, std::filesystem::path const& path,
                              Index banner, DecodeOptions const& options) try {
  Decoded image = decode(bytes, path, options);
  if (has_padding(image.pixels)) {  // Nothing of it shows, whereas preprocess() would show it all.
    std::fill_n(image.pixels.data(), image.pixels.size(), 255);
  }
  if (banner > 0) {
    image.whole[0] -= banner;
    require<Undecodable>(image.whole[0] >= image.reduction, "it is all banner");
    image.pixels = image.pixels.slice(0, 0, image.whole[0] / image.reduction);
  }
  return image;
} catch (Undecodable const& why) {
  fail<ImageError>(path.string(), ": cannot be decoded (", why.what(),
                   "); replace it with a whole JPEG or PNG, or remove it");
} catch (FileError const& error) {
  throw ImageError(error.what());
}

CCNN_API std::string encode_png(View<std::uint8_t const, 3> pixels) {
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  image.height = static_cast<png_uint_32>(pixels.extent(0));
  image.width = static_cast<png_uint_32>(pixels.extent(1));
  image.format = pixels.extent(2) == 3 ? PNG_FORMAT_RGB : PNG_FORMAT_GRAY;
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string bytes(size, '\0');
  require(png_image_write_to_memory(&image, bytes.data(), &size, 0, pixels.flat().data(), 0,
                                    nullptr) != 0,
          "cannot encode an image: ", std::string(image.message));
  return bytes.substr(0, size);
}

CCNN_API std::string encode_jpeg(View<std::uint8_t const, 3> pixels) {
  jpeg_error_mgr errors{};
  jpeg_compress_struct jpeg{};
  jpeg.err = jpeg_std_error(&errors);
  errors.error_exit = [](j_common_ptr /*jpeg*/) { throw std::bad_alloc(); };
  jpeg_create_compress(&jpeg);
  unsigned char* bytes = nullptr;
  unsigned long size = 0;
  jpeg_mem_dest(&jpeg, &bytes, &size);
  jpeg.image_height = static_cast<JDIMENSION>(pixels.extent(0));
  jpeg.image_width = static_cast<JDIMENSION>(pixels.extent(1));
  jpeg.input_components = static_cast<int>(pixels.extent(2));
  jpeg.in_color_space = pixels.extent(2) == 3 ? JCS_RGB : JCS_GRAYSCALE;
  jpeg_set_defaults(&jpeg);
  jpeg_set_quality(&jpeg, 90, TRUE);
  jpeg_start_compress(&jpeg, TRUE);
  for (Index y = 0; y < pixels.extent(0); ++y) {
    auto* row = const_cast<JSAMPLE*>(pixels[y].flat().data());
    jpeg_write_scanlines(&jpeg, &row, 1);
  }
  jpeg_finish_compress(&jpeg);
  jpeg_destroy_compress(&jpeg);
  std::unique_ptr<void, void (*)(void*)> const memory(bytes, std::free);
  return {bytes, bytes + size};
}

}  // namespace ccnn::detail
