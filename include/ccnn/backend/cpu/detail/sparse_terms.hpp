// What the fused block's two gradients have in common. At most one of a cell's four positions has
// any gradient, so each lists the winners, and sums their patches or their filters. The lanes run
// along a patch's rows.
#pragma once

#include "ccnn/backend/conv_block_call.hpp"
#include "ccnn/backend/cpu/detail/simd.hpp"

namespace ccnn::detail::inline CCNN_ISA {

/// A filter as whole packs: each of its rows is padded, so that a pack is one load from an image.
template <Real T>
struct PackedFilterLayout {
  explicit PackedFilterLayout(ConvGeometry const& g)
      : run(g.kernel * g.channels),
        row_packs(divide_up(run, simd::width<T>)),
        packs(g.kernel * row_packs),
        size(Index{packs} * simd::width<T>),
        bank_size(g.filters * size + round_up(g.filters, simd::width<T>)) {}

  /// Where a bank holds one row of one filter. The biases follow the last filter.
  [[nodiscard]] Index row(Index filter_row) const {
    return filter_row * row_packs * simd::width<T>;
  }

  int run;
  int row_packs;
  int packs;
  Index size;
  Index bank_size;
};

/// A winner's gradient, and the number of its patch or of its filter.
template <Real T>
struct SparseTerm {
  T gradient;
  int index;
};

/// value != 0, without the steps that a comparison of numbers takes for NaN.
template <Real T>
CCNN_INLINE bool is_nonzero(T value) {
  return to_bits(value) << 1U != 0;
}

/// The gradient of one sample's pooled values, and their winners: both (cells, filters).
template <Real T>
struct PooledGradient {
  T const* values;
  std::uint8_t const* winners;
};

/// The packs that are summed at a time, which is an even number.
inline constexpr int most_summed_packs = simd::registers == 32 ? 18 : 14;

/// Calls body<Packs>(first, count) over `packs` packs, in groups of nearly equal size. Packs is the
/// count made even, so a group may read one pack too many.
CCNN_INLINE void for_each_pack_group(int packs, auto const& body) {
  int const group = divide_up(packs, divide_up(packs, most_summed_packs));
  for (int first = 0; first < packs; first += group) {
    int const count = std::min(group, packs - first);
    simd::with_constant<most_summed_packs / 2>(divide_up(count, 2), [&]<int Pairs>() {
      body.template operator()<2 * Pairs>(first, count);
    });
  }
}

/// Sums gradient · (the packs at source + index · step) over the terms, and adds pack j of the sum
/// to target(j).
template <int Packs, Real T>
CCNN_INLINE void add_terms(SparseTerm<T> const* term, SparseTerm<T> const* end, T const* source,
                           Index step, int count, auto const& target) {
  if (term == end) return;
  simd::Pack<T> sums[Packs]{};
  for (; term != end; ++term) {
    T const* const packs = simd::in_own_register(source + term->index * step);
    CCNN_UNROLL
    for (int j = 0; j < Packs; ++j)
      sums[j] += term->gradient * simd::load(packs + j * simd::width<T>);
  }
  CCNN_UNROLL
  for (int j = 0; j < Packs; ++j) {
    if (j == Packs - 1 && count < Packs) break;
    T* const entries = target(j);
    simd::store(entries, simd::load(entries) + sums[j]);
  }
}

}  // namespace ccnn::detail::inline CCNN_ISA
