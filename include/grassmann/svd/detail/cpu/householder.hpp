// Householder tridiagonalisation on a CPU, from the last row up. Each step's rank-2 update
// C −= v wᵀ + w vᵀ waits for the next step's product C u, so the matrix is swept once per step.
#pragma once

#include <algorithm>
#include <utility>

#include "grassmann/svd/detail/cpu/gram.hpp"

namespace grassmann::detail::inline CCNN_ISA {

template <Real W>
class SimdHouseholder {
  using Pack = simd::Pack<W>;
  static constexpr int width = PackedSymmetric<W>::width;
  static constexpr int group = std::min(simd::registers / 8, width);  ///< Rows at a time.

 public:
  SimdHouseholder(auto& memory, PackedSymmetric<W> const& matrix)
      : matrix_(matrix), vectors_(memory.template take<W>(5 * matrix.padded)) {}

  /// The first reflection is that of `mean`. Returns the mean's squared norm.
  W run(W const* mean, Tridiagonal<W> const& t, W* reflectors) const {
    int const padded = matrix_.padded;
    std::fill_n(vectors_, 5 * padded, W{0});
    Vectors s{vectors_, vectors_ + padded, vectors_ + 2 * padded, vectors_ + 3 * padded,
              vectors_ + 4 * padded};
    W mean_norm = 0;
    for (int m = t.side; m > 0; --m) {
      bool const first = m == t.side;
      W const* const row = first ? mean : matrix_.row(m);
      W const v_m = first ? 0 : s.v[m];
      W const w_m = first ? 0 : s.w[m];
      W const squared_norm = load_row(row, m, v_m, w_m, s);
      Reflection<W> const reflection(squared_norm, s.u[m - 1]);
      if (first) {
        mean_norm = squared_norm;
      } else {
        t.diagonal[m] = row[m] - 2 * v_m * w_m;
      }
      t.off_diagonal[m - 1] = first ? 0 : reflection.image;
      form_reflector(reflection, m, s, reflectors + reflector_offset(m));
      sweep(m, s);
      form_update(m, s);
      std::swap(s.u, s.v);
    }
    t.diagonal[0] = matrix_.row(0)[0] - 2 * s.v[0] * s.w[0];
    return mean_norm;
  }

 private:
  struct Vectors {
    W* u;  ///< This step's reflector.
    W* v;  ///< The last step's.
    W* w;
    W* column_sums;  ///< C u is the sum of these two.
    W* row_sums;
  };

  static Pack below(int m, int column, Pack values) {
    return simd::counting_from<W>(column) < static_cast<W>(m) ? values : Pack{};
  }

  /// u = the first m entries of a row, brought up to date. Returns their squared norm.
  static W load_row(W const* row, int m, W v_m, W w_m, Vectors s) {
    Pack squares{};
    for (int j = 0; j < m; j += width) {
      Pack const x =
          below(m, j, simd::load(row + j) - v_m * simd::load(s.w + j) - w_m * simd::load(s.v + j));
      simd::store(s.u + j, x);
      squares += x * x;
    }
    return simd::sum(squares);
  }

  static void form_reflector(Reflection<W> reflection, int m, Vectors s, W* saved) {
    for (int j = 0; j < m; j += width) {
      Pack const x = simd::load(s.u + j);
      Pack const u =
          reflection.weight *
          (simd::counting_from<W>(j) == static_cast<W>(m - 1) ? x - reflection.image : x);
      simd::store(s.u + j, u);
      simd::store(s.column_sums + j, Pack{});
      simd::store_first(saved + j, u, m - j);
    }
  }

  /// Applies the waiting update to the first m rows, and multiplies them by u. A square on the
  /// diagonal is stored whole, so its column sums already cover its rows.
  void sweep(int m, Vectors s) const {
    Index const pitch = matrix_.pitch;
    W* rows = matrix_.values;
    for (int i = 0; i < m; i += group, rows += group * pitch) {
      W u_i[group];
      W v_i[group];
      W w_i[group];
      CCNN_UNROLL
      for (int r = 0; r < group; ++r) {
        u_i[r] = s.u[i + r];
        v_i[r] = s.v[i + r];
        w_i[r] = s.w[i + r];
      }
      Pack along_rows[group]{};
      auto const visit = [&](int j, bool off_diagonal) {
        Pack const u = simd::load(s.u + j);
        Pack const v = simd::load(s.v + j);
        Pack const w = simd::load(s.w + j);
        Pack down_columns{};
        CCNN_UNROLL
        for (int r = 0; r < group; ++r) {
          Pack const entries = simd::load(rows + r * pitch + j) - v_i[r] * w - w_i[r] * v;
          simd::store(rows + r * pitch + j, entries);
          down_columns += u_i[r] * entries;
          if (off_diagonal) along_rows[r] += u * entries;
        }
        simd::store(s.column_sums + j, simd::load(s.column_sums + j) + down_columns);
      };
      int const diagonal = i / width * width;
      for (int j = 0; j < diagonal; j += width) visit(j, true);
      visit(diagonal, false);
      if (diagonal == 0) continue;
      CCNN_UNROLL
      for (int r = 0; r < group; ++r) s.row_sums[i + r] = simd::sum(along_rows[r]);
    }
  }

  /// w = C u − (uᵀC u / 2) u
  static void form_update(int m, Vectors s) {
    Pack products{};
    for (int j = 0; j < m; j += width) {
      Pack const p = below(m, j, simd::load(s.column_sums + j) + simd::load(s.row_sums + j));
      simd::store(s.w + j, p);
      products += p * simd::load(s.u + j);
    }
    W const half = simd::sum(products) / 2;
    for (int j = 0; j < m; j += width)
      simd::store(s.w + j, simd::load(s.w + j) - half * simd::load(s.u + j));
  }

  PackedSymmetric<W> matrix_;
  W* vectors_;
};

}  // namespace grassmann::detail::inline CCNN_ISA
