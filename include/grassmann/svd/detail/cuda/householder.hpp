// Householder tridiagonalisation on a GPU, from the last row up. Each step's rank-2 update
// C −= v wᵀ + w vᵀ waits for the next step's product C u, so a tile is read and written once per
// step. Tiles leave their parts of C u in a table, which is then summed in a fixed order.
#pragma once

#include "grassmann/svd/detail/cuda/gram.hpp"

namespace grassmann::detail {

template <Real W>
class BlockHouseholder {
 public:
  CCNN_HD BlockHouseholder(auto& memory, TiledSymmetric<W> const& matrix)
      : matrix_(matrix),
        x_(memory.template take<W>(4 * matrix.blocks)),
        u_(memory.template take<W>(4 * matrix.blocks)),
        v_(memory.template take<W>(4 * matrix.blocks)),
        w_(memory.template take<W>(4 * matrix.blocks)),
        table_(memory.template take<W>(Index{4} * matrix.blocks * matrix.table_pitch())) {}

  /// The first reflection is that of `mean`. Returns the mean's squared norm.
  CCNN_HD W run(auto& team, W const* mean, Tridiagonal<W> const& t, W* reflectors) const {
    team.each(4 * matrix_.blocks, [&](int j) { v_[j] = w_[j] = 0; });
    W mean_norm = 0;
    for (int m = t.side; m > 0; --m) {
      bool const first = m == t.side;
      int const blocks = divide_up(m, 4);
      W const squared_norm =
          team.sum(m, [&](int j) { return square(x_[j] = first ? mean[j] : current(m, j)); });
      if (first) mean_norm = squared_norm;

      team.each(4 * blocks, [&](int j) {
        Reflection<W> const reflection(squared_norm, x_[m - 1]);
        u_[j] = j < m ? reflection.weight * (j == m - 1 ? x_[j] - reflection.image : x_[j]) : 0;
        if (j < m) reflectors[ReflectorLayout<1>::vector(m) + j] = u_[j];
        if (j != 0) return;
        t.off_diagonal[m - 1] = first ? 0 : reflection.image;
        if (!first) t.diagonal[m] = current(m, m);
      });

      team.each(matrix_.tiles_before(blocks), [&](int tile) { sweep(tile); });

      // x = C u, and then w = x − (uᵀx / 2) u.
      W const half = team.sum(m, [&](int j) { return u_[j] * (x_[j] = sum_table(j, blocks)); }) / 2;
      team.each(4 * blocks, [&](int j) {
        v_[j] = u_[j];
        w_[j] = j < m ? x_[j] - half * u_[j] : 0;
      });
    }
    team.once([&] { t.diagonal[0] = current(0, 0); });
    return mean_norm;
  }

 private:
  [[nodiscard]] CCNN_HD static Quad<W>& quad(W* values, int index) {
    return reinterpret_cast<Quad<W>*>(values)[index];
  }

  /// An entry with the waiting update applied.
  [[nodiscard]] CCNN_HD W current(int i, int j) const {
    return matrix_.at(i, j) - v_[i] * w_[j] - w_[i] * v_[j];
  }

  CCNN_HD CCNN_INLINE void sweep(int tile) const {
    int const i = matrix_.block_row_of(tile);
    int const j = tile - matrix_.tiles_before(i);
    Quad<W> const u_i = quad(u_, i);
    Quad<W> const v_i = quad(v_, i);
    Quad<W> const w_i = quad(w_, i);
    Quad<W> const u_j = quad(u_, j);
    Quad<W> const v_j = quad(v_, j);
    Quad<W> const w_j = quad(w_, j);
    Quad<W> entries[4];
    CCNN_UNROLL
    for (int row = 0; row < 4; ++row) entries[row] = matrix_.row_of(tile, row);
    Quad<W> along_rows{};
    Quad<W> down_columns{};
    CCNN_UNROLL
    for (int row = 0; row < 4; ++row) {
      CCNN_UNROLL
      for (int lane = 0; lane < 4; ++lane) {
        W& entry = entries[row].lane[lane];
        entry = entry - v_i.lane[row] * w_j.lane[lane] - w_i.lane[row] * v_j.lane[lane];
        along_rows.lane[row] += entry * u_j.lane[lane];
        down_columns.lane[lane] += entry * u_i.lane[row];
      }
      matrix_.row_of(tile, row) = entries[row];
    }
    quad(table_, j * matrix_.table_pitch() + i) = along_rows;
    if (i != j) quad(table_, i * matrix_.table_pitch() + j) = down_columns;
  }

  [[nodiscard]] CCNN_HD W sum_table(int column, int rows) const {
    int const pitch = 4 * matrix_.table_pitch();
    W sum = 0;
    for (int row = 0; row < rows; ++row) sum += table_[row * pitch + column];
    return sum;
  }

  TiledSymmetric<W> matrix_;
  W* x_;
  W* u_;  ///< This step's reflector.
  W* v_;  ///< The last step's.
  W* w_;
  W* table_;  ///< (blocks, 4 · table pitch)
};

}  // namespace grassmann::detail
