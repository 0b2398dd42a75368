// Resizing with a triangle filter, over a ground if the image has alpha.
#pragma once

#include <cmath>
#include <vector>

#include "ccnn/data/preprocess.hpp"  // NOLINT(misc-header-include-cycle)

namespace ccnn::detail {

/// The source pixels that make up each resized pixel along one axis. All have the same number.
struct Taps {
  std::vector<Index> firsts;
  Tensor<float, 2> weights;  ///< (resized pixels, taps)
};

/// A triangle filter, widened when shrinking so that every source pixel counts. The window lies in
/// the middle of `extent`, which need not be a whole number of the `count` pixels.
inline Taps resize_taps(Index count, double extent, double window, Index size) {
  double const step = window / static_cast<double>(size);
  double const reach = std::max(step, 1.0);
  Index const each = std::min(count, static_cast<Index>(std::ceil(2 * reach)));
  Taps taps{{}, Tensor<float, 2>({size, each})};
  for (Index i = 0; i < size; ++i) {
    double const centre =
        std::min((extent - window) / 2 + (static_cast<double>(i) + 0.5) * step - 0.5,
                 static_cast<double>(count) - 0.5);
    Index const first = taps.firsts.emplace_back(
        std::clamp<Index>(static_cast<Index>(std::ceil(centre - reach)), 0, count - each));
    float* const weights = &taps.weights(i, 0);
    float sum = 0;
    for (Index j = 0; j < each; ++j) {
      double const distance = std::abs(static_cast<double>(first + j) - centre);
      sum += weights[j] = static_cast<float>(std::max(0.0, 1 - distance / reach));
    }
    for (Index j = 0; j < each; ++j) weights[j] /= sum;
  }
  return taps;
}

/// One channel of a pixel, whatever its alpha. Grey is ITU-R 601 luma; grey as colour repeats.
template <int Channels>
float channel_of(View<std::uint8_t const, 3> image, Index y, Index x, Index channel) {
  auto const at = [&](Index c) { return static_cast<float>(image(y, x, c)); };
  return image.extent(2) < 3 ? at(0)
         : Channels == 3     ? at(channel)
                             : 0.299F * at(0) + 0.587F * at(1) + 0.114F * at(2);
}

/// How much of something is nearly white, and how much nearly black.
struct Extremes {
  Index white = 0;
  Index black = 0;
  Index all = 0;

