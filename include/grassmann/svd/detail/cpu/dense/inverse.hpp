// The inverse of a matrix whose symmetric part is positive definite, which needs no pivoting.
#pragma once

#include "grassmann/svd/detail/cpu/dense/product.hpp"

namespace grassmann::detail::inline CCNN_ISA::dense {

/// In place, by Gauss–Jordan elimination of entries or of halves. The rows are dense.
template <class E>
void invert(Scratch<E> scratch, Matrix<E> const& m) {
  constexpr Index most_eliminated = 24;
  Index const side = m.extent(0);
  if (!Real<E> || side <= most_eliminated) {
    auto const rows = scratch.padded(side, side);
    E* const factors = scratch.entries(side);
    copy(m, rows);
    for (Index j = 0; j < side; ++j) {
      for (Index i = 0; i < side; ++i) factors[i] = std::exchange(rows(i, j), constant<E>(i == j));
      scale(block(rows, j, 0, 1, rows.stride(0)), 1 / factors[j]);
      for (Index i = 0; i < side; ++i) {
        if (i != j) subtract(rows.stride(0), &rows(i, 0), factors[i], &rows(j, 0));
      }
    }
    return copy(rows, m);
  }
  Index const first = round_up(side / 2, 16);
  Index const second = side - first;
  auto const a = block(m, 0, 0, first, first);
  auto const b = block(m, 0, first, first, second);
  auto const c = block(m, first, 0, second, first);
  auto const d = block(m, first, first, second, second);
  invert(scratch, a);
  auto const right = product(scratch, a, b);
  auto const left = product(scratch, c, a);
  multiply(c, right, d, -1, d.data());
  invert(scratch, d);
  multiply(right, d, b, -1);
  multiply(d, left, c, -1);
  multiply(b, left, a, -1, a.data());
}

}  // namespace grassmann::detail::inline CCNN_ISA::dense
