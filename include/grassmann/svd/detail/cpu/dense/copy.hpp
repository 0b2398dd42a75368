// Copies between matrices of any two layouts.
#pragma once

#include "grassmann/svd/detail/cpu/dense/matrix.hpp"

namespace grassmann::detail::inline CCNN_ISA::dense {

/// Rows of at most so many entries leave half of the lanes empty.
template <class E>
inline constexpr int most_narrow = std::min<int>(4, entries_in_pack<E> / 2);

/// Pack `Out` of a few packs' entries, when rows of `Count` become columns, or with `Back`, the
/// reverse.
template <int Out, bool Back, int Source = 0, class Vector, int Count, int... Lane>
CCNN_INLINE Vector regrouped(Vector const (&packs)[Count], Vector so_far,
                             std::integer_sequence<int, Lane...> lanes) {
  constexpr int width = sizeof...(Lane);
  if constexpr (Source == Count) {
    return so_far;
  } else {
    constexpr auto place = [](int lane) {
      int const entry = Out * width + lane;
      int const from = Back ? entry % Count * width + entry / Count : lane * Count + Out;
      return from / width == Source ? width + from % width : from / width < Source ? lane : -1;
    };
    return regrouped<Out, Back, Source + 1>(
        packs, __builtin_shufflevector(so_far, packs[Source], place(Lane)...), lanes);
  }
}

/// Between a narrow matrix with no gaps in its rows, and one with dense columns.
template <int Count, bool Back, Real T>
void copy_narrow(T* rows, Matrix<T> const columns) {
  constexpr int width = simd::width<T>;
  for (Index next = 0; next < columns.extent(0); next += width) {
    Index const row = std::min(next, columns.extent(0) - width);  // The last rows overlap.
    auto const place = [&](int j, bool in_columns) {
      return in_columns ? &columns(row, j) : rows + row * Count + j * width;
    };
    Pack<T> packs[Count];
    CCNN_UNROLL
    for (int j = 0; j < Count; ++j) packs[j] = simd::load(place(j, Back));
    [&]<int... Out>(std::integer_sequence<int, Out...>) {
      (simd::store(
           place(Out, !Back),
           regrouped<Out, Back>(packs, Pack<T>{}, std::make_integer_sequence<int, width>{})),
       ...);
    }(std::make_integer_sequence<int, Count>{});
  }
}

/// Whether a tall matrix by rows is so narrow that products are faster on a copy by columns.
template <class E>
CCNN_INLINE bool is_narrow(Matrix<E> const& m) {
  return m.extent(1) > 1 && m.extent(1) <= most_narrow<E> &&
         m.extent(0) >= 4 * entries_in_pack<E> && m.stride(1) == 1 && m.stride(0) == m.extent(1);
}

/// Copies dense rows into dense columns, by squares that are transposed in registers.
template <Real T>
void copy_transposing(Matrix<T> source, Matrix<T> target) {
  constexpr int width = simd::width<T>;
  for (Index row = 0; row < source.extent(0); row += width) {
    Index const rows = std::min<Index>(width, source.extent(0) - row);
    for (Index column = 0; column < source.extent(1); column += width) {
      Index const columns = std::min<Index>(width, source.extent(1) - column);
      simd::FirstLanes<T> const lanes(columns);
      Pack<T> square[width];
      CCNN_UNROLL
      for (int i = 0; i < width; ++i)
        square[i] = lanes.load(&source(row + std::min<Index>(i, rows - 1), column));
      simd::transpose<T>(square);
      for (Index i = 0; i < columns; ++i)
        simd::store_first(&target(row, column + i), square[i], rows);
    }
  }
}

/// Between any two layouts.
template <class E>
void copy(Matrix<E> const& from, Matrix<E> const& to) {
  if (from.size() <= 9) {
    for (Index i = 0; i < from.extent(0); ++i) {
      for (Index j = 0; j < from.extent(1); ++j) *simd::in_own_register(&to(i, j)) = from(i, j);
    }
    return;
  }
  Matrix<E> source = from;
  Matrix<E> target = to;
  if (runs_by_columns(target)) {
    source = source.transposed();
    target = target.transposed();
  }
  Index const rows = source.extent(0);
  Index const columns = source.extent(1);
  auto const same = [](auto x) { return x; };
  if (source.stride(1) == 1 && target.stride(1) == 1) {
    if (source.stride(0) == columns && target.stride(0) == columns)
      return transform(target, same, source);
    for (Index i = 0; i < rows; ++i) transform(columns, &target(i, 0), same, &source(i, 0));
    return;
  }
  if constexpr (most_narrow<E> > 1) {
    bool const is_back = is_narrow(to) && from.stride(0) == 1;
    if (is_back || (is_narrow(from) && to.stride(0) == 1)) {
      return simd::with_constant<most_narrow<E> - 1>(from.extent(1) - 1, [&]<int Less>() {
        is_back ? copy_narrow<Less + 1, true>(to.data(), from)
                : copy_narrow<Less + 1, false>(from.data(), to);
      });
    }
  }
  if constexpr (Real<E>) {
    if (source.stride(0) == 1 && target.stride(1) == 1 && std::min(rows, columns) > 3 &&
        rows * columns > 32)
      return copy_transposing(source.transposed(), target.transposed());
  }
  if (rows > columns) {
    source = source.transposed();
    target = target.transposed();
  }
  for (Index i = 0; i < source.extent(0); ++i) {
    for (Index j = 0; j < source.extent(1); ++j) target(i, j) = source(i, j);
  }
}

/// m ← (m + sign · mᵀ) / 2
template <class E>
void symmetrise(Scratch<E> scratch, Matrix<E> const& m, Scalar<E> sign = 1) {
  if (m.size() == 1) return scale(m, constant<E>((1 + sign) / 2));
  auto const other = scratch.like(m);
  copy(m.transposed(), other);
  transform(m, [=](auto x, auto y) { return x / 2 + sign / 2 * y; }, m, other);
}

}  // namespace grassmann::detail::inline CCNN_ISA::dense
