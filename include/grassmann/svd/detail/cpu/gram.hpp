// The centred Gram matrix on a CPU: X is packed once, position by position, and register tiles
// fill the lower triangle from it.
#pragma once

#include <algorithm>

#include "ccnn/backend/cpu/detail/gemm.hpp"
#include "grassmann/svd/detail/tridiagonal/reflection.hpp"

namespace grassmann::detail::inline CCNN_ISA {

/// A symmetric matrix in whole packs: the lower triangle, and all of each square on the diagonal.
template <Real W>
struct PackedSymmetric {
  static constexpr int width = simd::width<W>;
  int side;
  int padded;  ///< The side in whole packs.
  int pitch;   ///< An odd number of packs, so that a column spreads over the cache's sets.
  W* values;

  PackedSymmetric(auto& memory, int size)
      : side(size),
        padded(round_up(size, width)),
        pitch((padded / width | 1) * width),
        values(memory.template take<W>(Index{padded} * pitch)) {}

  [[nodiscard]] W* row(int i) const { return values + Index{i} * pitch; }
};

template <Real W>
class SimdGram {
  using Pack = simd::Pack<W>;
  static constexpr int width = PackedSymmetric<W>::width;
  static constexpr int tile_rows = std::min(simd::registers / 4, width);
  static constexpr int tile_packs = 3;
  static constexpr Index slab = 128;  ///< Positions at a time: in cache, and a short sum.

 public:
  SimdGram(auto& memory, PackedSymmetric<W> const& gram, Index depth)
      : gram_(gram), depth_(depth), packed_(memory.template take<W>(depth * gram.pitch)) {}

  /// Fills the matrix and `mean`, both for the scaled map.
  template <Real T>
  Reduction<W> run(View<T const, 2> map, W* mean) const {
    std::fill_n(mean, gram_.padded, W{0});
    Pack largest_lanes{};
    for (Index first = 0; first < depth_; first += slab) {
      Index const count = std::min(slab, depth_ - first);
      pack_panel(map.transposed().slice(0, first, count), position(first), gram_.pitch);
      measure(position(first), count, mean, largest_lanes);
    }
    W largest = 0;
    for (int lane = 0; lane < width; ++lane) largest = std::max(largest, largest_lanes[lane]);
    bool const finite = std::all_of(mean, mean + gram_.side, is_finite<W>);
    if (!finite || largest < smallest_normal<T>) return {.finite = finite};

    auto const scale = static_cast<W>(scale_for<T>(largest));
    for (int i = 0; i < gram_.padded; ++i) mean[i] = mean[i] * scale * 2;
    for (Index first = 0; first < depth_; first += slab) {
      Index const count = std::min(slab, depth_ - first);
      centre(position(first), count, scale, mean);
      add_products(position(first), count, first == 0);
    }
    return {.scale = scale};
  }

 private:
  [[nodiscard]] W* position(Index index) const { return packed_ + index * gram_.pitch; }

  /// Adds to half the mean, which cannot overflow, so that it is finite exactly if the map is.
  void measure(W const* positions, Index count, W* half_mean, Pack& largest) const {
    W const weight = W{0.5} / static_cast<W>(depth_);
    Index const pitch = gram_.pitch;
    for (int column = 0; column < gram_.padded; column += width) {
      Pack sums[2]{};
      Pack tops[2]{};
      auto const visit = [&](Index i, int chain) {
        Pack const values = simd::load(positions + i * pitch + column);
        sums[chain] += weight * values;
        tops[chain] = simd::larger_magnitude(tops[chain], values);
      };
      for (Index i = 1; i < count; i += 2) {
        visit(i - 1, 0);
        visit(i, 1);
      }
      if (count % 2 == 1) visit(count - 1, 0);
      simd::store(half_mean + column, simd::load(half_mean + column) + (sums[0] + sums[1]));
      largest = simd::larger_magnitude(simd::larger_magnitude(largest, tops[0]), tops[1]);
    }
  }

  void centre(W* positions, Index count, W scale, W const* mean) const {
    int const padded = gram_.padded;
    for (Index i = 0; i < count; ++i, positions += gram_.pitch) {
      for (int column = 0; column < padded; column += width) {
        simd::store(positions + column,
                    scale * simd::load(positions + column) - simd::load(mean + column));
      }
    }
  }

  void add_products(W const* positions, Index count, bool overwrite) const {
    for (int column = 0; column < gram_.side; column += tile_packs * width) {
      for (int row = column; row < gram_.side; row += tile_rows) {
        simd::with_constant<tile_packs>((row - column) / width + 1, [&]<int Packs>() {
          add_tile<Packs>(positions, count, row, column, overwrite);
        });
      }
    }
  }

  template <int Packs>
  void add_tile(W const* positions, Index count, int row, int column, bool overwrite) const {
    W const* rows[tile_rows];
    CCNN_UNROLL
    for (int i = 0; i < tile_rows; ++i) rows[i] = positions + row + i;
    Index const pitch = gram_.pitch;
    Pack tile[tile_rows][Packs]{};
    multiply_tile(rows, pitch, positions + column, pitch, count, tile);
    W* const corner = gram_.row(row) + column;
    CCNN_UNROLL
    for (int i = 0; i < tile_rows; ++i) {
      CCNN_UNROLL
      for (int j = 0; j < Packs; ++j) {
        W* const target = corner + i * pitch + j * width;
        simd::store(target, overwrite ? tile[i][j] : simd::load(target) + tile[i][j]);
      }
    }
  }

  PackedSymmetric<W> gram_;
  Index depth_;
  W* packed_;  ///< (depth, pitch)
};

}  // namespace grassmann::detail::inline CCNN_ISA
