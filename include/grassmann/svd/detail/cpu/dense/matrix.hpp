// Matrices of entries, their memory, and what is done to them entry by entry.
#pragma once

#include <algorithm>
#include <functional>

#include "ccnn/backend/cpu/detail/gemm.hpp"
#include "grassmann/svd/detail/cpu/dense/entries.hpp"

namespace grassmann::detail::inline CCNN_ISA::dense {

/// It has no gaps, and runs by rows or by columns, unless it is a block() or padded().
template <class E>
using Matrix = View<E, 2>;

using ccnn::detail::block;

/// Whether neighbours in a column are neighbours in memory, as those of a single column may be.
template <class E>
CCNN_INLINE bool runs_by_columns(Matrix<E> const& m) {
  return m.stride(0) == 1 && (m.stride(1) != 1 || m.extent(1) == 1);
}

template <class E>
CCNN_INLINE Matrix<E> laid_out(E* entries, Shape<2> shape, bool by_columns) {
  return {entries, shape, by_columns ? Shape<2>{1, shape[0]} : Shape<2>{shape[1], 1}};
}

/// Hands out matrices from one block. It is passed by value, so what a function takes is free again
/// when it returns. So no argument beside it may take from it.
template <class E>
class Scratch {
 public:
  Scratch(std::byte* memory, Index bytes) : next_(memory), end_(memory + bytes) {}

  /// An upper bound on the bytes of any of these matrices.
  static constexpr Index bytes_for(Index rows, Index columns) {
    return (rows * round_up(columns, entries_in_pack<E>) * Index{sizeof(E)}) + alignment;
  }

  CCNN_INLINE Matrix<E> take(Index rows, Index columns) {
    return {entries(rows * columns), {rows, columns}};
  }

  template <class Other>
  CCNN_INLINE Matrix<E> like(Matrix<Other> const& m) {
    return laid_out(entries(m.size()), m.shape(), runs_by_columns(m));
  }

  /// Zeros, in rows of whole packs.
  Matrix<E> padded(Index rows, Index columns) {
    auto const pitch = round_up(columns, entries_in_pack<E>);
    E* const first = entries(rows * pitch);
    for (Index i = 0; i < rows * pitch; i += entries_in_pack<E>)
      simd::store(simd::in_own_register(first + i), Pack<E>{});
    return {first, {rows, columns}, {pitch, 1}};
  }

  CCNN_INLINE E* entries(Index count) {
    auto* const first = reinterpret_cast<E*>(next_);
    Index const bytes = (count * Index{sizeof(E)} + alignment - 1) & -alignment;
    require(bytes <= end_ - next_, "grassmann: a kernel needs more memory than it reserved");
    next_ += bytes;
    return first;
  }

 private:
  std::byte* next_;
  std::byte* end_;
};

/// The next pack of entries, or as many as are left and then zeros.
template <class E>
CCNN_INLINE Pack<E> load_entries(E const* source, Index left = entries_in_pack<E>) {
  if constexpr (Real<E>) {
    return simd::load_first(source, left);
  } else {
    return *source;
  }
}

template <class E>
CCNN_INLINE void store_entries(E* target, Pack<E> pack, Index left = entries_in_pack<E>) {
  if constexpr (Real<E>) {
    simd::store_first(target, pack, left);
  } else {
    *target = pack;
  }
}

/// target[i] = function(sources[i]...), a pack at a time.
template <class E, class... Sources>
CCNN_INLINE void transform(Index count, E* target, auto function, Sources const*... sources) {
  if (Real<E> && count == 1) {  // A masked store would keep the next load of it waiting.
    Pack<E> result = function((*sources - Pack<E>{})...);
    *target = *reinterpret_cast<E*>(&result);
    return;
  }
  Index i = 0;
  for (; i + entries_in_pack<E> <= count; i += entries_in_pack<E>)
    store_entries(simd::in_own_register(target + i), function(load_entries(sources + i)...));
  if (Real<E> && i < count)
    store_entries(target + i, function(load_entries(sources + i, count - i)...), count - i);
}

/// The same for matrices of one layout.
template <class E, class... Sources>
CCNN_INLINE void transform(Matrix<E> const& target, auto function, Sources const&... sources) {
  transform(target.size(), target.data(), function, sources.data()...);
}

/// Σ term(first[i], others[i]...), where the term of zeros is zero.
template <class E, class... Others>
CCNN_INLINE E sum_of(Index count, auto term, E const* first, Others const*... others) {
  constexpr Index step = entries_in_pack<E>;
  auto const at = [&](Index i, Index left) {
    return term(load_entries(first + i, left), load_entries(others + i, left)...);
  };
  if (Real<E> && count == 1) {
    Pack<E> result = term(*first - Pack<E>{}, (*others - Pack<E>{})...);
    return *reinterpret_cast<E*>(&result);
  }
  Pack<E> sum{};
  Index i = 0;
  while (i + 4 * step <= count) {  // In slabs, so that a long sum keeps its digits.
    Pack<E> sums[4]{};
    for (Index const end = std::min(count, i + 512 * step); i + 4 * step <= end; i += 4 * step) {
      CCNN_UNROLL
      for (int chain = 0; chain < 4; ++chain) sums[chain] += at(i + chain * step, step);
    }
    sum += (sums[0] + sums[1]) + (sums[2] + sums[3]);
  }
  for (; i < count; i += step) sum += at(i, count - i);
  return sum_entries<E>(sum);
}

template <class E>
CCNN_INLINE E dot(Index count, E const* a, E const* b) {
  return sum_of(count, [](auto x, auto y) { return x * y; }, a, b);
}

/// target −= factor · source
template <class E>
CCNN_INLINE void subtract(Index count, E* target, E factor, E const* source) {
  transform(count, target, [=](auto x, auto y) { return x - factor * y; }, target, source);
}

template <class E>
E squared_norm(Matrix<E> const& m) {
  return dot(m.size(), m.data(), m.data());
}

/// How many entries have a magnitude over the bound, or are NaN.
template <class E>
E count_beyond(Matrix<E> const& m, E bound) {
  auto const is_beyond = [=](auto x) { return magnitude(x) <= bound ? Pack<E>{} : Pack<E>{} + 1; };
  return sum_of(m.size(), is_beyond, m.data());
}

template <class E>
void scale(Matrix<E> const& m, E factor) {
  transform(m, [=](auto x) { return factor * x; }, m);
}

template <class E>
CCNN_INLINE void add_to_diagonal(Matrix<E> const& m, E amount) {
  for (Index i = 0; i < m.extent(0); ++i) m(i, i) += amount;
}

/// The largest sum of a row's magnitudes, which bounds the eigenvalues. NaN gives NaN.
template <class E>
E spectral_bound(Matrix<E> const& square) {
  Index const side = square.extent(0);
  E bound{};
  for (Index i = 0; i < side; ++i) {
    E const sum = sum_of(side, [](auto x) { return magnitude(x); }, square.data() + i * side);
    bound = larger(bound, sum) + 0 * sum;
  }
  return bound;
}

}  // namespace grassmann::detail::inline CCNN_ISA::dense
