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

template <class E>
__attribute__((noinline)) void multiply_matrices(Multiplication<E> const& p) {
  if constexpr (Real<E>) {
    constexpr Index few_terms = 24;
    if (p.c.size() * p.depth() > few_terms && (p.c.stride(0) == 1 || p.c.stride(1) == 1)) {
      bool const has_short_rows =
          p.columns() == 1 && p.a.stride(1) == 1 && p.depth() < entries_in_pack<E>;
      if (!runs_by_columns(p.c) || has_short_rows) return ThinProduct<E>::run(p);
      return ThinProduct<E>::run(
          {p.b.transposed(), p.a.transposed(), p.c.transposed(), p.scale, p.addend});
    }
  }
  multiply_entries(p);
}

/// c = addend + scale · a b, where the addend has c's strides or is null.
template <class E>
void multiply(Matrix<E> const& a, Matrix<E> const& b, Matrix<E> const& c, Scalar<E> scale = 1,
              std::type_identity_t<E> const* addend = nullptr) {
  // Subspaces of one dimension need only these.
  if (c.extent(1) == 1 && a.extent(1) == 1 && a.stride(0) == 1 && c.stride(0) == 1) {
    E const factor = scale * *b.data();
    if (addend == nullptr) return transform(c, [=](auto x) { return factor * x; }, a);
    return transform(
        c.size(), c.data(), [=](auto x, auto y) { return y + factor * x; }, a.data(), addend);
  }
  if (c.size() == 1 && a.stride(1) == 1 && b.stride(0) == 1) {
    *c.data() = scale * dot(a.extent(1), a.data(), b.data()) + (addend != nullptr ? *addend : E{});
    return;
  }
  multiply_matrices<E>({a, b, c, scale, addend});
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
  if (side <= strip) return multiply(a, b, c);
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
  if (side <= strip) return multiply(a, b, c);
  for (Index first = 0; first < side; first += strip) {
    Index const count = std::min(strip, side - first);
    multiply(block(a, 0, 0, a.extent(0), first + count), block(b, 0, first, first + count, count),
             block(c, 0, first, c.extent(0), count));
  }
}

}  // namespace grassmann::detail::inline CCNN_ISA::dense
