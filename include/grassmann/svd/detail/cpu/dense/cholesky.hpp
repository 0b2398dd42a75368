// Cholesky's factorisation, and the QR factorisation that it makes out of matrix products.
#pragma once

#include "grassmann/svd/detail/cpu/dense/product.hpp"

namespace grassmann::detail::inline CCNN_ISA::dense {

/// Gaussian elimination of G, which turns the identity into L⁻¹.
template <class E>
void eliminate(Scratch<E> scratch, Matrix<E> const& g, Matrix<E> const& inverse) {
  constexpr Index step = entries_in_pack<E>;
  Index const side = g.extent(0);
  auto const left = scratch.padded(side, side);
  auto const right = scratch.padded(side, side);
  Index const pitch = left.stride(0);
  copy(g, left);
  add_to_diagonal(right, constant<E>(1));
  for (Index j = 0; j < side; ++j) {
    E const* const of_left = left.data() + j * pitch;
    E const* const of_right = right.data() + j * pitch;
    E const over_pivot = 1 / of_left[j];
    for (Index i = j + 1; i < side; ++i) {
      E const factor = of_left[i] * over_pivot;
      auto const reduce = [&](E* row, E const* by, Index first, Index last) {
        for (Index l = first; l < last; l += step)
          store_entries(row + l, load_entries(row + l) - factor * load_entries(by + l));
      };
      reduce(left.data() + i * pitch, of_left, i & -step, side);
      reduce(right.data() + i * pitch, of_right, 0, j + 1);
    }
    transform(
        side, &inverse(j, 0), [norm = root(over_pivot)](auto x) { return norm * x; }, of_right);
  }
}

/// L⁻¹ for G = L Lᵀ, or NaN if there is none. Both have dense rows, and G is overwritten.
template <class E>
void invert_factor(Scratch<E> scratch, Matrix<E> const& g, Matrix<E> const& inverse) {
  constexpr Index most_eliminated = 24;
  Index const side = g.extent(0);
  if (!Real<E> || side <= most_eliminated) return eliminate(scratch, g, inverse);
  Index const first = round_up(side / 2, 16);
  Index const second = side - first;
  auto const upper = block(inverse, 0, 0, first, first);
  auto const lower = block(inverse, first, first, second, second);
  auto const rest = block(g, first, first, second, second);
  auto const coupling = block(g, first, 0, second, first);
  auto const solved = block(inverse, 0, first, first, second);  // Until it gets its zeros.
  invert_factor(scratch, block(g, 0, 0, first, first), upper);
  multiply(upper, block(g, 0, first, first, second), solved);
  multiply(solved.transposed(), solved, rest, -1, rest.data());
  invert_factor(scratch, rest, lower);
  multiply(solved.transposed(), upper, coupling);
  multiply(lower, coupling, block(inverse, first, 0, second, first), -1);
  for (Index i = 0; i < first; ++i) std::fill_n(&solved(i, 0), second, E{});
}

/// L⁻¹ for G = L Lᵀ, with G's diagonal times 1 + shift. Returns the factor by which L⁻¹ G L⁻ᵀ
/// magnifies the rounding of G, or NaN.
template <class E>
E inverse_cholesky(Scratch<E> scratch, Matrix<E> const& g, Matrix<E> const& inverse,
                   E shift = E{}) {
  Index const side = g.extent(0);
  if (side == 1) return square(inverse(0, 0) = 1 / root(g(0, 0))) * g(0, 0);
  auto const work = scratch.like(g);
  E* const diagonal = scratch.entries(side);
  copy(g, work);
  for (Index i = 0; i < side; ++i) diagonal[i] = work(i, i) = g(i, i) + shift * g(i, i);
  invert_factor(scratch, work, inverse);
  E worst{};
  for (Index i = 0; i < side; ++i) {
    E const sum = sum_of(i + 1, [](auto x, auto d) { return x * d * x; }, &inverse(i, 0), diagonal);
    worst = larger(worst, sum) + 0 * sum;
  }
  return worst;
}

/// Whether every entry of a square matrix is within a bound of the identity's.
template <class E>
Mask<E> is_identity(Matrix<E> const& m, double bound) {
  Mask<E> holds = count_beyond(m, constant<E>(bound)) == static_cast<Scalar<E>>(m.extent(0));
  for (Index i = 0; i < m.extent(0); ++i)
    holds = holds && magnitude(m(i, i) - 1) <= static_cast<Scalar<E>>(bound);
  return holds;
}

/// q = the Q of y = Q R, as y L⁻ᵀ for yᵀy = L Lᵀ. That squares the condition, so it is repeated
/// until the rounding is not magnified, and a Gram matrix that rounding has made indefinite is
/// shifted. It gives up on columns that are nearly dependent, or of an extreme size. y may be q.
template <class E>
Mask<E> cholesky_qr(Scratch<E> scratch, Matrix<E> const& y, Matrix<E> const& q) {
  constexpr int most_passes = 6;
  constexpr auto eps = rounding<E>;
  Index const k = y.extent(1);
  auto const noise = static_cast<Scalar<E>>(k < 8 ? 4 : k < 32 ? 8 : 16) * eps;  // Of yᵀy itself.
  auto const g = scratch.take(k, k);
  auto const inverse = scratch.take(k, k);
  E* const growths = scratch.entries(k);  // Each column's norm over its entry of R's diagonal.
  Matrix<E> source = y;
  Matrix<E> target = q;
  Matrix<E> spare = scratch.like(y);
  if (y.data() == q.data()) std::swap(target, spare);
  Mask<E> holds = for_all<E>();
  for (int pass = 0; pass < most_passes; ++pass) {
    multiply_symmetric(source.transposed(), source, g);
    if (all(magnitude(g(0, 0) - 1) <= noise) && all(is_identity(g, noise) || !holds)) break;
    E magnified = inverse_cholesky(scratch, g, inverse);
    auto const shift = static_cast<Scalar<E>>(4 * (k + 4)) * eps;
    if (Mask<E> const broke = holds && !(magnified < 1 / shift); any(broke))
      magnified = inverse_cholesky(scratch, g, inverse, broke ? constant<E>(shift) : E{});
    for (Index j = 0; j < k; ++j) {
      growths[j] = (pass == 0 ? root(g(j, j)) : growths[j]) * inverse(j, j);
      holds = holds && is_in_range(g(j, j)) && growths[j] < 1 / (256 * eps);
    }
    Mask<E> const is_done = magnified <= noise / eps;
    if (pass + 1 == most_passes) holds = holds && is_done;
    if (!any(holds)) return holds;
    multiply_triangular(source, inverse.transposed(), target);
    source = target;
    std::swap(target, spare);
    if (all(is_done || !holds)) break;
  }
  if (source.data() != q.data()) copy(source, q);
  return holds;
}

}  // namespace grassmann::detail::inline CCNN_ISA::dense
