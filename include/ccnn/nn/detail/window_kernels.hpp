// The kernels of max pooling. A host sweeps whole rows; on a GPU a worker writes one value.
#pragma once

#include "ccnn/core/detail/divisor.hpp"
#include "ccnn/core/scalar.hpp"
#include "ccnn/core/view.hpp"

namespace ccnn::detail {

struct Windows {
  Index side;
  Index stride;
  Index padding;
};

/// The windows of a row whose column `dx` lies in the image and not in its padding.
struct WindowRange {
  Index first;
  int count;
  Index column;  ///< Of the first one's.

  CCNN_HD WindowRange(Windows windows, Index dx, Index width, Index in_row)
      : first(divide_up(larger<Index>(0, windows.padding - dx), windows.stride)),
        count(static_cast<int>(
            smaller(in_row, divide_up(width + windows.padding - dx, windows.stride)) - first)),
        column(first * windows.stride + dx - windows.padding) {}
};

/// A team takes one row of the output, and a phase one position of the window.
template <class Space, Real T>
struct FindWinners {
  View<T const, 4, Space> input;
  View<T, 4, Space> output;
  View<std::uint8_t, 4, Space> winners;
  Windows windows;

  CCNN_HD void operator()(auto& team) const {
    Index const n = team.index() / output.extent(1);
    Index const y = team.index() % output.extent(1);
    auto const channels = static_cast<int>(output.extent(3));
    Index const step = windows.stride * channels;
    team.each(output.extent(2) * channels,
              [best = &output(n, y, 0, 0), winner = &winners(n, y, 0, 0)](Index i) {
                best[i] = -T{HUGE_VALF};
                winner[i] = 0;
              });
    for (Index position = 0; position < square(windows.side); ++position) {
      Index const row = y * windows.stride + position / windows.side - windows.padding;
      WindowRange const range(windows, position % windows.side, input.extent(2), output.extent(2));
      if (row < 0 || row >= input.extent(1) || range.count <= 0) continue;
      T const* const source = &input(n, row, range.column, 0);
      T* const best = &output(n, y, range.first, 0);
      std::uint8_t* const winner = &winners(n, y, range.first, 0);
      team.each(range.count, channels, [=](int x, int channel) {
        Index const at = Index{x} * channels + channel;
        T const value = source[x * step + channel];
        T const held = best[at];
        std::uint8_t const holder = winner[at];
        bool const wins = beats(value, held);
        best[at] = wins ? value : held;
        winner[at] = wins ? static_cast<std::uint8_t>(position) : holder;
      });
    }
  }
};

/// A team takes one row of the input, and gathers from the windows that cover it.
template <class Space, Real T>
struct GatherFromWindows {
  View<std::uint8_t const, 4, Space> winners;
  View<T const, 4, Space> gradient;
  View<T, 4, Space> input_gradient;
  Windows windows;

  CCNN_HD void operator()(auto& team) const {
    Index const n = team.index() / input_gradient.extent(1);
    Index const row = team.index() % input_gradient.extent(1) + windows.padding;
    auto const channels = static_cast<int>(gradient.extent(3));
    Index const step = windows.stride * channels;
    T* const target = &input_gradient(n, row - windows.padding, 0, 0);
    team.each(input_gradient.extent(2) * channels, [=](Index i) { target[i] = 0; });
    for (Index dy = row % windows.stride; dy < windows.side && dy <= row; dy += windows.stride) {
      Index const y = (row - dy) / windows.stride;
      for (Index dx = 0; dx < windows.side && y < gradient.extent(1); ++dx) {
        WindowRange const range(windows, dx, input_gradient.extent(2), gradient.extent(2));
        if (range.count <= 0) continue;
        T const* const source = &gradient(n, y, range.first, 0);
        std::uint8_t const* const winner = &winners(n, y, range.first, 0);
        auto const position = static_cast<int>(dy * windows.side + dx);
        team.each(range.count, channels, [=](int x, int channel) {
          T const value = source[x * channels + channel];
          target[x * step + range.column * channels + channel] +=
              winner[x * channels + channel] == position ? value : 0;
        });
      }
    }
  }
};

/// The pixels of a dense batch, numbered in the order of memory.
struct PixelGrid {
  Divisor height;
  Divisor width;
  Index channels;

  explicit PixelGrid(Shape<4> shape) : height(shape[1]), width(shape[2]), channels(shape[3]) {}

  [[nodiscard]] CCNN_HD Shape<3> locate(Index pixel) const {
    auto const [line, x] = width.split(pixel);
    auto const [n, y] = height.split(line);
    return {n, y, x};
  }

  /// Where a pixel's channels start, or −1 outside the image.
  [[nodiscard]] CCNN_HD Index offset(Index n, Index y, Index x) const {
    if (y < 0 || y >= height.value() || x < 0 || x >= width.value()) return -1;
    return ((n * height.value() + y) * width.value() + x) * channels;
  }
};

/// With biases, it pools relu(input + bias). Where that is 0, the winner is past the window's last
/// position, so that no gradient flows back.
template <Real T>
struct FindOneWinner {
  PixelGrid from;
  PixelGrid to;
  Windows windows;
  T const* input;
  T* output;
  std::uint8_t* winners;
  T const* biases = nullptr;

  CCNN_HD void operator()(Index pixel, Index channel) const {
    auto const place = to.locate(pixel);
    auto const window = static_cast<int>(windows.side);
    bool const rectifies = biases != nullptr;
    T const bias = rectifies ? biases[channel] : 0;
    T best = rectifies ? 0 : -T{HUGE_VALF};
    int winner = rectifies ? window * window : 0;
    for (int dy = 0; dy < window; ++dy) {
      for (int dx = 0; dx < window; ++dx) {
        Index const at = from.offset(place[0], place[1] * windows.stride + dy - windows.padding,
                                     place[2] * windows.stride + dx - windows.padding);
        if (at < 0 || !beats(input[at + channel] + bias, best)) continue;
        best = input[at + channel] + bias;
        winner = dy * window + dx;
      }
    }
    output[pixel * to.channels + channel] = best;
    winners[pixel * to.channels + channel] = static_cast<std::uint8_t>(winner);
  }
};

template <Real T>
struct GatherOneGradient {
  PixelGrid from;
  PixelGrid to;
  Windows windows;
  std::uint8_t const* winners;
  T const* gradient;
  T* input_gradient;
  Divisor stride{windows.stride};

  CCNN_HD void operator()(Index pixel, Index channel) const {
    auto const place = from.locate(pixel);
    auto const [last_y, first_dy] = stride.split(place[1] + windows.padding);
    auto const [last_x, first_dx] = stride.split(place[2] + windows.padding);
    T sum = 0;
    for (Index y = last_y, dy = first_dy; dy < windows.side; --y, dy += windows.stride) {
      for (Index x = last_x, dx = first_dx; dx < windows.side; --x, dx += windows.stride) {
        Index const at = to.offset(place[0], y, x);
        if (at >= 0 && winners[at + channel] == dy * windows.side + dx)
          sum += gradient[at + channel];
      }
    }
    input_gradient[pixel * from.channels + channel] = sum;
  }
};

}  // namespace ccnn::detail
