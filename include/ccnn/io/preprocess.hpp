// From decoded pixels to a model's input: the centre square, resized, in grey or colour.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "ccnn/core/tensor.hpp"

namespace ccnn {

struct ImageFormat {
  Index size = 32;     ///< The side in pixels, at most 4,096.
  double crop = 1;     ///< The centre square's fraction of the shorter side.
  Index channels = 1;  ///< 1 or 3.

  [[nodiscard]] Shape<3> shape() const {
    detail::require(
        0 < size && size <= 4096 && 0 < crop && crop <= 1 && (channels == 1 || channels == 3),
        "ImageFormat: the size (", size, ") must be 1 to 4096, the crop (", crop,
        ") over 0 and at most 1, and the channels (", channels, ") 1 or 3");
    return {size, size, channels};
  }
};

namespace detail {

/// The source pixels that make up one resized pixel.
struct Taps {
  Index first = 0;
  std::vector<float> weights;
};

/// A triangle filter, widened when shrinking so that every source pixel counts.
inline std::vector<Taps> resize_taps(Index extent, double window, Index size) {
  double const step = window / static_cast<double>(size);
  double const reach = std::max(step, 1.0);
  std::vector<Taps> all;
  for (Index i = 0; i < size; ++i) {
    double const centre =
        (static_cast<double>(extent) - window) / 2 + (static_cast<double>(i) + 0.5) * step - 0.5;
    Taps taps{std::max<Index>(0, static_cast<Index>(std::ceil(centre - reach))), {}};
    float sum = 0;
    for (Index j = taps.first; j < extent && static_cast<double>(j) < centre + reach; ++j) {
      sum += taps.weights.emplace_back(1 - std::abs(static_cast<double>(j) - centre) / reach);
    }
    for (float& weight : taps.weights) weight /= sum;
    all.push_back(std::move(taps));
  }
  return all;
}

/// Grey is ITU-R 601 luma; grey as colour repeats.
inline float channel_of(View<std::uint8_t const, 3> image, Index y, Index x, Index channel,
                        Index channels) {
  auto const at = [&](Index c) { return static_cast<float>(image(y, x, c)); };
  if (image.extent(2) < 3) return at(0);
  return channels == 3 ? at(channel) : 0.299F * at(0) + 0.587F * at(1) + 0.114F * at(2);
}

/// sums += weight · row `y` of the image, which has as many columns as `sums` (columns, Channels).
template <int Channels>
void add_row(View<std::uint8_t const, 3> image, Index y, float weight, float* sums) {
  Index const columns = image.extent(1);
  if (image.extent(2) == Channels && image.stride(1) == Channels && image.stride(2) == 1) {
    std::uint8_t const* const bytes = &image(y, 0, 0);
    CCNN_INDEPENDENT
    for (Index i = 0; i < columns * Channels; ++i) sums[i] += weight * static_cast<float>(bytes[i]);
    return;
  }
  for (Index x = 0; x < columns; ++x) {
    for (int c = 0; c < Channels; ++c)
      sums[x * Channels + c] += weight * channel_of(image, y, x, c, Channels);
  }
}

/// Down the columns first, which takes whole rows at a time.
template <int Channels>
void resize(View<std::uint8_t const, 3> image, std::vector<Taps> const& down,
            std::vector<Taps> const& across, View<std::uint8_t, 3> target) {
  Index const left = across.front().first;
  Index const columns = across.back().first + std::ssize(across.back().weights) - left;
  Tensor<float, 2> row(Shape{columns, Channels});
  for (Index y = 0; auto const& vertical : down) {
    std::fill_n(row.data(), row.size(), 0.0F);
    for (Index source = vertical.first; float const weight : vertical.weights)
      add_row<Channels>(image.slice(1, left, columns), source++, weight, row.data());
    for (Index x = 0; auto const& horizontal : across) {
      float sums[Channels];
      std::fill_n(sums, Channels, 0.5F);
      float const* source = row.data() + (horizontal.first - left) * Channels;
      for (float const weight : horizontal.weights) {
        for (float& sum : sums) sum += weight * *source++;
      }
      for (int c = 0; c < Channels; ++c)
        target(y, x, c) = static_cast<std::uint8_t>(std::min(sums[c], 255.0F));
      ++x;
    }
    ++y;
  }
}

}  // namespace detail

/// `image` is (height, width, channels): grey or RGB, with or without an alpha channel, which is
/// ignored. `target` has the format's shape.
inline void preprocess(View<std::uint8_t const, 3> image, ImageFormat const& format,
                       View<std::uint8_t, 3> target) {
  detail::require<ShapeError>(
      !image.empty() && image.extent(2) <= 4 && target.shape() == format.shape(),
      "preprocess: cannot turn an image of shape ", image.shape(), " into one of shape ",
      target.shape(), " in the format ", format.shape());
  double const window =
      format.crop * static_cast<double>(std::min(image.extent(0), image.extent(1)));
  auto const down = detail::resize_taps(image.extent(0), window, format.size);
  auto const across = detail::resize_taps(image.extent(1), window, format.size);
  if (format.channels == 3) return detail::resize<3>(image, down, across, target);
  detail::resize<1>(image, down, across, target);
}

}  // namespace ccnn
