// JPEG, through libjpeg-turbo.
#pragma once

#include <algorithm>
#include <cstdio>
#include <string_view>
#include <vector>

#include <jpeglib.h>
// It needs jpeglib.h first.
#include <jerror.h>

#include "ccnn/io/detail/decoders/decoded.hpp"
#include "ccnn/io/detail/decoders/orientation.hpp"

namespace ccnn::detail {

class JpegDecoder {
 public:
  /// A broken download often ends in zeros, which would pass for coded pixels. Two may be real.
  explicit JpegDecoder(std::string_view file)
      : file_(file.substr(0, file.find_last_not_of('\0') + 3)) {
    jpeg_.err = jpeg_std_error(&errors_);
    errors_.error_exit = refuse;
    errors_.emit_message = on_message;
    jpeg_create_decompress(&jpeg_);
    jpeg_.client_data = this;
  }
  JpegDecoder(JpegDecoder const&) = delete;
  JpegDecoder& operator=(JpegDecoder const&) = delete;
  ~JpegDecoder() { jpeg_destroy_decompress(&jpeg_); }

  /// At a half, a quarter or an eighth, if the shorter side then still has `least_side` pixels.
  [[nodiscard]] Decoded decode(double least_side) {
    jpeg_mem_src(&jpeg_, reinterpret_cast<unsigned char const*>(file_.data()), file_.size());
    jpeg_read_header(&jpeg_, TRUE);
    require_within_limit(jpeg_.image_height, jpeg_.image_width);
    double const side = std::min(jpeg_.image_height, jpeg_.image_width);
    jpeg_.scale_num = jpeg_.scale_denom = 1;
    while (jpeg_.scale_denom < 8 && side >= 2 * jpeg_.scale_denom * least_side)
      jpeg_.scale_denom *= 2;
    jpeg_start_decompress(&jpeg_);

    bool const has_inks = jpeg_.out_color_space == JCS_CMYK;
    require<Undecodable>(jpeg_.out_color_space != JCS_UNKNOWN, "it is not grey, RGB or CMYK");
    auto image = Decoded::with_room(jpeg_.output_height, jpeg_.output_width,
                                    has_inks ? 3 : jpeg_.output_components);
    std::vector<std::uint8_t> inks(has_inks ? std::size_t{4} * jpeg_.output_width : 0);
    while (jpeg_.output_scanline < jpeg_.output_height) {
      std::uint8_t* const row = &image.pixels(jpeg_.output_scanline, 0, 0);
      JSAMPROW target = has_inks ? inks.data() : row;
      jpeg_read_scanlines(&jpeg_, &target, 1);
      if (has_inks) inks_to_rgb(inks, row);
    }
    require<Undecodable>(has_every_scan(), cut_short);
    image.whole = {jpeg_.image_height, jpeg_.image_width};
    image.reduction = jpeg_.scale_denom;
    image.orientation = jpeg_orientation(file_);
    return image;
  }

 private:
  [[noreturn]] static void refuse(j_common_ptr jpeg) {
    char message[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, message);
    throw Undecodable(static_cast<JpegDecoder*>(jpeg->client_data)->ran_out_ ? cut_short : message);
  }

  /// libjpeg only warns where it makes pixels up. So a warning is an error, unless it is harmless.
  static void on_message(j_common_ptr jpeg, int level) {
    int const code = jpeg->err->msg_code;
    bool const is_harmless = level >= 0 || code == JWRN_EXTRANEOUS_DATA ||
                             code == JWRN_JFIF_MAJOR || code == JWRN_ADOBE_XFORM ||
                             code == JWRN_NOT_SEQUENTIAL;
    if (code == JWRN_JPEG_EOF) {  // Perhaps only the end marker is missing.
      static_cast<JpegDecoder*>(jpeg->client_data)->ran_out_ = true;
    } else if (!is_harmless) {
      refuse(jpeg);
    }
  }

  /// libjpeg says nothing of a file that ends between two scans, or within arithmetic code.
  [[nodiscard]] bool has_every_scan() const {
    for (int c = 0; c < jpeg_.num_components; ++c) {
      if (jpeg_.comp_info[c].quant_table == nullptr) return false;
      if (jpeg_.coef_bits == nullptr || !ran_out_) continue;
      if (std::count(jpeg_.coef_bits[c], jpeg_.coef_bits[c] + DCTSIZE2, 0) < DCTSIZE2) return false;
    }
    return !ran_out_ || jpeg_.arith_code == FALSE;
  }

  /// Each ink is stored as the light that it leaves, as Adobe's programs do.
  static void inks_to_rgb(std::vector<std::uint8_t> const& inks, std::uint8_t* rgb) {
    for (std::size_t at = 0; at < inks.size(); at += 4) {
      for (std::size_t c = 0; c < 3; ++c)
        *rgb++ = static_cast<std::uint8_t>((inks[at + c] * inks[at + 3] + 127) / 255);
    }
  }

  std::string_view file_;
  jpeg_error_mgr errors_{};
  jpeg_decompress_struct jpeg_{};
  bool ran_out_ = false;
};

}  // namespace ccnn::detail
