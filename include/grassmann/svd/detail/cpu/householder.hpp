// Householder tridiagonalisation on a CPU, from the last row up. Each step's rank-2 update
// C −= v wᵀ + w vᵀ waits for the next step's product C u, so the matrix is swept once per step.
#pragma once

#include <bit>

#include "grassmann/svd/detail/cpu/gram.hpp"

namespace grassmann::detail::inline CCNN_ISA {

template <Real W>
class SimdHouseholder {
  using Pack = simd::Pack<W>;
  static constexpr int width = PackedSymmetric<W>::width;
  static constexpr int group = std::min(simd::registers / 8, width);  ///< Rows at a time.
  using Layout = ReflectorLayout<most_grouped>;

 public:
  SimdHouseholder(auto& memory, PackedSymmetric<W> const& matrix)
      : matrix_(matrix),
        vectors_(memory.template take<W>(3 * matrix.padded)),
        sums_(memory.template take<W>(2 * parts_for(matrix.side) * matrix.padded)) {}

  /// The first reflection is that of `mean`. Returns the mean's squared norm.
  W run(Crew& crew, W const* mean, Tridiagonal<W> const& t, W* reflectors) const {
    int const padded = matrix_.padded;
    std::fill_n(vectors_, 3 * padded, W{0});
    Vectors s{vectors_, vectors_ + padded, vectors_ + 2 * padded};
    std::fill(reflectors + Layout::start(Layout::groups(t.side) - 1),
              reflectors + Layout::size(t.side), W{0});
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
      form_reflector(reflection, m, s, reflectors + Layout::vector(m));
      if ((m - 1) % most_grouped == 0) find_couplings(m / most_grouped, reflectors);
      int const parts = parts_for(m);
      crew.share(parts, [=, this](int part) { sweep(m, s, part, parts); });
      form_update(m, s, parts);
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
    int const length = round_up(m, most_grouped);
    for (int j = 0; j < m; j += width) {
      Pack const x = simd::load(s.u + j);
      Pack const u =
          reflection.weight *
          (simd::counting_from<W>(j) == static_cast<W>(m - 1) ? x - reflection.image : x);
      simd::store(s.u + j, u);
      simd::store_first(saved + j, u, length - j);
    }
    if constexpr (width < most_grouped) std::fill(saved + m, saved + length, W{0});
  }

  static void find_couplings(int index, W* reflectors) {
    int const length = Layout::length(index);
    W const* const first = reflectors + Layout::start(index);
    Pack products[most_grouped][most_grouped]{};
    for (int row = 0; row < length; row += width) {
      Pack u[most_grouped];
      CCNN_UNROLL
      for (int i = 0; i < most_grouped; ++i) {
        u[i] = simd::load_first(first + i * length + row, length - row);
        CCNN_UNROLL
        for (int j = 0; j < i; ++j) products[i][j] += u[i] * u[j];
      }
    }
    CCNN_UNROLL
    for (int i = 1; i < most_grouped; ++i) {
      CCNN_UNROLL
      for (int j = 0; j < i; ++j)
        reflectors[Layout::coupling(index, i, j)] = simd::sum(products[i][j]);
    }
  }

  /// The rows of a large matrix are dealt out to parts, each with sums of its own, so that threads
  /// can share a sweep. The parts depend on the size alone, and so do the bits.
  static int parts_for(int m) {
    constexpr int rows_per_part = 128;
    auto const wanted = static_cast<unsigned>(std::clamp(m / rows_per_part, 1, Crew::most_parts));
    return static_cast<int>(std::bit_floor(wanted));
  }

  [[nodiscard]] W* column_sums(int part) const { return sums_ + 2 * part * matrix_.padded; }
  [[nodiscard]] W* row_sums(int part) const { return column_sums(part) + matrix_.padded; }

  /// Applies the waiting update to one part of the first m rows, and multiplies them by u. The
  /// direction alternates, so that a sweep starts on what the last one left in cache.
  void sweep(int m, Vectors s, int part, int parts) const {
    W* const down = column_sums(part);
    W* const along = row_sums(part);
    for (int j = 0; j < m; j += width) {
      simd::store(simd::in_own_register(down + j), Pack{});
      simd::store(along + j, Pack{});
    }
    int const groups = divide_up(divide_up(m, group) - part, parts);
    for (int step = 0; step < groups; ++step) {
      int const index = m % 2 == 0 ? step : groups - 1 - step;
      visit_rows((index * parts + part) * group, s, down, along);
    }
  }

  /// A square on the diagonal is stored whole, so its column sums already cover its rows.
  CCNN_INLINE void visit_rows(int i, Vectors s, W* down, W* along) const {
    Index const pitch = matrix_.pitch;
    W* const rows = matrix_.row(i);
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
      Pack down_columns = simd::load(down + j);
      CCNN_UNROLL
      for (int r = 0; r < group; ++r) {
        Pack const entries = simd::load(rows + r * pitch + j) - v_i[r] * w - w_i[r] * v;
        simd::store(rows + r * pitch + j, entries);
        down_columns += u_i[r] * entries;
        if (off_diagonal) along_rows[r] += u * entries;
      }
      simd::store(down + j, down_columns);
    };
    int const diagonal = i / width * width;
    for (int j = 0; j < diagonal; j += width) visit(j, true);
    visit(diagonal, false);
    if (diagonal > 0) simd::store(along + i, simd::sums(along_rows));
  }

  /// w = C u − (uᵀC u / 2) u
  void form_update(int m, Vectors s, int parts) const {
    Pack products{};
    for (int j = 0; j < m; j += width) {
      Pack p = simd::load(column_sums(0) + j) + simd::load(row_sums(0) + j);
      for (int part = 1; part < parts; ++part)
        p += simd::load(column_sums(part) + j) + simd::load(row_sums(part) + j);
      p = below(m, j, p);
      simd::store(s.w + j, p);
      products += p * simd::load(s.u + j);
    }
    W const half = simd::sum(products) / 2;
    for (int j = 0; j < m; j += width)
      simd::store(s.w + j, simd::load(s.w + j) - half * simd::load(s.u + j));
  }

  PackedSymmetric<W> matrix_;
  W* vectors_;
  W* sums_;  ///< (parts, 2, padded): C u is the sum of them all.
};

}  // namespace grassmann::detail::inline CCNN_ISA
