// HEIC and AVIF, through libheif 1.15 or later.
#pragma once

#include <libheif/heif.h>

#include "ccnn/io/images/detail/heif_boxes.hpp"
#include "ccnn/io/images/detail/to_srgb.hpp"

namespace ccnn::detail {

inline void require_heif(heif_error const& error) {
  if (error.code == heif_error_Ok) return;
  bool const lacks_codec = error.subcode == heif_suberror_Unsupported_codec ||
                           error.code == heif_error_Plugin_loading_error;
  fail<Undecodable>(error.message, lacks_codec ? "; libheif needs its plugin libde265 for HEIC, "
                                                 "and dav1d or aomdec for AVIF"
                                               : "");
}

using HeifImage = std::unique_ptr<heif_image, void (*)(heif_image const*)>;
using HeifCodes = std::unique_ptr<heif_color_profile_nclx, void (*)(heif_color_profile_nclx*)>;

/// Null if the file has none.
inline HeifCodes heif_codes(heif_image_handle const* photo) {
  heif_color_profile_nclx* codes = nullptr;
  bool const has_them =
      heif_image_handle_get_nclx_color_profile(photo, &codes).code == heif_error_Ok;
  return {has_them ? codes : nullptr, heif_nclx_color_profile_free};
}

inline Colours heif_colours(heif_image_handle const* photo) {
  Colours colours{.bits = heif_image_handle_get_luma_bits_per_pixel(photo),
                  .is_premultiplied = heif_image_handle_is_premultiplied_alpha(photo) != 0};
  colours.profile.resize(heif_image_handle_get_raw_color_profile_size(photo));
  if (!colours.profile.empty())
    require_heif(heif_image_handle_get_raw_color_profile(photo, colours.profile.data()));
  if (HeifCodes const codes = heif_codes(photo))
    colours.codes = {codes->color_primaries, codes->transfer_characteristics};
  return colours;
}

/// Unless it is strict, libheif leaves out the tiles that it cannot decode. But then it also
/// refuses a reserved number in the coded picture's own description of its colours, which does no
/// harm.
inline HeifImage heif_image_of(heif_image_handle const* photo, heif_colorspace space,
                               heif_chroma layout, bool is_strict = true) {
  std::unique_ptr<heif_decoding_options, void (*)(heif_decoding_options*)> const options(
      heif_decoding_options_alloc(), heif_decoding_options_free);
  options->strict_decoding = is_strict ? 1 : 0;
  heif_image* made = nullptr;
  heif_error const error = heif_decode_image(photo, &made, space, layout, options.get());
  HeifImage image(made, heif_image_release);
  if (is_strict && (error.subcode == heif_suberror_Unknown_NCLX_color_primaries ||
                    error.subcode == heif_suberror_Unknown_NCLX_transfer_characteristics ||
                    error.subcode == heif_suberror_Unknown_NCLX_matrix_coefficients))
    return heif_image_of(photo, space, layout, /*is_strict=*/false);
  require_heif(error);
  return image;
}

/// (height, width, channels)
template <class Sample>
View<Sample const, 3> heif_plane(HeifImage const& image, heif_channel plane, Index channels) {
  int stride = 0;
  auto const* const rows = heif_image_get_plane_readonly(image.get(), plane, &stride);
  Index const bytes = sizeof(Sample);
  require<Undecodable>(
      rows != nullptr && heif_image_get_bits_per_pixel(image.get(), plane) == 8 * bytes * channels,
      "its pixels are not as deep as it says");
  return {reinterpret_cast<Sample const*>(rows),
          {heif_image_get_height(image.get(), plane), heif_image_get_width(image.get(), plane),
           channels},
          {stride / bytes, channels, 1}};
}

/// Television's levels run from 16 to 235. libheif stretches them only in a picture with chroma.
template <class Sample>
void stretch_monochrome(heif_image_handle const* photo, int bits, View<Sample, 3> grey) {
  HeifImage const stored = heif_image_of(photo, heif_colorspace_undefined, heif_chroma_undefined);
  if (heif_image_get_chroma_format(stored.get()) != heif_chroma_monochrome) return;
  auto const luma = heif_plane<Sample>(stored, heif_channel_Y, 1);
  Index const full = (1 << bits) - 1;
  Index const unit = (full + 1) / 256;
  for (Index y = 0; y < std::min(luma.extent(0), grey.extent(0)); ++y) {
    for (Index x = 0; x < std::min(luma.extent(1), grey.extent(1)); ++x) {
      Index const level = ((luma(y, x, 0) - 16 * unit) * full + 109 * unit) / (219 * unit);
      grey(y, x, 0) = static_cast<Sample>(std::clamp<Index>(level, 0, full));
    }
  }
}

template <class Sample>
bool is_grey_throughout(View<Sample const, 3> rgb) {
  for (Index y = 0; y < rgb.extent(0); ++y) {
    for (Index x = 0; x < rgb.extent(1); ++x) {
      if (rgb(y, x, 0) != rgb(y, x, 1) || rgb(y, x, 0) != rgb(y, x, 2)) return false;
    }
  }
  return true;
}

template <class Sample>
Decoded heif_pixels(heif_image_handle const* photo, Colours colours) {
  bool const has_alpha = heif_image_handle_has_alpha_channel(photo) != 0;
  heif_chroma const layout =
      sizeof(Sample) == 1
          ? (has_alpha ? heif_chroma_interleaved_RGBA : heif_chroma_interleaved_RGB)
          : (has_alpha ? heif_chroma_interleaved_RRGGBBAA_LE : heif_chroma_interleaved_RRGGBB_LE);
  HeifImage const decoded = heif_image_of(photo, heif_colorspace_RGB, layout);
  auto rgb = heif_plane<Sample>(decoded, heif_channel_interleaved, has_alpha ? 4 : 3);
  // libheif 1.15 cannot say beforehand that a picture is grey.
  bool const is_grey =
      !IccProfile(colours.profile).is_for(ColourModel::rgb) && is_grey_throughout(rgb);
  if (is_grey) {
    colours.model = ColourModel::grey;
    rgb = rgb.slice(2, 2, rgb.extent(2) - 2);
  }
  auto image = Raster<Sample>::copy_of(rgb);
  if (HeifCodes const codes = heif_codes(photo); is_grey && codes && codes->full_range_flag == 0)
    stretch_monochrome(photo, colours.bits, image.pixels);
  return to_srgb(std::move(image), colours);
}

/// The primary image. libheif turns and crops it as its boxes say, which EXIF only repeats.
inline Decoded decode_heif(std::string_view file) {
  [[maybe_unused]] static heif_error const plugins = heif_init(nullptr);
  std::string const plain = with_plain_references(file);
  std::unique_ptr<heif_context, void (*)(heif_context*)> const context(heif_context_alloc(),
                                                                       heif_context_free);
  heif_context_set_max_decoding_threads(context.get(), 0);  // Each core has a file of its own.
  require_heif(heif_context_read_from_memory_without_copy(context.get(), plain.data(), plain.size(),
                                                          nullptr));
  heif_image_handle* found = nullptr;
  require_heif(heif_context_get_primary_image_handle(context.get(), &found));
  std::unique_ptr<heif_image_handle, void (*)(heif_image_handle const*)> const photo(
      found, heif_image_handle_release);
  require_within_limit(heif_image_handle_get_height(found), heif_image_handle_get_width(found));
  Colours const colours = heif_colours(found);
  return colours.bits > 8 ? heif_pixels<std::uint16_t>(found, colours)
                          : heif_pixels<std::uint8_t>(found, colours);
}

}  // namespace ccnn::detail
