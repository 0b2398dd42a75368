// The last step of pooling on a CPU, for a map whose spectrum is plain: from the eigenvectors V of
// the shorter side to the basis U.
#pragma once

#include "grassmann/svd/detail/cpu/dense/cholesky.hpp"
#include "grassmann/svd/detail/cpu/shared_product.hpp"

namespace grassmann::detail::inline CCNN_ISA::dense {

/// Multiplies each column of a matrix with no gaps by its own factor.
template <class E>
void scale_columns(Matrix<E> const& m, E const* factors) {
  Index const rows = m.extent(0);
  Index const k = m.extent(1);
  if (runs_by_columns(m)) {
    for (Index j = 0; j < k; ++j) scale(block(m, 0, j, rows, 1), factors[j]);
    return;
  }
  // Short rows are taken several at a time, in whole packs.
  constexpr Index step = entries_in_pack<E>;
  constexpr Index short_row = 16;
  E repeated[step * short_row];
  Index length = k;
  if (Real<E> && k <= short_row && rows >= 2 * step) {
    for (length = 0; length < step * k; length += k) std::copy_n(factors, k, repeated + length);
    factors = repeated;
  }
  for (Index first = 0; first < m.size(); first += length) {
    E* const run = m.data() + first;
    transform(
        std::min(length, m.size() - first), run, [](auto x, auto y) { return x * y; }, run,
        factors);
  }
}

/// For each column of dense rows, the sign of its entry of the largest magnitude.
template <class E>
void find_signs(Scratch<E> scratch, Matrix<E> const& m, E* signs) {
  constexpr Index step = entries_in_pack<E>;
  Index const k = m.extent(1);
  Index const together = Real<E> && k < step && m.extent(0) >= 4 * step ? step / k : 1;
  Index const length = together * k;
  Index const whole = m.extent(0) / together;
  E* const highest = scratch.entries(length + step);
  E* const lowest = scratch.entries(length + step);
  for (Index j = 0; j < length; j += step) {
    Pack<E> high[2]{};
    Pack<E> low[2]{};
    auto const visit = [&](int chain, Pack<E> x) {
      high[chain] = larger(high[chain], x);
      low[chain] = smaller(low[chain], x);
    };
    E const* const first = m.data() + j;
    for (Index i = 0; i < whole; i += 2) {
      visit(0, load_entries(first + i * length, length - j));
      visit(1, load_entries(first + std::min(i + 1, whole - 1) * length, length - j));
    }
    if (Index const left = m.size() - whole * length; left > 0)
      visit(0, load_entries(first + whole * length, left));
    store_entries(highest + j, larger(high[0], high[1]));
    store_entries(lowest + j, smaller(low[0], low[1]));
  }
  for (Index j = 0; j < k; ++j) {
    for (Index other = j + k; other < length; other += k) {
      highest[j] = larger(highest[j], highest[other]);
      lowest[j] = smaller(lowest[j], lowest[other]);
    }
    signs[j] = highest[j] < -lowest[j] ? constant<E>(-1) : constant<E>(1);
  }
}

/// Makes the largest entry of each column of U positive, and returns the signs that it took.
template <class E>
E const* orient_columns(Scratch<E>& scratch, Matrix<E> const& u) {
  E* const signs = scratch.entries(u.extent(1));
  if (runs_by_columns(u)) {
    for (Index j = 0; j < u.extent(1); ++j)
      find_signs(scratch, {&u(0, j), {u.extent(0), 1}}, signs + j);
  } else {
    find_signs(scratch, u, signs);
  }
  scale_columns(u, signs);
  return signs;
}

/// One round of Gram–Schmidt, for columns that are nearly orthogonal.
template <class E>
void straighten_columns(Matrix<E> const u) {
  for (Index j = 0; j < u.extent(1); ++j) {
    for (Index earlier = 0; earlier <= j; ++earlier) {
      E along{};
      for (Index i = 0; i < u.extent(0); ++i) along += u(i, earlier) * u(i, j);
      if (earlier == j) along = 1 - 1 / root(along);
      for (Index i = 0; i < u.extent(0); ++i) u(i, j) -= along * u(i, earlier);
    }
  }
}

/// For a tall map, U = A V Σ⁻¹, made orthonormal; V (side, k) gets the signs that U does. Neither
/// has gaps. A magnifies V's rounding along the larger singular vectors, which come first.
/// If the spectrum `is_flat`, that is only some tens of roundings, and is left.
template <class E>
Mask<E> find_tall_basis(ccnn::Cpu const& backend, Scratch<E> scratch, Matrix<E> const& a,
                        Matrix<E> const& v, E const* singular_values, Matrix<E> const& u,
                        bool is_flat = false) {
  Index const k = v.extent(1);
  E* const factors = scratch.entries(k);
  auto const shrunk = scratch.like(v);
  for (Index j = 0; j < k; ++j) factors[j] = 1 / singular_values[j];
  copy(v, shrunk);
  scale_columns(shrunk, factors);
  Mask<E> holds = for_all<E>();
  if constexpr (!Real<E>) {
    multiply(a, shrunk, u);
    straighten_columns(u);
  } else if (is_flat) {
    multiply_on(backend, a, shrunk, u);
  } else {
    auto const rough = scratch.like(u);
    multiply_on(backend, a, shrunk, rough);
    holds = cholesky_qr(scratch, rough, u);
  }
  scale_columns(v, orient_columns(scratch, u));
  return holds;
}

}  // namespace grassmann::detail::inline CCNN_ISA::dense
