// Direct convolution of only the kernels and channels that are on for a sample. The lanes run
// across the positions of a channel's plane, so any subset of the filters fills them, and no weight
// is gathered: a tap is one unaligned load from the plane, and a weight one broadcast.
#pragma once

#include "ccnn/backend/conv_block_call.hpp"
#include "ccnn/backend/cpu/detail/simd.hpp"

namespace ccnn::detail::inline CCNN_ISA {

template <Real T>
class GatedBlockThread {
  using Pack = simd::Pack<T>;
  static constexpr int width = simd::width<T>;
  static constexpr int tile_packs = simd::registers == 16 ? 2 : 3;
  static constexpr int tile_filters = simd::registers == 16 ? 5 : 8;

 public:
  static Index value_count(ConvGeometry const& g) {
    return round_up(plane_size(g) * g.channels + Index{tile_filters} * span(g) + 2 * width, 16);
  }
  static Index list_size(ConvGeometry const& g) { return round_up(2 * g.taps() + g.filters, 16); }

  GatedBlockThread(GatedBlockCall<T> const& call, T* values, int* lists)
      : call_(call),
        g_(call.geometry),
        planes_(values),
        sums_(planes_ + plane_size(g_) * g_.channels),
        taps_(lists),
        filters_(lists + 2 * g_.taps()) {
    std::fill_n(values, value_count(g_), T{0});
  }

  void run(Index begin, Index end) {
    for (Index sample = begin; sample < end; ++sample) {
      read_planes(sample);
      int count = 0;
      for (int filter = 0; filter < g_.filters; ++filter) {
        filters_[count] = filter;
        count += call_.gates[sample * g_.filters + filter] != 0 ? 1 : 0;
      }
      T* const output = call_.output + sample * g_.cells() * g_.filters;
      std::fill_n(output, g_.cells() * g_.filters, T{0});
      for (int first = 0; first < count;) {
        int const group = divide_up(count - first, divide_up(count - first, tile_filters));
        simd::with_constant<tile_filters>(group, [&]<int Filters>() {
          for (int at = 0; at < span(g_); at += tile_packs * width) {
            simd::with_constant<tile_packs>((span(g_) - at) / width, [&]<int Packs>() {
              convolve<Filters, Packs>(filters_ + first, at);
            });
          }
        });
        for (int i = 0; i < group; ++i) pool(sums_ + i * span(g_), output + filters_[first + i]);
        first += group;
      }
    }
  }

 private:
  /// Position (y, x) is y · padded width + x. The lanes past the end of each row go to waste.
  static int span(ConvGeometry const& g) {
    return round_up((2 * g.pooled_height() - 1) * g.padded_width() + 2 * g.pooled_width(), width);
  }
  static Index plane_size(ConvGeometry const& g) {
    return round_up(Index{g.padded_height()} * g.padded_width() + width, width);
  }

  /// Copies out the channels that are on, and lists their taps: in a plane, and in a filter.
  void read_planes(Index sample) {
    T const* const image = call_.input + sample * g_.image_size();
    int const pitch = g_.padded_width();
    int const channels = g_.channels;
    int* tap = taps_;
    for (int c = 0; c < channels; ++c) {
      if (call_.input_gates != nullptr && call_.input_gates[sample * channels + c] == 0) continue;
      auto const plane = static_cast<int>(c * plane_size(g_));
      for (int y = 0; y < g_.height; ++y) {
        T* const row = planes_ + plane + (y + g_.padding) * pitch + g_.padding;
        for (int x = 0; x < g_.width; ++x) row[x] = image[(y * g_.width + x) * channels + c];
      }
      for (int y = 0; y < g_.kernel; ++y) {
        for (int x = 0; x < g_.kernel; ++x) {
          *tap++ = plane + y * pitch + x;
          *tap++ = (y * g_.kernel + x) * channels + c;
        }
      }
    }
    taps_end_ = tap;
  }

  template <int Filters, int Packs>
  void convolve(int const* filters, int at) const {
    Pack tile[Filters][Packs];
    T const* weights[Filters];
    CCNN_UNROLL
    for (int i = 0; i < Filters; ++i) {
      weights[i] = call_.weights + Index{filters[i]} * g_.taps();
      CCNN_UNROLL
      for (int j = 0; j < Packs; ++j) tile[i][j] = Pack{} + call_.biases[filters[i]];
    }
    for (int const* tap = taps_; tap != taps_end_; tap += 2) {
      Pack pixels[Packs];
      CCNN_UNROLL
      for (int j = 0; j < Packs; ++j) pixels[j] = simd::load(planes_ + at + tap[0] + j * width);
      CCNN_UNROLL
      for (int i = 0; i < Filters; ++i) {
        CCNN_UNROLL
        for (int j = 0; j < Packs; ++j) tile[i][j] += weights[i][tap[1]] * pixels[j];
      }
    }
    CCNN_UNROLL
    for (int i = 0; i < Filters; ++i) {
      CCNN_UNROLL
      for (int j = 0; j < Packs; ++j)
        simd::store(sums_ + i * span(g_) + at + j * width, tile[i][j]);
    }
  }

  /// Each position becomes the largest of its 2×2 window and 0; every other one is then a cell.
  void pool(T* sums, T* output) const {
    int const pitch = g_.padded_width();
    int const across = g_.pooled_width();
    int const filters = g_.filters;
    for (int y = 0; y < g_.pooled_height(); ++y, sums += 2 * pitch) {
      for (int x = 0; x < 2 * across; x += width) {
        Pack best{};
        Pack sum{};
        for (int const offset : {0, 1, pitch, pitch + 1}) {
          Pack const candidate = simd::load(sums + x + offset);
          best = candidate > best ? candidate : best;
          sum += candidate;
        }
        best = sum == sum ? best : sum;  // NOLINT(misc-redundant-expression): lets NaN through.
        for (int i = 0; i < std::min(width, 2 * across - x); i += 2, output += filters)
          *output = best[i];
      }
    }
  }

  GatedBlockCall<T> const& call_;
  ConvGeometry g_;
  T* planes_;  ///< (channels, plane size), with the zero border
  T* sums_;    ///< (tile filters, span), and slack
  int* taps_;
  int const* taps_end_ = nullptr;
  int* filters_;  ///< Those that are on.
};

}  // namespace ccnn::detail::inline CCNN_ISA