  void add(View<std::uint8_t const, 3> image, Index y, Index x, Index weight) {
    if (weight == 0) return;
    float const grey = channel_of<1>(image, y, x, 0);
    white += grey > 229.5F ? weight : 0;
    black += grey < 25.5F ? weight : 0;
    all += weight;
  }
};

/// The level that an image with alpha is laid over. It is white, unless that would hide the shapes:
/// unless over a third of their outline, and of their area, is nearly white. Then it is black, or
/// grey if over a tenth of the outline is nearly black.
inline float ground_of(View<std::uint8_t const, 3> image) {
  auto const alpha = [&](Index y, Index x) -> Index { return image(y, x, image.extent(2) - 1); };
  auto const summed = [&](auto const& weight) {
    Extremes sums;
    for (Index y = 0; y < image.extent(0); ++y) {
      for (Index x = 0; x < image.extent(1); ++x) sums.add(image, y, x, weight(y, x));
    }
    return sums;
  };
  // A pixel is on the outline as far as it is more opaque than a neighbour.
  Extremes const outline = summed([&](Index y, Index x) {
    return alpha(y, x) - std::min({alpha(y, x), alpha(std::max<Index>(y - 1, 0), x),
                                   alpha(std::min(y + 1, image.extent(0) - 1), x),
                                   alpha(y, std::max<Index>(x - 1, 0)),
                                   alpha(y, std::min(x + 1, image.extent(1) - 1))});
  });
  if (3 * outline.white <= outline.all) return 255;
  if (Extremes const area = summed(alpha); 3 * area.white <= area.all) return 255;
  return 10 * outline.black > outline.all ? 128 : 0;
}

/// sums += weight · row `y` of the image, which has as many columns as `sums` (columns, Channels).
template <int Channels>
void add_row(View<std::uint8_t const, 3> image, float ground, Index y, float weight, float* sums) {
  Index const columns = image.extent(1);
  if (image.extent(2) == Channels && image.stride(1) == Channels && image.stride(2) == 1) {
    std::uint8_t const* const bytes = &image(y, 0, 0);
    CCNN_INDEPENDENT
    for (Index i = 0; i < columns * Channels; ++i) sums[i] += weight * static_cast<float>(bytes[i]);
    return;
  }
  Index const stored = image.extent(2);
  for (Index x = 0; x < columns; ++x) {
    float const clear = stored % 2 == 1 ? 0 : 1 - static_cast<float>(image(y, x, stored - 1)) / 255;
    for (int c = 0; c < Channels; ++c) {
      float const value = channel_of<Channels>(image, y, x, c);
      sums[x * Channels + c] += weight * (value + (ground - value) * clear);
    }
  }
}

/// Fused wherever the processor can. In a chain of sums g++ decides that by its tuning, and a pixel
/// would then move by a level from one processor to the next.
inline float multiply_add(float a, float b, float c) {
#ifdef FP_FAST_FMAF
  return std::fma(a, b, c);
#else
  return a * b + c;
#endif
}

/// Resizes a row (columns, Channels) that starts at the first tap, and adds a half. Both rows have
/// a value to spare at their end, so that a pixel of three can be one vector of four.
template <int Channels>
void resize_row(float const* row, Taps const& across, float* resized) {
  constexpr int lanes = Channels == 3 ? 4 : 1;
  Index const taps = across.weights.extent(1);
  Index const left = across.firsts.front();
  for (float const* weights = across.weights.data(); Index const first : across.firsts) {
    float sums[lanes];
    std::fill_n(sums, lanes, 0.5F);  // So that dropping the fraction rounds.
    for (Index j = 0; j < taps; ++j, ++weights) {
      float const* const source = row + (first - left + j) * Channels;
      for (int c = 0; c < lanes; ++c) sums[c] = multiply_add(*weights, source[c], sums[c]);
    }
    std::copy_n(sums, lanes, resized);
    resized += Channels;
  }
}

/// Down the columns first, which takes whole rows at a time.
template <int Channels>
void resize(View<std::uint8_t const, 3> image, Taps const& down, Taps const& across,
            View<std::uint8_t, 3> target) {
  Index const left = across.firsts.front();
  auto const window = image.slice(1, left, across.firsts.back() + across.weights.extent(1) - left);
  float const ground = image.extent(2) % 2 == 0 ? ground_of(image) : 0;
  Index const count = target.extent(1) * Channels;
  Tensor<float, 1> row(Shape{window.extent(1) * Channels + 1});
  Tensor<float, 1> resized(Shape{count + 1});
  auto const rounded = [](float level) {
    return static_cast<std::uint8_t>(std::min(level, 255.0F));
  };
  for (Index y = 0; y < target.extent(0); ++y) {
    std::fill_n(row.data(), row.size(), 0.0F);
    for (Index j = 0; j < down.weights.extent(1); ++j) {
      if (float const weight = down.weights(y, j); weight > 0)
        add_row<Channels>(window, ground, down.firsts.data()[y] + j, weight, row.data());
    }
    resize_row<Channels>(row.data(), across, resized.data());
    if (target[y].is_dense()) {
      std::transform(resized.data(), resized.data() + count, &target(y, 0, 0), rounded);
      continue;
    }
    for (Index i = 0; i < count; ++i) target(y, i / Channels, i % Channels) = rounded(resized(i));
  }
}

CCNN_API void resize_window(View<std::uint8_t const, 3> image, std::array<double, 2> extents,
                            std::array<double, 2> window, View<std::uint8_t, 3> target) {
  auto const down = resize_taps(image.extent(0), extents[0], window[0], target.extent(0));
  auto const across = resize_taps(image.extent(1), extents[1], window[1], target.extent(1));
  (target.extent(2) == 3 ? resize<3> : resize<1>)(image, down, across, target);
}

}  // namespace ccnn::detail
