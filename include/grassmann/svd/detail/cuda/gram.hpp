// The centred Gram matrix on a GPU. Slabs of positions pass through shared memory, and each worker
// adds their products to 4×4 tiles of the lower triangle.
#pragma once

#include "ccnn/backend/cuda/detail/kernels.hpp"
#include "grassmann/svd/detail/tridiagonal/reflection.hpp"

namespace grassmann::detail {

/// A symmetric matrix as the 4×4 tiles of its lower triangle, row by row, so that a leading
/// submatrix is a prefix of the tiles. Neighbouring workers touch neighbouring quads.
template <Real W>
struct TiledSymmetric {
  int side;
  int blocks;  ///< The tiles along one side.
  int tiles;
  Quad<W>* quads;  ///< (4, tiles)

  CCNN_HD TiledSymmetric(auto& memory, int size)
      : side(size),
        blocks(divide_up(size, 4)),
        tiles(tiles_before(blocks)),
        quads(memory.template take<Quad<W>>(4 * Index{tiles})) {}

  [[nodiscard]] CCNN_HD static int tiles_before(int block_row) {
    return block_row * (block_row + 1) / 2;
  }

  [[nodiscard]] CCNN_HD static int block_row_of(int tile) {
    auto const guess =
        static_cast<int>(std::sqrt(static_cast<float>(2 * tile + 1)));  // Or 1 too many.
    return tiles_before(guess) > tile ? guess - 1 : guess;
  }

  [[nodiscard]] CCNN_HD Quad<W>& row_of(int tile, int row) const {
    return quads[row * tiles + tile];
  }

  /// For j ≤ i.
  [[nodiscard]] CCNN_HD W at(int i, int j) const {
    return row_of(tiles_before(i / 4) + j / 4, i % 4).lane[j % 4];
  }

  /// The quads in a row of a table with one column for each of ours. Odd, to spread over the banks.
  [[nodiscard]] CCNN_HD int table_pitch() const { return blocks | 1; }
};

template <Real W>
class BlockGram {
  static constexpr int slab = 64;    ///< Positions at a time.
  static constexpr int slices = 16;  ///< The workers that share one row's mean.

 public:
  CCNN_HD BlockGram(auto& memory, TiledSymmetric<W> const& gram)
      : gram_(gram), staged_(memory.template take<Quad<W>>(slab * gram.table_pitch())) {}

  /// Fills the matrix and `mean`, both for the scaled map.
  template <Real T, class Space>
  CCNN_HD Reduction<W> run(auto& team, View<T const, 2, Space> map, W* mean) const {
    W const largest = measure(team, map, 1, mean);
    bool const finite =
        team.max(gram_.side, [&](int i) { return is_finite(mean[i]) ? 0 : 1; }) == 0;
    if (!finite || largest == 0) return {.finite = finite};
    auto const scale = static_cast<W>(scale_for<W>(largest));
    bool const is_faint =
        largest < smallest_normal<W> / square(epsilon<W>);  // Its mean underflowed.
    if (is_faint) measure(team, map, scale, mean);
    team.each(gram_.side, [&](int i) { mean[i] = mean[i] * (is_faint ? 1 : scale) * 2; });

    for (Index first = 0; first < map.extent(1); first += slab) {
      auto const count = static_cast<int>(smaller<Index>(slab, map.extent(1) - first));
      stage(team, map, first, count, scale, mean);
      team.each(gram_.tiles, [&](int tile) { add_tile(tile, count, first == 0); });
    }
    return {.scale = scale};
  }

 private:
  /// Visits (row, position) so that neighbouring workers read neighbouring values of the map.
  CCNN_HD CCNN_INLINE static auto split(bool rows_adjacent, int item, int rows, int positions) {
    struct Pair {
      int row, position;
    };
    return rows_adjacent ? Pair{item % rows, item / rows}
                         : Pair{item / positions, item % positions};
  }

  /// Finds half the mean, which cannot overflow, so that it is finite exactly if the map is.
  /// Returns the largest magnitude.
  CCNN_HD W measure(auto& team, auto const& map, W scale, W* half_mean) const {
    int const side = gram_.side;
    auto* const partial = reinterpret_cast<W*>(staged_);
    W const weight = W{0.5} / static_cast<W>(map.extent(1));
    W const largest = team.max(side * slices, [&](int item) {
      auto const [row, slice] = split(map.stride(0) == 1, item, side, slices);
      W sum = 0;
      W top = 0;
      for (Index position = slice; position < map.extent(1); position += slices) {
        W const value = scale * map(row, position);
        sum += weight * value;
        top = larger(top, std::abs(value));
      }
      partial[slice * side + row] = sum;
      return top;
    });
    team.each(side, [&](int row) {
      W sum = 0;
      for (int slice = 0; slice < slices; ++slice) sum += partial[slice * side + row];
      half_mean[row] = sum;
    });
    return largest;
  }

  /// Each worker moves four rows of one position.
  CCNN_HD void stage(auto& team, auto const& map, Index first, int count, W scale,
                     W const* mean) const {
    team.each(gram_.blocks * count, [&](int item) {
      auto const [block, position] = split(map.stride(0) == 1, item, gram_.blocks, count);
      Quad<W> quad;
      CCNN_UNROLL
      for (int lane = 0; lane < 4; ++lane) {
        int const row = 4 * block + lane;
        quad.lane[lane] = row < gram_.side ? scale * map(row, first + position) - mean[row] : 0;
      }
      staged_[position * gram_.table_pitch() + block] = quad;
    });
  }

  CCNN_HD CCNN_INLINE void add_tile(int tile, int count, bool overwrite) const {
    int const block_row = gram_.block_row_of(tile);
    Quad<W> const* left = staged_ + block_row;
    Quad<W> const* right = staged_ + (tile - gram_.tiles_before(block_row));
    int const pitch = gram_.table_pitch();
    Quad<W> sums[4]{};
    for (int position = 0; position < count; ++position) {
      Quad<W> const a = left[position * pitch];
      Quad<W> const b = right[position * pitch];
      CCNN_UNROLL
      for (int i = 0; i < 16; ++i) sums[i / 4].lane[i % 4] += a.lane[i / 4] * b.lane[i % 4];
    }
    CCNN_UNROLL
    for (int row = 0; row < 4; ++row) {
      Quad<W> total = overwrite ? Quad<W>{} : gram_.row_of(tile, row);
      CCNN_UNROLL
      for (int lane = 0; lane < 4; ++lane) total.lane[lane] += sums[row].lane[lane];
      gram_.row_of(tile, row) = total;
    }
  }

  TiledSymmetric<W> gram_;
  Quad<W>* staged_;  ///< (slab, table pitch)
};

}  // namespace grassmann::detail
