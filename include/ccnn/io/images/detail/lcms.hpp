// Conversion to sRGB, through Little CMS.
#pragma once

#include <lcms2.h>

#include <map>

#include "ccnn/io/images/detail/colours.hpp"
#include "ccnn/io/images/detail/decoded.hpp"
#include "ccnn/io/images/detail/icc_profile.hpp"

namespace ccnn::detail {

using CmsProfile = std::unique_ptr<void, cmsBool (*)(cmsHPROFILE)>;
using CmsTransform = std::unique_ptr<void, void (*)(cmsHTRANSFORM)>;

/// The profile that the codes stand for.
inline CmsProfile profile_of(ColourCodes codes, bool is_grey) {
  struct Gamut {
    int code;
    cmsCIExyYTRIPLE primaries;
    cmsCIExyY white{0.3127, 0.3290, 1};
  };
  static constexpr Gamut gamuts[] = {
      {1, {{0.640, 0.330, 1}, {0.300, 0.600, 1}, {0.150, 0.060, 1}}},
      {4, {{0.670, 0.330, 1}, {0.210, 0.710, 1}, {0.140, 0.080, 1}}, {0.310, 0.316, 1}},
      {5, {{0.640, 0.330, 1}, {0.290, 0.600, 1}, {0.150, 0.060, 1}}},
      {6, {{0.630, 0.340, 1}, {0.310, 0.595, 1}, {0.155, 0.070, 1}}},
      {7, {{0.630, 0.340, 1}, {0.310, 0.595, 1}, {0.155, 0.070, 1}}},
      {9, {{0.708, 0.292, 1}, {0.170, 0.797, 1}, {0.131, 0.046, 1}}},
      {11, {{0.680, 0.320, 1}, {0.265, 0.690, 1}, {0.150, 0.060, 1}}, {0.314, 0.351, 1}},
      {12, {{0.680, 0.320, 1}, {0.265, 0.690, 1}, {0.150, 0.060, 1}}}};
  int const primaries = is_grey || codes.has_srgb_primaries() ? 1 : codes.primaries;
  auto const* const gamut = std::find_if(std::begin(gamuts), std::end(gamuts),
                                         [&](Gamut const& one) { return one.code == primaries; });
  int const transfer = codes.transfer;
  double const gamma = transfer == 4 ? 2.2 : transfer == 5 ? 2.8 : transfer == 8 ? 1 : 0;
  require<Undecodable>(gamut != std::end(gamuts) && (gamma > 0 || codes.has_srgb_curve()),
                       "its colour space is a rare one, with the primaries ", codes.primaries,
                       " and the transfer ", transfer, " of ITU-T H.273");

  constexpr double srgb[] = {2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045};
  std::unique_ptr<cmsToneCurve, void (*)(cmsToneCurve*)> const curve(
      gamma > 0 ? cmsBuildGamma(nullptr, gamma) : cmsBuildParametricToneCurve(nullptr, 4, srgb),
      cmsFreeToneCurve);
  cmsToneCurve* const curves[] = {curve.get(), curve.get(), curve.get()};
  return {is_grey ? cmsCreateGrayProfile(cmsD50_xyY(), curve.get())
                  : cmsCreateRGBProfile(&gamut->white, &gamut->primaries, curves),
          cmsCloseProfile};
}

inline CmsProfile profile_of(Colours const& colours) {
  if (IccProfile(colours.profile).is_for(colours.model)) {
    auto const size = static_cast<cmsUInt32Number>(colours.profile.size());
    return {cmsOpenProfileFromMem(colours.profile.data(), size), cmsCloseProfile};
  }
  if (colours.model == ColourModel::lab) return {cmsCreateLab4Profile(nullptr), cmsCloseProfile};
  return profile_of(colours.codes, colours.model == ColourModel::grey);
}

/// From samples of so many bytes to bytes of sRGB, or of grey with its curve. It passes over alpha.
inline CmsTransform transform_to_srgb(Colours const& colours, unsigned bytes, bool has_alpha) {
  constexpr cmsUInt32Number formats[] = {TYPE_GRAY_8, TYPE_RGB_8, TYPE_CMYK_8, TYPE_Lab_8};
  bool const is_grey = colours.model == ColourModel::grey;
  cmsUInt32Number const alpha = EXTRA_SH(has_alpha ? 1U : 0U);
  cmsUInt32Number const from = formats[static_cast<int>(colours.model)] - 1 + bytes;
  // Only for 8-bit RGB is the quick way as good. The others' coarse tables are levels off in
  // shadows, and at the edge of sRGB's gamut. Inks come as such a table anyway.
  bool const is_quick = from == TYPE_RGB_8 || colours.model == ColourModel::cmyk;
  cmsUInt32Number const flags = is_quick              ? 0
                                : from == TYPE_GRAY_8 ? cmsFLAGS_GRIDPOINTS(255)
                                                      : cmsFLAGS_NOOPTIMIZE;
  CmsProfile const source = profile_of(colours);
  require<Undecodable>(source != nullptr, damaged_profile);
  CmsTransform transform(
      cmsCreateTransform(source.get(), from | alpha, profile_of({}, is_grey).get(),
                         formats[is_grey ? 0 : 1] | alpha, INTENT_PERCEPTUAL, flags),
      cmsDeleteTransform);
  require<Undecodable>(transform != nullptr, damaged_profile);
  return transform;
}

/// Writes all but the target's alpha.
template <class Sample>
void convert_with_lcms(View<Sample, 3> source, Colours const& colours,
                       View<std::uint8_t, 3> target) {
  // To make a transform takes longer than to apply it to a small image, and a data set has few.
  constexpr std::size_t most_kept = 16;
  thread_local std::map<std::string, CmsTransform> kept;
  std::string key = text(static_cast<int>(colours.model), ' ', source.extent(2), ' ',
                         colours.codes.primaries, ' ', colours.codes.transfer, ' ') +
                    colours.profile;
  auto found = kept.find(key);
  if (found == kept.end()) {
    if (kept.size() == most_kept) kept.clear();
    bool const has_alpha = source.extent(2) > channels_of(colours.model);
    found =
        kept.emplace(std::move(key), transform_to_srgb(colours, sizeof(Sample), has_alpha)).first;
  }
  cmsDoTransform(found->second.get(), source.data(), target.data(),
                 static_cast<cmsUInt32Number>(source.extent(0) * source.extent(1)));
}

}  // namespace ccnn::detail
