// Applies Q or Qᵀ to a block whose rows are interleaved in fours. With the vectors side by side,
// each entry of a reflector is loaded for one multiply-add, and the loads set the pace. Here one
// load of four entries serves four.
#pragma once

#include "ccnn/backend/cpu/detail/simd_quads.hpp"
#include "grassmann/svd/detail/tridiagonal/reflection.hpp"

namespace grassmann::detail::inline CCNN_ISA {

template <Real W>
class QuadReflections {
  using Pack = simd::Pack<W>;
  using Layout = ReflectorLayout<4>;

 public:
  /// Takes one pack of columns. Their rows lie `pitch` apart, with room up to a multiple of four.
  QuadReflections(W* columns, int side, Index pitch)
      : columns_(columns), side_(side), pitch_(pitch) {}

  void apply(W const* reflectors, bool transposed) const {
    int const groups = Layout::groups(side_);
    for (int row = side_; row < 4 * groups; ++row) simd::store(columns_ + row * pitch_, Pack{});
    change_rows(4 * groups, [](int /*row*/, Pack(&x)[4]) { simd::interleave(x); });
    for (int step = 0; step < groups; ++step)
      apply_group(reflectors, transposed ? groups - 1 - step : step, transposed);
    change_rows(4 * groups, [](int /*row*/, Pack(&x)[4]) { simd::deinterleave(x); });
  }

 private:
  CCNN_INLINE void apply_group(W const* reflectors, int group, bool transposed) const {
    int const length = Layout::length(group);
    auto const entries = [first = reflectors + Layout::start(group), length](int member, int row) {
      return simd::repeat_quad(first + member * length + row);
    };
    Pack terms[4][4]{};  // (members, packs)
    for (int row = 0; row < length; row += 4) {
      CCNN_UNROLL
      for (int j = 0; j < 4; ++j) {
        Pack const x = simd::load(columns_ + (row + j) * pitch_);
        CCNN_UNROLL
        for (int member = 0; member < 4; ++member) terms[member][j] += entries(member, row) * x;
      }
    }
    Pack amounts[4];
    CCNN_UNROLL
    for (int i = 0; i < 4; ++i)
      amounts[i] = simd::sum_quads(terms[i][0], terms[i][1], terms[i][2], terms[i][3]);
    Layout::couple(reflectors, group, transposed, amounts);
    CCNN_UNROLL
    for (int member = 0; member < 4; ++member) simd::spread_quads(amounts[member], terms[member]);
    change_rows(length, [&](int row, Pack(&x)[4]) {
      CCNN_UNROLL
      for (int member = 0; member < 4; ++member) {
        CCNN_UNROLL
        for (int j = 0; j < 4; ++j) x[j] -= entries(member, row) * terms[member][j];
      }
    });
  }

  CCNN_INLINE void change_rows(int length, auto const& change) const {
    Index const pitch = pitch_;
    W* rows = columns_;
    for (int row = 0; row < length; row += 4, rows += 4 * pitch) {
      Pack x[4];
      CCNN_UNROLL
      for (int j = 0; j < 4; ++j) x[j] = simd::load(rows + j * pitch);
      change(row, x);
      CCNN_UNROLL
      for (int j = 0; j < 4; ++j) simd::store(rows + j * pitch, x[j]);
    }
  }

  W* columns_;
  int side_;
  Index pitch_;
};

}  // namespace grassmann::detail::inline CCNN_ISA
