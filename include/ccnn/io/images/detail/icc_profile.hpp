// Enough of an ICC profile to tell that it asks for no conversion, as most do.
#pragma once

#include <cmath>

#include "ccnn/io/files/detail/file.hpp"
#include "ccnn/io/images/detail/colours.hpp"

namespace ccnn::detail {

class IccProfile {
 public:
  explicit IccProfile(std::string_view bytes) : bytes_(bytes) {}

  /// Editors leave a profile behind when they convert an image to grey or from CMYK.
  [[nodiscard]] bool is_for(ColourModel model) const {
    constexpr std::string_view spaces[] = {"GRAY", "RGB ", "CMYK", "Lab "};
    return part(36, 4) == "acsp" && part(16, 4) == spaces[static_cast<int>(model)];
  }

  /// Whether it is sRGB, or grey with sRGB's curve, to about a level. There are many such files.
  [[nodiscard]] bool is_srgb() const {
    if (!tag("A2B0").empty()) return false;  // A table comes before the curves.
    if (is_for(ColourModel::grey)) return part(20, 4) == "XYZ " && is_srgb_curve(tag("kTRC"));
    // Its primaries under D50.
    return is_near(tag("rXYZ"), {0.4361, 0.2225, 0.0139}) && is_srgb_curve(tag("rTRC")) &&
           is_near(tag("gXYZ"), {0.3851, 0.7169, 0.0971}) && is_srgb_curve(tag("gTRC")) &&
           is_near(tag("bXYZ"), {0.1431, 0.0606, 0.7141}) && is_srgb_curve(tag("bTRC"));
  }

 private:
  [[nodiscard]] std::string_view part(std::size_t at, std::size_t size) const {
    return bytes_.substr(std::min(at, bytes_.size()), size);
  }

  [[nodiscard]] std::string_view tag(std::string_view name) const {
    std::size_t const end = std::min(132 + 12 * integer_at(bytes_, 128, 4), bytes_.size());
    for (std::size_t at = 132; at < end; at += 12) {
      if (part(at, 4) == name)
        return part(integer_at(bytes_, at + 4, 4), integer_at(bytes_, at + 8, 4));
    }
    return {};
  }

  static double fixed_point(std::string_view tag, std::size_t at) {
    return static_cast<std::int32_t>(integer_at(tag, at, 4)) / 65536.0;
  }

  static bool is_near(std::string_view tag, double const (&xyz)[3]) {
    for (std::size_t i = 0; i < 3; ++i) {
      if (std::abs(fixed_point(tag, 8 + 4 * i) - xyz[i]) > 0.001) return false;
    }
    return true;
  }

  /// The light for a level from 0 to under 1, or -1 if the curve has no form that sRGB's can take.
  static double light_at(std::string_view curve, double level) {
    if (std::size_t const count = integer_at(curve, 8, 4); curve.starts_with("curv") && count > 1) {
      double const place = level * static_cast<double>(count - 1);
      auto const entry = [&](double i) {
        return static_cast<double>(integer_at(curve, 12 + 2 * static_cast<std::size_t>(i), 2));
      };
      return std::lerp(entry(place), entry(place + 1), place - std::floor(place)) / 65535;
    }
    if (!curve.starts_with("para") || integer_at(curve, 8, 2) != 3) return -1;
    auto const p = [&](std::size_t i) { return fixed_point(curve, 12 + 4 * i); };
    return level < p(4) ? p(3) * level : std::pow(std::max(0.0, p(1) * level + p(2)), p(0));
  }

  static bool is_srgb_curve(std::string_view curve) {
    for (int level = 0; level < 255; level += 14) {
      double const light = light_at(curve, level / 255.0);
      double const srgb =
          light < 0.0031308 ? 12.92 * light : 1.055 * std::pow(light, 1 / 2.4) - 0.055;
      if (std::abs(255 * srgb - level) > 1) return false;
    }
    return true;
  }

  std::string_view bytes_;
};

}  // namespace ccnn::detail
