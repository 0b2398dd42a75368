// The k vectors that the solver works on, side by side across the lanes. Reflections, projections
// and Gram–Schmidt are all the same step on them: x −= u · (uᵀx).
#pragma once

#include <cmath>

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
        values_(memory.template take<W>(rows * pitch_)),
        dots_(memory.template take<W>(slices * pitch_)) {}

  [[nodiscard]] CCNN_HD int pitch() const { return pitch_; }
  [[nodiscard]] CCNN_HD W* at(int row, int column) const { return values_ + row * pitch_ + column; }

  /// Sets each entry to value(row, column), and the lanes past the last column to zero.
  CCNN_HD void fill(auto& team, auto const& value) const {
    team.each(rows_, pitch_, [&](int row, int column) {
      *at(row, column) = column < columns_ ? static_cast<W>(value(row, column)) : 0;
    });
  }

  /// Applies I − u uᵀ to the first `length` rows. The entries of u lie `stride` apart.
  CCNN_HD CCNN_INLINE void deflate(auto& team, W const* u, int stride, int length) const {
    find_dots(team, length, 0, [&](int row, V /*x*/) { return u[row * stride]; });
    subtract(team, u, stride, length, 0, [&](int column) { return dot(column); });
  }

  /// Modified Gram–Schmidt.
  CCNN_HD void orthonormalise(auto& team) const {
    for (int j = 0; j + 1 < columns_; ++j) {
      find_dots(team, rows_, j, [&](int row, V /*x*/) { return *at(row, j); });
      subtract(team, at(0, j), pitch_, rows_, j + 1, [&](int column) {
        W squared_norm = smallest_normal<W>;
        for (int slice = 0; slice < slices; ++slice) squared_norm += dots_[slice * pitch_ + j];
        return Lanes::counting_from(column) > static_cast<W>(j) ? dot(column) / squared_norm : V{};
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
      auto const term = [&](int row) {
        V const x = Lanes::load(at(row, column));
        return factor(row, x) * x;
      };
      V sums[chains]{};
      int row = slice;
      for (; row + (chains - 1) * slices < length; row += chains * slices) {
        CCNN_UNROLL
        for (int c = 0; c < chains; ++c) sums[c] += term(row + c * slices);
      }
      for (; row < length; row += slices) sums[0] += term(row);
      Lanes::store(dots_ + slice * pitch_ + column, (sums[0] + sums[1]) + (sums[2] + sums[3]));
    });
  }

  [[nodiscard]] CCNN_HD CCNN_INLINE V dot(int column) const {
    V sum = Lanes::load(dots_ + column);
    CCNN_UNROLL
    for (int slice = 1; slice < slices; ++slice)
      sum += Lanes::load(dots_ + slice * pitch_ + column);
    return sum;
  }

  /// x −= u · coefficient(column), for the columns from `first` on.
  CCNN_HD CCNN_INLINE void subtract(auto& team, W const* u, int stride, int length, int first,
                                    auto const& coefficient) const {
    team.each(slices, pitch_ / width - first / width, [&](int slice, int pack) {
      int const column = (first / width + pack) * width;
      V const amount = coefficient(column);
      W* const x = at(0, column);
      int const pitch = pitch_;
      for (int row = slice; row < length; row += slices) {
        Lanes::store(x + row * pitch, Lanes::load(x + row * pitch) - u[row * stride] * amount);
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
