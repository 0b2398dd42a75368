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
  static constexpr int group = Lanes::group;

 public:
  CCNN_HD VectorBlock(auto& memory, int rows, int columns)
      : rows_(rows),
        columns_(columns),
        pitch_(round_up(columns, width)),
        values_(memory.template take<W>(round_up(rows, group) * pitch_)),
        dots_(memory.template take<W>(group * slices * pitch_)) {}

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

  /// x −= Σ uᵢ aᵢ over the first `length` rows, for a group of vectors with entries u(i, row).
  /// adjust(a) turns the products uᵢᵀx into the amounts aᵢ.
  CCNN_HD CCNN_INLINE void deflate(auto& team, int length, auto const& u,
                                   auto const& adjust) const {
    find_dots<group>(team, length, 0, [&](int member, int row, V /*x*/) { return u(member, row); });
    subtract<group>(team, length, 0, u,
                    [&](int /*column*/, V(&amounts)[group]) { adjust(amounts); });
  }

  /// Removes what lies along the first `count` columns of an orthonormal matrix.
  CCNN_HD void remove(auto& team, W const* matrix, int pitch, int count) const {
    for (int first = 0; first < count; first += group) {
      deflate(
          team, rows_,
          [=](int member, int row) {
            return matrix[Index{row} * pitch + smaller(first + member, count - 1)];
          },
          [=](V(&amounts)[group]) {
            CCNN_UNROLL
            for (int member = 1; member < group; ++member) {
              if (first + member >= count) amounts[member] = V{};
            }
          });
    }
  }

  /// Modified Gram–Schmidt.
  CCNN_HD void orthonormalise(auto& team) const {
    for (int j = 0; j + 1 < columns_; ++j) {
      auto const u = [entries = at(0, j), pitch = Index{pitch_}](int /*member*/, int row) {
        return entries[row * pitch];
      };
      find_dots<1>(team, rows_, j, [&](int member, int row, V /*x*/) { return u(member, row); });
      subtract<1>(team, rows_, j + 1, u, [&](int column, V(&amounts)[1]) {
        W squared_norm = smallest_normal<W>;
        for (int slice = 0; slice < slices; ++slice) squared_norm += dots_[slice * pitch_ + j];
        amounts[0] =
            Lanes::counting_from(column) > static_cast<W>(j) ? amounts[0] / squared_norm : V{};
      });
    }
    find_dots<1>(team, rows_, 0, [](int /*member*/, int /*row*/, V x) { return x; });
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
  [[nodiscard]] CCNN_HD W* dots(int member, int slice, int column) const {
    return dots_ + (member * slices + slice) * pitch_ + column;
  }

  /// Each slice's part of Σ factor(member, row, x) · x, for the columns from `first` on.
  template <int Members>
  CCNN_HD CCNN_INLINE void find_dots(auto& team, int length, int first, auto const& factor) const {
    constexpr int chains = Members == 1 ? 4 : 2;
    team.each(slices, pitch_ / width - first / width, [&](int slice, int pack) {
      int const column = (first / width + pack) * width;
      W const* const entries = at(0, column);
      Index const pitch = pitch_;
      V sums[chains][Members]{};
      auto const add = [&](int row, V(&chain)[Members]) {
        V const x = Lanes::load(entries + row * pitch);
        CCNN_UNROLL
        for (int member = 0; member < Members; ++member)
          chain[member] += factor(member, row, x) * x;
      };
      int row = slice;
      for (; row + (chains - 1) * slices < length; row += chains * slices) {
        CCNN_UNROLL
        for (int c = 0; c < chains; ++c) add(row + c * slices, sums[c]);
      }
      for (; row < length; row += slices) add(row, sums[0]);
      CCNN_UNROLL
      for (int member = 0; member < Members; ++member) {
        CCNN_UNROLL
        for (int c = 1; c < chains; ++c) sums[0][member] += sums[c][member];
        Lanes::store(dots(member, slice, column), sums[0][member]);
      }
    });
  }

  /// x −= Σ u(member, row) · amount, for the columns from `first` on. The amounts are the dots, as
  /// adjust(column, amounts) leaves them.
  template <int Members>
  CCNN_HD CCNN_INLINE void subtract(auto& team, int length, int first, auto const& u,
                                    auto const& adjust) const {
    team.each(slices, pitch_ / width - first / width, [&](int slice, int pack) {
      int const column = (first / width + pack) * width;
      V amounts[Members];
      CCNN_UNROLL
      for (int member = 0; member < Members; ++member) {
        amounts[member] = Lanes::load(dots(member, 0, column));
        CCNN_UNROLL
        for (int other = 1; other < slices; ++other)
          amounts[member] += Lanes::load(dots(member, other, column));
      }
      adjust(column, amounts);
      auto const entry = u;  // No store can alias a local.
      W* const entries = at(0, column);
      Index const pitch = pitch_;
      for (int row = slice; row < length; row += slices) {
        V x = Lanes::load(entries + row * pitch);
        CCNN_UNROLL
        for (int member = 0; member < Members; ++member) x -= entry(member, row) * amounts[member];
        Lanes::store(entries + row * pitch, x);
      }
    });
  }

  int rows_;
  int columns_;
  int pitch_;
  W* values_;  ///< (rows, pitch)
  W* dots_;    ///< (group, slices, pitch)
};

}  // namespace grassmann::detail
