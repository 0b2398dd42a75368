// A few filters side by side across the lanes, as all tuned convolutions multiply by them.
#pragma once

#include "ccnn/backend/conv_call.hpp"
#include "ccnn/backend/cpu/detail/gemm.hpp"
#include "ccnn/backend/detail/exponential.hpp"

namespace ccnn::detail::inline CCNN_ISA {

template <Real T>
CCNN_INLINE void apply_gelu(T* values, Index count) {
  Index i = 0;
  if constexpr (std::same_as<T, float>) {
    for (; i + simd::width<T> <= count; i += simd::width<T>)
      simd::store(values + i, Gelu{}(simd::load(values + i)));
  }
  for (; i < count; ++i) values[i] = Gelu{}(values[i]);
}

template <Real T>
struct FilterPanel {
  using Pack = simd::Pack<T>;
  static constexpr int width = simd::width<T>;
  static constexpr int packs = simd::registers / 8;
  static constexpr int filters = packs * width;
  static constexpr int rows = 6;     ///< Of a register tile.
  static constexpr int stride = 16;  ///< The depth that multiply() covers between two pauses.

  static int count(ConvGeometry const& g) { return divide_up(g.filters, filters); }
  static Index size(ConvGeometry const& g) { return Index{g.taps() + 1} * filters; }
  /// How many of a panel's filters exist.
  static int present(ConvGeometry const& g, int index) {
    return std::min(filters, g.filters - index * filters);
  }

  /// The size of the blocks, in whole register tiles, that part `total` rows most evenly.
  static Index even_block(Index total, Index most) {
    return round_up(divide_up(total, divide_up(total, most)), rows);
  }

  /// Lays out panel number `index` as (taps + 1, filters): the scaled weights, and then the biases.
  static void pack(FusedConvCall<T> const& call, int index, T* panel) {
    ConvGeometry const& g = call.geometry;
    Index const first = Index{index} * filters;
    Index const columns = present(g, index);
    Index const weights = Index{g.taps()} * filters;
    if (columns < filters) std::fill_n(panel, size(g), T{0});
    pack_panel<T, T>({call.weights + first * g.taps(), {g.taps(), columns}, {1, g.taps()}}, panel,
                     filters);
    std::copy_n(call.biases + first, columns, panel + weights);
    if (call.scales == nullptr) return;
    T scales[filters]{};
    std::copy_n(call.scales + first, columns, scales);
    for (Index at = 0; at < weights; at += width)
      simd::store(panel + at, simd::load(scales + at % filters) * simd::load(panel + at));
  }

  /// tile[i] += Σₖ starts[i][first + k] · panel[k], with a call of pause() before each stride.
  CCNN_INLINE static void multiply(T const* const* starts, Index first, T const* panel, Index depth,
                                   Pack (&tile)[rows][packs], auto const& pause) {
    T const* left[rows];
    CCNN_UNROLL
    for (int i = 0; i < rows; ++i) left[i] = starts[i] + first;
    for (; depth >= stride; depth -= stride, panel += stride * filters) {
      pause();
      multiply_steps<stride>(left, 0, panel, tile);
      CCNN_UNROLL
      for (T const*& row : left) row += stride;
    }
    multiply_tile(left, 1, panel, filters, 0, depth, tile);
  }

  /// Where results go, with what is left to do on the way.
  struct Output {
    T* values;
    T const* addend;
    bool relu;

    /// Stores up to `count` filters of one position. NaN passes through ReLU.
    CCNN_INLINE void write(Index at, Pack sums, int count) const {
      if (addend != nullptr) sums += count >= width ? simd::load(addend + at) : ragged(at, count);
      if (relu) sums = sums <= 0 ? Pack{} : sums;
      simd::store_first(values + at, sums, count);
    }

    [[nodiscard]] Pack ragged(Index at, int count) const {
      T lanes[width]{};
      std::copy_n(addend + at, count, lanes);
      return simd::load(lanes);
    }
  };
};

}  // namespace ccnn::detail::inline CCNN_ISA
