// The fused block's filter gradients where the image has few channels, so that a row of a patch
// would fill few lanes. Here the lanes run across the filters, and each picks from a quad the value
// that its own winner read.
#pragma once

#include "ccnn/backend/cpu/detail/prefetcher.hpp"
#include "ccnn/backend/cpu/detail/quad_image.hpp"
#include "ccnn/backend/cpu/detail/sparse_terms.hpp"

namespace ccnn::detail::inline CCNN_ISA {

template <Real T>
class QuadFilterGradients {
  using Pack = simd::Pack<T>;
  static constexpr int width = simd::width<T>;
  static constexpr int tile_rows = simd::registers == 32 ? 5 : 2;  ///< Of a patch.
  static constexpr int tile_run = 5;

 public:
  static Index value_count(ConvGeometry const& g) {
    return QuadImage<T>::size(g) + Index{g.taps() + 1} * round_up(g.filters, width);
  }

  QuadFilterGradients(ConvGeometry const& geometry, T* scratch)
      : g_(geometry),
        pitch_(round_up(g_.filters, width)),
        quads_(g_, scratch),
        sums_(scratch + QuadImage<T>::size(g_)) {
    std::fill(sums_, scratch + value_count(g_), T{0});
  }

  /// Takes one sample. `cell_offsets` are those of the image.
  void add(PaddedImage<T> const& image, int const* cell_offsets, PooledGradient<T> pooled,
           Prefetcher ahead) const {
    quads_.read(image, g_);
    for (int filter = 0; filter < g_.filters; filter += width) {
      for (int ky = 0; ky < g_.kernel; ky += tile_rows) {
        for (int along = 0; along < g_.kernel * g_.channels; along += tile_run) {
          simd::with_constant<tile_rows>(g_.kernel - ky, [&]<int Rows>() {
            add_tile<Rows>(image.pitch(), cell_offsets, pooled, {filter, ky, along}, ahead);
          });
        }
      }
    }
  }

  /// Adds the sums so far to a bank, and clears them.
  void move_sums(PackedFilterLayout<T> const& layout, T* bank) const {
    for (int filter = 0; filter < g_.filters; ++filter) {
      auto const take = [&](int tap) { return std::exchange(sums_[tap * pitch_ + filter], T{0}); };
      for (int tap = 0; tap < g_.taps(); ++tap)
        bank[layout.row(filter * g_.kernel + tap / layout.run) + tap % layout.run] += take(tap);
      bank[g_.filters * layout.size + filter] += take(g_.taps());
    }
  }

 private:
  struct Corner {
    int filter;
    int ky;
    int along;  ///< Within a row of the patch.
  };

  /// What a tile computes past the patch's edge is dropped.
  template <int Rows>
  __attribute__((noinline)) void add_tile(int image_pitch, int const* cell_offsets,
                                          PooledGradient<T> pooled, Corner corner,
                                          Prefetcher& ahead) const {
    T const* rows[Rows];
    CCNN_UNROLL
    for (int i = 0; i < Rows; ++i) {
      rows[i] = quads_.data() + 4 * ((corner.ky + i) * image_pitch + corner.along);
    }
    Index const filters = g_.filters;
    Index const size = g_.cells() * filters;
    Pack tile[Rows][tile_run]{};
    Pack bias{};
    Prefetcher next = ahead;
    for (Index i = corner.filter; i < size; i += filters, ++cell_offsets) {
      auto const winner = simd::load_bytes<T>(pooled.winners + i, size - i);
      Pack const gradient =
          winner == no_winner ? Pack{} : simd::load_first(pooled.values + i, size - i);
      bias += gradient;
      Index const offset = Index{4} * *cell_offsets;
      next.advance();
      CCNN_UNROLL
      for (int row = 0; row < Rows; ++row) {
        CCNN_UNROLL
        for (int j = 0; j < tile_run; ++j)
          tile[row][j] += gradient * simd::look_up(rows[row] + offset + 4 * j, winner);
      }
    }
    ahead = next;
    int const run = g_.kernel * g_.channels;
    auto const add_to = [&](int tap, Pack sum) {
      T* const target = sums_ + tap * pitch_ + corner.filter;
      simd::store(target, simd::load(target) + sum);
    };
    CCNN_UNROLL
    for (int row = 0; row < Rows; ++row) {
      CCNN_UNROLL
      for (int j = 0; j < tile_run; ++j) {
        if (corner.along + j < run)
          add_to((corner.ky + row) * run + corner.along + j, tile[row][j]);
      }
    }
    if (corner.ky == 0 && corner.along == 0) add_to(g_.taps(), bias);
  }

  ConvGeometry g_;
  int pitch_;
  QuadImage<T> quads_;
  T* sums_;  ///< (taps + 1, pitch)
};

}  // namespace ccnn::detail::inline CCNN_ISA
