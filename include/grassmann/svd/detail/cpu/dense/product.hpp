// Products of matrices of entries. A result may be the addend, but no factor.
#pragma once

#include "grassmann/svd/detail/cpu/dense/thin_product.hpp"

namespace grassmann::detail::inline CCNN_ISA::dense {

/// A tile of c, entry by entry.
template <int Rows, int Columns, class E>
CCNN_INLINE void multiply_entries(Multiplication<E> const& p, Index row, Index column) {
  E tile[Rows][Columns]{};
  for (Index k = 0; k < p.depth(); ++k) {
    CCNN_UNROLL
    for (int i = 0; i < Rows; ++i) {
      CCNN_UNROLL
      for (int j = 0; j < Columns; ++j) tile[i][j] += p.a(row + i, k) * p.b(k, column + j);
    }
  }
  CCNN_UNROLL
  for (int i = 0; i < Rows; ++i) {
    CCNN_UNROLL
    for (int j = 0; j < Columns; ++j) {
      Index const place = (row + i) * p.c.stride(0) + (column + j) * p.c.stride(1);
      p.c.data()[place] = p.scale * tile[i][j] + (p.addend != nullptr ? p.addend[place] : E{});
    }
  }
}

template <class E>
__attribute__((noinline)) void multiply_entries(Multiplication<E> const& given) {
  constexpr int side = 3;
  auto const p = given;  // No store can alias a local.
  for (Index column = 0; column < p.columns(); column += side) {
    simd::with_constant<side>(p.columns() - column, [&]<int Columns>() {
      Index row = 0;
      for (; row + side <= p.rows(); row += side) multiply_entries<side, Columns>(p, row, column);
      if (row + 2 == p.rows()) multiply_entries<2, Columns>(p, row, column);
      if (row + 1 == p.rows()) multiply_entries<1, Columns>(p, row, column);
    });
  }
}

/// c = addend + scale · a b, where the addend has c's strides or is null.
template <class E>
void multiply(Matrix<E> const& a, Matrix<E> const& b, Matrix<E> const& c, Scalar<E> scale = 1,
              std::type_identity_t<E> const* addend = nullptr) {
  if constexpr (Real<E>) {
    constexpr Index few_terms = 32;
    if (c.size() * a.extent(1) > few_terms && (c.stride(0) == 1 || c.stride(1) == 1)) {
      if (runs_by_columns(c))
        return ThinProduct<E>::run({b.transposed(), a.transposed(), c.transposed(), scale, addend});
      return ThinProduct<E>::run({a, b, c, scale, addend});
    }
  }
  multiply_entries<E>({a, b, c, scale, addend});
}

/// a b, by rows.
template <class E>
Matrix<E> product(Scratch<E>& scratch, Matrix<E> const& a, Matrix<E> const& b) {
  auto const c = scratch.take(a.extent(0), b.extent(1));
  multiply(a, b, c);
  return c;
}

/// The columns that a product takes at a time to skip a triangle.
template <class E>
constexpr Index strip_for(Index side) {
  return Real<E> ? (side < 256 ? 1 : 2) * std::max<Index>(32, 4 * entries_in_pack<E>) : 3;
}

/// c = a b, which is known to be symmetric.
template <class E>
void multiply_symmetric(Matrix<E> const& a, Matrix<E> const& b, Matrix<E> const& c) {
  Index const side = c.extent(0);
  Index const depth = a.extent(1);
  Index const strip = strip_for<E>(side);
  for (Index first = 0; first < side; first += strip) {
    Index const count = std::min(strip, side - first);
    multiply(block(a, first, 0, side - first, depth), block(b, 0, first, depth, count),
             block(c, first, first, side - first, count));
    if (first > 0)
      copy(block(c, first, 0, count, first).transposed(), block(c, 0, first, first, count));
  }
}

/// aᵀ a
template <class E>
Matrix<E> gram(Scratch<E>& scratch, Matrix<E> const& a) {
  auto const c = scratch.take(a.extent(1), a.extent(1));
  multiply_symmetric(a.transposed(), a, c);
  return c;
}

/// c = a b, where b is square and has zeros below its diagonal.
template <class E>
void multiply_triangular(Matrix<E> const& a, Matrix<E> const& b, Matrix<E> const& c) {
  Index const side = b.extent(0);
  Index const strip = strip_for<E>(side);
  for (Index first = 0; first < side; first += strip) {
    Index const count = std::min(strip, side - first);
    multiply(block(a, 0, 0, a.extent(0), first + count), block(b, 0, first, first + count, count),
             block(c, 0, first, c.extent(0), count));
  }
}

}  // namespace grassmann::detail::inline CCNN_ISA::dense
