// TIFF, through libtiff 4.5 or later, whose handlers belong to one file and not to the process.
#pragma once

#include <tiffio.h>

#include <algorithm>
#include <bit>
#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "ccnn/io/detail/decoders/decoded.hpp"

namespace ccnn::detail {

static_assert(std::endian::native == std::endian::little,
              "ccnn: libtiff packs red in the low byte");

class TiffDecoder {
 public:
  explicit TiffDecoder(std::string_view file) : file_(file) {}

  /// The first page.
  [[nodiscard]] Decoded decode() {
    std::unique_ptr<TIFF, void (*)(TIFF*)> const tiff(open(), TIFFClose);
    require_sound(tiff != nullptr);
    fault_.clear();  // Whatever was wrong with the tags, libtiff has got past it.
    std::uint16_t format = SAMPLEFORMAT_UINT;
    TIFFGetField(tiff.get(), TIFFTAG_SAMPLEFORMAT, &format);
    require<Undecodable>(format == SAMPLEFORMAT_UINT || format == SAMPLEFORMAT_VOID,
                         "its samples are signed or floating-point, and so have no fixed range");

    std::uint16_t const alpha = take_alpha_as_stored(tiff.get());
    char why[1024]{};
    TIFFRGBAImage page{};
    require<Undecodable>(TIFFRGBAImageBegin(&page, tiff.get(), /*stop on error=*/1, why) != 0, why);
    std::unique_ptr<TIFFRGBAImage, void (*)(TIFFRGBAImage*)> const end(&page, TIFFRGBAImageEnd);
    // libtiff passes over the alpha of these.
    require<Undecodable>(
        alpha == EXTRASAMPLE_UNSPECIFIED || page.photometric == PHOTOMETRIC_RGB ||
            (page.photometric <= PHOTOMETRIC_MINISBLACK && page.bitspersample == 8),
        "only RGB and 8-bit grey are read with alpha");
    auto image = Decoded::with_room(page.height, page.width, 4);
    image.had_16_bits = page.bitspersample == 16;
    if (1 <= page.orientation && page.orientation <= 8) image.orientation = page.orientation;
    page.orientation = page.req_orientation;  // libtiff would mirror, but never transpose.
    require_sound(TIFFRGBAImageGet(&page, reinterpret_cast<std::uint32_t*>(image.pixels.data()),
                                   page.width, page.height) != 0 &&
                  fault_.empty());
    if (alpha == EXTRASAMPLE_ASSOCALPHA) divide_by_alpha(image.pixels);
    if (alpha == EXTRASAMPLE_UNSPECIFIED) image.pixels = image.pixels.slice(2, 0, 3);
    return image;
  }

 private:
  static TiffDecoder& from(void* user) { return *static_cast<TiffDecoder*>(user); }

  TIFF* open() {
    std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> const options(
        TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree);
    TIFFOpenOptionsSetErrorHandlerExtR(options.get(), on_message<true>, this);
    TIFFOpenOptionsSetWarningHandlerExtR(options.get(), on_message<false>, this);
    TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(), 8 * most_image_pixels);
    auto const close = [](void* /*user*/) { return 0; };
    auto const size = [](void* user) -> toff_t { return from(user).file_.size(); };
    return TIFFClientOpenExt("TIFF", "rm", this, read, read, seek, close, size, nullptr, nullptr,
                             options.get());
  }

  void require_sound(bool holds) const {
    require<Undecodable>(!ran_out_, cut_short);
    require<Undecodable>(holds, fault_.empty() ? "the file is damaged" : fault_);
  }

  /// Returns the kind of the file's alpha, and has libtiff leave the colours beside it unchanged.
  static std::uint16_t take_alpha_as_stored(TIFF* tiff) {
    std::uint16_t count = 0;
    std::uint16_t* kinds = nullptr;
    if (TIFFGetField(tiff, TIFFTAG_EXTRASAMPLES, &count, &kinds) == 0 || count == 0)
      return EXTRASAMPLE_UNSPECIFIED;
    return std::exchange(kinds[0], std::uint16_t{EXTRASAMPLE_ASSOCALPHA});
  }

  static void divide_by_alpha(View<std::uint8_t, 3> rgba) {
    for (auto* pixel = rgba.data(); pixel != rgba.data() + rgba.size(); pixel += 4) {
      for (int c = 0; c < 3 && pixel[3] > 0; ++c)
        pixel[c] = static_cast<std::uint8_t>(std::min(255, pixel[c] * 255 / pixel[3]));
    }
  }

  /// The JPEG and fax codecs only warn of missing pixels.
  template <bool IsError>
  static int on_message(TIFF* /*tiff*/, void* user, char const* /*module*/, char const* format,
                        va_list values) {
    char message[256];
    std::vsnprintf(message, sizeof message, format, values);
    auto const says = [&](char const* word) { return std::strstr(message, word) != nullptr; };
    if (from(user).fault_.empty() && (IsError || says("Premature") || says("Corrupt JPEG")))
      from(user).fault_ = message;
    return 1;
  }

  static tmsize_t read(void* user, void* target, tmsize_t wanted) {
    TiffDecoder& self = from(user);
    std::size_t const count =
        self.file_.copy(static_cast<char*>(target), static_cast<std::size_t>(wanted),
                        std::min<toff_t>(self.position_, self.file_.size()));
    self.position_ += count;
    self.ran_out_ |= static_cast<tmsize_t>(count) < wanted;
    return static_cast<tmsize_t>(count);
  }

  static toff_t seek(void* user, toff_t offset, int whence) {
    TiffDecoder& self = from(user);
    toff_t const origin = whence == SEEK_CUR ? self.position_ : self.file_.size();
    return self.position_ = whence == SEEK_SET ? offset : origin + offset;
  }

  std::string_view file_;
  toff_t position_ = 0;
  bool ran_out_ = false;
  std::string fault_;
};

}  // namespace ccnn::detail
