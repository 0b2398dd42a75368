// Direct convolution with bias, ReLU and 2×2 pooling fused in. The lanes run across the filters; a
// register tile holds all four positions of a few cells, and only the winners leave it.
#pragma once

#include "ccnn/backend/cpu/backend.hpp"
#include "ccnn/backend/cpu/detail/padded_image.hpp"
#include "ccnn/backend/cpu/detail/simd_quads.hpp"

namespace ccnn::detail::inline CCNN_ISA {

/// Rectifies and pools a pack of cells or filters, and stores the first `count`.
template <Real T>
CCNN_INLINE void pool_window(simd::Pack<T> const (&window)[4], T floor, T* values,
                             std::uint8_t* winners, int count) {
  using Pack = simd::Pack<T>;
  constexpr int width = simd::width<T>;
  using Integers = decltype(Pack{} < Pack{});
  Pack const upper = larger(window[0], window[1]);
  Pack const lower = larger(window[2], window[3]);
  Pack const top = larger(upper, lower);
  // A comparison that holds is −1. Of equal values, the first wins.
  Integers const position = top == upper ? 1 + (upper == window[0]) : 3 + (lower == window[2]);
  Integers const winner = top > floor ? position : Integers{} + no_winner;
  Pack const sum = (window[0] + window[1]) + (window[2] + window[3]);
  // NOLINTNEXTLINE(misc-redundant-expression): lets NaN through.
  auto const best = Pack((Integers(top) & (top > floor)) | (sum != sum));
  simd::store_first(values, best, count);
  simd::store_first<std::uint8_t, width>(winners, simd::to_bytes<T>(winner), count);
}

/// A node's weights as (taps, filters), and its biases, with the filters padded to whole packs.
template <Real T>
void pack_block_filters(ConvBlockForward<T> const& call, int node, T* weights, T* biases) {
  ConvGeometry const& g = call.geometry;
  Index const pitch = round_up(g.filters, simd::width<T>);
  pack_panel<T, T>({call.filters.weights[node], {g.taps(), g.filters}, {1, g.taps()}}, weights,
                   pitch);
  pack_panel<T, T>({call.filters.biases[node], {1, g.filters}}, biases, pitch);
}

/// How many of the packs that are left go into the next tile, which takes up to three.
inline int next_packs(int left) { return left == 4 ? 2 : std::min(left, 3); }  // 2 + 2 beats 3 + 1.

template <Real T>
class ConvBlockForwardThread {
  using Pack = simd::Pack<T>;
  static constexpr int width = simd::width<T>;
  static constexpr int most_packs = 3;
  static constexpr int accumulators = simd::registers * 3 / 4;

 public:
  static Index scratch_size(ConvGeometry const& g) {
    return PaddedImage<T>::size(g) + Index{g.taps() + 1} * round_up(g.filters, width);
  }

  ConvBlockForwardThread(ConvBlockForward<T> const& call, T* scratch)
      : call_(call),
        g_(call.geometry),
        image_(g_, scratch),
        pitch_(round_up(g_.filters, width)),
        biases_(scratch + PaddedImage<T>::size(g_)),
        weights_(biases_ + pitch_) {}

  void run(Index begin, Index end) {
    int loaded_node = -1;
    for (Index position = begin; position < end; ++position) {
      Index const sample = call_.routes.sample(position);
      int const node = call_.routes.node(sample);
      if (std::exchange(loaded_node, node) != node)
        pack_block_filters(call_, node, weights_, biases_);
      image_.read(call_.input + sample * g_.image_size());
      for (int filter = 0; filter < g_.filters;) {
        int const packs = next_packs((pitch_ - filter) / width);
        simd::with_constant<most_packs>(packs,
                                        [&]<int Packs>() { convolve<Packs>(sample, filter); });
        filter += packs * width;
      }
    }
  }

 private:
  /// Along each row of cells, in the widest tiles that fit.
  template <int Packs>
  void convolve(Index sample, int filter) const {
    constexpr int most_cells = std::clamp(accumulators / (4 * Packs), 1, 3);
    for (int y = 0; y < g_.pooled_height(); ++y) {
      for (int x = 0; x < g_.pooled_width(); x += most_cells) {
        simd::with_constant<most_cells>(g_.pooled_width() - x, [&]<int Cells>() {
          Index const cell = sample * g_.cells() + y * g_.pooled_width() + x;
          convolve_tile<Cells, Packs>(2 * g_.stride * (y * image_.pitch() + x * g_.channels),
                                      filter, cell * g_.filters + filter);
        });
      }
    }
  }

  template <int Cells, int Packs>
  void convolve_tile(int corner, int filter, Index output) const {
    constexpr int across = 2 * Cells;  // The tile is two rows of this many positions.
    Pack tile[2 * across][Packs];
    CCNN_UNROLL
    for (int i = 0; i < 2 * across; ++i) {
      CCNN_UNROLL
      for (int j = 0; j < Packs; ++j) tile[i][j] = simd::load(biases_ + filter + j * width);
    }
    // One row of a patch is contiguous: kernel × channels values.
    Index const run = Index{g_.kernel} * g_.channels;
    Index const right = Index{g_.stride} * g_.channels;
    Index const down = Index{g_.stride} * image_.pitch();
    T const* weights = weights_ + filter;
    for (int ky = 0; ky < g_.kernel; ++ky) {
      T const* upper = image_.data() + corner + ky * image_.pitch();
      T const* lower = upper + down;
      for (T const* const end = upper + run; upper != end; ++upper, ++lower, weights += pitch_) {
        Pack weight[Packs];
        CCNN_UNROLL
        for (int j = 0; j < Packs; ++j) weight[j] = simd::load(weights + j * width);
        CCNN_UNROLL
        for (int i = 0; i < 2 * across; ++i) {
          T const* const row =
              i < across ? upper
                         : lower;  // Subscripted in place, g++ 12 with UBSan miscompiles it.
          T const pixel = row[i % across * right];
          CCNN_UNROLL
          for (int j = 0; j < Packs; ++j) tile[i][j] += pixel * weight[j];
        }
      }
    }
    int const filters = g_.filters;
    T const floor = call_.floor;
    T* const values = call_.output + output;
    std::uint8_t* const winners = call_.winners + output;
    CCNN_UNROLL
    for (int cell = 0; cell < Cells; ++cell) {
      CCNN_UNROLL
      for (int j = 0; j < Packs; ++j) {
        int const offset = cell * filters + j * width;
        pool_window<T>({tile[2 * cell][j], tile[2 * cell + 1][j], tile[across + 2 * cell][j],
                        tile[across + 2 * cell + 1][j]},
                       floor, values + offset, winners + offset, filters - filter - j * width);
      }
    }
  }

  ConvBlockForward<T> const& call_;
  ConvGeometry g_;
  PaddedImage<T> image_;
  int pitch_;   ///< The filters, rounded up to whole packs.
  T* biases_;   ///< (pitch)
  T* weights_;  ///< (taps, pitch)
};

}  // namespace ccnn::detail::inline CCNN_ISA
