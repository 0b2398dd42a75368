// The k vectors that the solver works on, side by side across the lanes. Reflections, projections
// and Gram–Schmidt are all the same step on them: x −= u · (uᵀx).
#pragma once

#include "grassmann/svd/detail/tridiagonal/reflection.hpp"

namespace grassmann::detail {

template <class Lanes>
class VectorBlock {
  using W = typename Lanes::Scalar;
  using V = typename Lanes::Vector;
  static constexpr int width = Lanes::width;
  static constexpr int slices = Lanes::slices;  ///< The workers that share one column's rows.

 public:
  CCNN_HD VectorBlock(auto& memory, int rows, int columns)
      : rows_(rows),
        columns_(columns),
        pitch_(round_up(columns, width)),
        values_(memory.template take<W>(round_up(rows, Lanes::group) * pitch_)),
        dots_(memory.template take<W>(slices * pitch_)) {}

  [[nodiscard]] CCNN_HD int pitch() const { return pitch_; }
  [[nodiscard]] CCNN_HD W* at(int row, int column) const { return values_ + row * pitch_ + column; }

  /// With the lanes past the last column.
  [[nodiscard]] View<W, 2> view() const { return {values_, {rows_, pitch_}}; }

  /// Sets each entry to value(row, column), and the lanes past the last column to zero.
  CCNN_HD void fill(auto& team, auto const& value) const {
    team.each(rows_, pitch_, [&](int row, int column) {
      *at(row, column) = column < columns_ ? static_cast<W>(value(row, column)) : 0;
    });
  }

  /// x −= u · (uᵀx) over the first `length` rows, for the vector with entries u(row).
  CCNN_HD CCNN_INLINE void deflate(auto& team, int length, auto const& u) const {
    find_dots(team, length, 0, [&](int row, V /*x*/) { return u(row); });
    subtract(team, length, 0, u, [](int /*column*/, V dot) { return dot; });
  }

  /// Modified Gram–Schmidt.
  CCNN_HD void orthonormalise(auto& team) const {
    for (int j = 0; j + 1 < columns_; ++j) {
      auto const u = [entries = at(0, j), pitch = Index{pitch_}](int row) {
        return entries[row * pitch];
      };
      find_dots(team, rows_, j, [&](int row, V /*x*/) { return u(row); });
      subtract(team, rows_, j + 1, u, [&](int column, V dot) {
        W squared_norm = smallest_normal<W>;
        for (int slice = 0; slice < slices; ++slice) squared_norm += dots_[slice * pitch_ + j];
        return Lanes::counting_from(column) > static_cast<W>(j) ? dot / squared_norm : V{};
      });
    }
    find_dots(team, rows_, 0, [](int /*row*/, V x) { return x; });
    team.each(pitch_, [&](int column) {
      W squared_norm = smallest_normal<W>;
      for (int slice = 0; slice < slices; ++slice) squared_norm += dots_[slice * pitch_ + column];
      dots_[column] = 1 / std::sqrt(squared_norm);
    });
    team.each(rows_, pitch_ / width, [&](int row, int pack) {
      W* const x = at(row, pack * width);
      Lanes::store(x, Lanes::load(x) * Lanes::load(dots_ + pack * width));
    });
  }

 private:
  /// Each slice's part of Σ factor(row, x) · x, for the columns from `first` on.
  CCNN_HD CCNN_INLINE void find_dots(auto& team, int length, int first, auto const& factor) const {
    constexpr int chains = 4;
    team.each(slices, pitch_ / width - first / width, [&](int slice, int pack) {
      int const column = (first / width + pack) * width;
      W const* const entries = at(0, column);
      Index const pitch = pitch_;
      V sums[chains]{};
      auto const add = [&](int row, V& sum) {
        V const x = Lanes::load(entries + row * pitch);
        sum += factor(row, x) * x;
      };
      int row = slice;
      for (; row + (chains - 1) * slices < length; row += chains * slices) {
        CCNN_UNROLL
        for (int c = 0; c < chains; ++c) add(row + c * slices, sums[c]);
      }
      for (; row < length; row += slices) add(row, sums[0]);
      Lanes::store(dots_ + slice * pitch_ + column, sums[0] + sums[1] + sums[2] + sums[3]);
    });
  }

  /// x −= u(row) · amount_of(column, dot), for the columns from `first` on.
  CCNN_HD CCNN_INLINE void subtract(auto& team, int length, int first, auto const& u,
                                    auto const& amount_of) const {
    team.each(slices, pitch_ / width - first / width, [&](int slice, int pack) {
      int const column = (first / width + pack) * width;
      V dot = Lanes::load(dots_ + column);
      CCNN_UNROLL
      for (int other = 1; other < slices; ++other)
        dot += Lanes::load(dots_ + other * pitch_ + column);
      V const amount = amount_of(column, dot);
      auto const entry = u;  // No store can alias a local.
      W* const entries = at(0, column);
      Index const pitch = pitch_;
      for (int row = slice; row < length; row += slices) {
        W* const x = entries + row * pitch;
        Lanes::store(x, Lanes::load(x) - entry(row) * amount);
      }
    });
  }

  int rows_;
  int columns_;
  int pitch_;
  W* values_;  ///< (rows, pitch)
  W* dots_;    ///< (slices, pitch)
};

}  // namespace grassmann::detail
