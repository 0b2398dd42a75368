// From a file's samples to bytes of sRGB or grey, with plain alpha.
#pragma once

#include <limits>

#include "ccnn/io/images/detail/colours.hpp"
#include "ccnn/io/images/detail/decoded.hpp"
#include "ccnn/io/images/detail/icc_profile.hpp"
#ifdef CCNN_WITH_LCMS
#include "ccnn/io/images/detail/lcms.hpp"
#endif

namespace ccnn::detail {

/// Whether the colours are other than sRGB, or than inks with no profile.
inline bool needs_conversion(Colours const& colours) {
  if (IccProfile const profile(colours.profile); profile.is_for(colours.model))
    return !profile.is_srgb();
  require<Undecodable>(!colours.codes.is_hdr(),
                       "its range is HDR's, by PQ or HLG, and has no one rendering in sRGB");
  return colours.model == ColourModel::lab || !colours.codes.has_srgb_curve() ||
         (colours.model == ColourModel::rgb && !colours.codes.has_srgb_primaries());
}

/// A profile or a conversion gives each of the 65,536 levels its meaning.
inline void widen(View<std::uint16_t, 3> pixels, Colours const& colours) {
  Index const count = channels_of(colours.model);
  bool const is_managed =
      IccProfile(colours.profile).is_for(colours.model) || needs_conversion(colours);
  int const stated = colours.bits == 0 && is_managed ? 16 : colours.bits;
  int const bits = bits_in_use(pixels.slice(2, 0, count), stated);
  widen(pixels.slice(2, 0, count), bits);
  if (pixels.extent(2) == count) return;
  auto const alpha = pixels.slice(2, count, 1);
  widen(alpha, std::max(bits, bits_in_use(alpha, stated)));
}

/// Undoes premultiplication and inversion. `count` channels are colours.
template <class Sample>
void straighten(View<Sample, 3> pixels, Index count, Colours const& colours) {
  constexpr unsigned full = std::numeric_limits<Sample>::max();
  bool const divides = colours.is_premultiplied && pixels.extent(2) > count;
  if (!divides && !colours.is_inverted) return;
  Sample* const end = pixels.data() + pixels.size();
  if (pixels.extent(2) == count) {
    std::transform(pixels.data(), end, pixels.data(), std::bit_not<Sample>());
    return;
  }
  for (Sample* pixel = pixels.data(); pixel != end; pixel += pixels.extent(2)) {
    for (Index c = 0; c < count; ++c) {
      unsigned value = pixel[c];
      if (divides && pixel[count] > 0) value = std::min(full, value * full / pixel[count]);
      pixel[c] = static_cast<Sample>(colours.is_inverted ? full - value : value);
    }
  }
}

template <class Sample>
std::uint8_t high_byte(Sample sample) {
  return static_cast<std::uint8_t>(sample >> 8 * (sizeof(Sample) - 1));
}

/// With no profile, each ink takes away its share of one colour, and black of all three.
template <class Sample>
void inks_to_rgb(View<Sample, 3> inks, View<std::uint8_t, 3> rgb) {
  for (Index i = 0; i < inks.extent(0) * inks.extent(1); ++i) {
    auto const left = [&](Index c) { return 255 - high_byte(inks.data()[i * inks.extent(2) + c]); };
    for (Index c = 0; c < 3; ++c)
      rgb.data()[i * rgb.extent(2) + c] =
          static_cast<std::uint8_t>((left(c) * left(3) + 127) / 255);
  }
}

/// Bytes of sRGB are returned untouched.
template <class Sample>
// NOLINTNEXTLINE(performance-unnecessary-value-param): it writes to the pixels, so it takes them.
Decoded to_srgb(Raster<Sample> stored, Colours const& colours) {
  auto const source = stored.pixels;
  Index const count = channels_of(colours.model);
  bool const has_inks = colours.model == ColourModel::cmyk;
  bool const converts = needs_conversion(colours);
  if constexpr (sizeof(Sample) == 2) widen(source, colours);
  straighten(source, count, colours);
  if constexpr (sizeof(Sample) == 1) {
    if (!converts && !has_inks) return stored;
  }

  Index const channels = source.extent(2) - (has_inks ? 1 : 0);
  Decoded image = Decoded::with_room(source.extent(0), source.extent(1), channels);
  auto const target = image.pixels;
  if (converts) {
#ifdef CCNN_WITH_LCMS
    convert_with_lcms(source, colours, target);
#else
    throw Undecodable("its colours are not sRGB, and this program was built without liblcms2");
#endif
  } else if (has_inks) {
    inks_to_rgb(source, target);
  } else {
    std::transform(source.data(), source.data() + source.size(), target.data(), high_byte<Sample>);
  }
  for (Index i = 1; source.extent(2) > count && i <= source.extent(0) * source.extent(1); ++i)
    target.data()[i * channels - 1] = high_byte(source.data()[i * source.extent(2) - 1]);
  return {image.memory, target, stored.whole, stored.reduction, stored.orientation};
}

}  // namespace ccnn::detail
