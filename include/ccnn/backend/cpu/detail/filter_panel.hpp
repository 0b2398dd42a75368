// A few filters side by side across the lanes, as both tuned convolutions multiply by them.
#pragma once

#include <algorithm>

#include "ccnn/backend/conv_call.hpp"
#include "ccnn/backend/cpu/detail/gemm.hpp"

namespace ccnn::detail::inline CCNN_ISA {

template <Real T>
struct FilterPanel {
  using Pack = simd::Pack<T>;
  static constexpr int width = simd::width<T>;
  static constexpr int packs = simd::registers / 8;
  static constexpr int filters = packs * width;
  static constexpr int rows = 6;  ///< Of a register tile.

  static int count(ConvGeometry const& g) { return divide_up(g.filters, filters); }
  static Index size(ConvGeometry const& g) { return Index{g.taps() + 1} * filters; }

  /// Lays out panel number `index` as (taps + 1, filters): the weights, and then the biases.
  static void pack(ConvCall<T> const& call, int index, T* panel) {
    ConvGeometry const& g = call.geometry;
    Index const first = Index{index} * filters;
    Index const present = std::min<Index>(filters, g.filters - first);
    if (present < filters) std::fill_n(panel, size(g), T{0});
    pack_panel<T, T>({call.weights + first * g.taps(), {g.taps(), present}, {1, g.taps()}}, panel,
                     filters);
    std::copy_n(call.biases + first, present, panel + Index{g.taps()} * filters);
  }

  /// Stores up to `count` filters of one position. NaN passes through ReLU.
  CCNN_INLINE static void write(T* target, Pack sums, int count, bool relu) {
    if (relu) sums = sums <= 0 ? Pack{} : sums;
    simd::store_first(target, sums, count);
  }
};

}  // namespace ccnn::detail::inline CCNN_ISA
