// What a file says that its samples mean.
#pragma once

#include "ccnn/io/images/detail/bit_depth.hpp"

namespace ccnn::detail {

inline constexpr char const* damaged_profile = "its colour profile is damaged";

enum class ColourModel : std::uint8_t { grey, rgb, cmyk, lab };

/// Without alpha.
inline Index channels_of(ColourModel model) {
  return model == ColourModel::grey ? 1 : model == ColourModel::cmyk ? 4 : 3;
}

/// Of grey or RGB, with or without alpha.
inline ColourModel colour_model_of(Index channels) {
  return channels < 3 ? ColourModel::grey : ColourModel::rgb;
}

/// A colour space by its numbers in ITU-T H.273, as HEIC, AVIF and PNG may give it.
struct ColourCodes {
  static constexpr int unspecified = 2;

  int primaries = unspecified;
  int transfer = unspecified;

  [[nodiscard]] bool has_srgb_primaries() const { return primaries <= unspecified; }

  /// The curves of television count too, since viewers show a still picture with sRGB's.
  [[nodiscard]] bool has_srgb_curve() const {
    return transfer <= unspecified || transfer == 6 || transfer == 7 ||
           (11 <= transfer && transfer <= 15);
  }

  /// PQ and HLG.
  [[nodiscard]] bool is_hdr() const { return transfer == 16 || transfer == 18; }
};

struct Colours {
  ColourModel model = ColourModel::rgb;
  std::string profile{};  ///< ICC. It comes before the codes.
  ColourCodes codes{};
  int bits = 0;  ///< How many of a 16-bit sample are in use, or 0 if the file does not say.
  bool is_inverted = false;
  bool is_premultiplied = false;
};

}  // namespace ccnn::detail
