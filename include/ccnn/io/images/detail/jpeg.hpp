// JPEG, through libjpeg-turbo.
#pragma once

#include <jpeglib.h>  // On Debian or Ubuntu: sudo apt install libjpeg-dev
// It needs jpeglib.h first.
#include <jerror.h>

#include "ccnn/io/images/detail/orientation.hpp"
#include "ccnn/io/images/detail/to_srgb.hpp"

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

    require<Undecodable>(jpeg_.out_color_space != JCS_UNKNOWN, "it is not grey, RGB or CMYK");
    Colours colours{.model = colour_model_of(jpeg_.output_components),
                    .profile = jpeg_profile(file_)};
    if (jpeg_.out_color_space == JCS_CMYK) {
      colours.model = ColourModel::cmyk;
      colours.is_inverted = true;  // As Adobe's programs store inks.
    }
    auto image =
        Decoded::with_room(jpeg_.output_height, jpeg_.output_width, jpeg_.output_components);
    while (jpeg_.output_scanline < jpeg_.output_height) {
      JSAMPROW row = &image.pixels(jpeg_.output_scanline, 0, 0);
      jpeg_read_scanlines(&jpeg_, &row, 1);
    }
    require<Undecodable>(has_every_scan(), cut_short);
    image.whole = {jpeg_.image_height, jpeg_.image_width};
    image.reduction = jpeg_.scale_denom;
    image.orientation = jpeg_orientation(file_);
    return to_srgb(std::move(image), colours);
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

  /// libjpeg says nothing of a file that ends between two scans, with an end marker or without, or
  /// within arithmetic code.
  [[nodiscard]] bool has_every_scan() const {
    for (int c = 0; c < jpeg_.num_components; ++c) {
      if (jpeg_.comp_info[c].quant_table == nullptr) return false;
      if (jpeg_.coef_bits == nullptr) continue;
      if (std::count(jpeg_.coef_bits[c], jpeg_.coef_bits[c] + DCTSIZE2, 0) < DCTSIZE2) return false;
    }
    return !ran_out_ || jpeg_.arith_code == FALSE;
  }

  std::string_view file_;
  jpeg_error_mgr errors_{};
  jpeg_decompress_struct jpeg_{};
  bool ran_out_ = false;
};

}  // namespace ccnn::detail
