// The operations of measures.hpp on a CPU. The cosines, in AᵀB, lose the digits of a small angle,
// and the sines, in the residual B − A AᵀB, those of one near π/2. Each is found only if it counts.
#pragma once

#include <numbers>

#include "grassmann/manifold/detail/measures.hpp"
#include "grassmann/svd/detail/cpu/dense/functions.hpp"
#include "grassmann/svd/detail/cpu/dense/singular_values.hpp"

namespace grassmann::detail::inline CCNN_ISA::dense {

template <class E>
Mask<E> compute(InnerProduct /*operation*/, Scratch<E> /*scratch*/, Matrix<E> const& result,
                Matrix<E> const& a, Matrix<E> const& b) {
  result(0, 0) = dot(a.size(), a.data(), b.data());
  return for_all<E>();
}

template <class E>
Mask<E> compute(Norm /*operation*/, Scratch<E> /*scratch*/, Matrix<E> const& result,
                Matrix<E> const& a) {
  E const squares = squared_norm(a);
  result(0, 0) = root(squares);
  return is_in_range(squares);
}

template <class E>
struct TwoSubspaces {
  Matrix<E> a;
  Matrix<E> b;
  Matrix<E> overlap;
  E squared_sines;  ///< Their sum, to within some roundings of k.

  CCNN_INLINE TwoSubspaces(Scratch<E>& scratch, Matrix<E> const& first, Matrix<E> const& second)
      : a(first),
        b(second),
        overlap(product(scratch, a.transposed(), b)),
        squared_sines(static_cast<Scalar<E>>(b.extent(1)) - squared_norm(overlap)) {}

  /// With the one of the lower rank as b, which all but the residual need.
  CCNN_INLINE static TwoSubspaces by_rank(Scratch<E>& scratch, Matrix<E> const& first,
                                          Matrix<E> const& second) {
    bool const swaps = first.extent(1) < second.extent(1);
    return {scratch, swaps ? second : first, swaps ? first : second};
  }

  /// Whether a sum over all the angles has its digits from the cosines alone.
  [[nodiscard]] Mask<E> are_far() const {
    return 16 * squared_sines > static_cast<Scalar<E>>(b.extent(1));
  }

  Matrix<E> residual(Scratch<E>& scratch) const {
    auto const result = scratch.like(b);
    multiply(a, overlap, result, -1, b.data());
    return result;
  }
};

template <class E>
Mask<E> compute(ProjectionDistance operation, Scratch<E> scratch, Matrix<E> const& result,
                Matrix<E> const& a, Matrix<E> const& b) {
  auto const pair = TwoSubspaces<E>::by_rank(scratch, a, b);
  using Formula = ProjectionDistance::Formula;
  result(0, 0) = larger(pair.squared_sines, E{});
  if (operation.formula == Formula::cosines) return for_all<E>();
  Mask<E> const is_done = operation.formula == Formula::residual ? Mask<E>{} : pair.are_far();
  if (!all(is_done)) result(0, 0) = is_done ? result(0, 0) : squared_norm(pair.residual(scratch));
  return for_all<E>();
}

template <class E>
Mask<E> compute(ProjectionGradient /*operation*/, Scratch<E> scratch, Matrix<E> const& result,
                Matrix<E> const& a, Matrix<E> const& b) {
  TwoSubspaces<E> const pair(scratch, a, b);
  multiply(pair.residual(scratch), pair.overlap.transposed(), result, -2);
  return for_all<E>();
}

/// The fourth powers of smaller sines vanish. Well under it, the generic form takes over.
template <class E>
inline constexpr double least_sine = std::same_as<Scalar<E>, float> ? 1e-7 : 1e-70;

/// The singular values of a tall or square matrix, falling, each to within a rounding of the
/// largest.
template <class E>
Matrix<E> exact_values(Scratch<E>& scratch, Matrix<E> const& m) {
  Index const k = m.extent(1);
  if (m.extent(0) == k) return singular_values(scratch, m);
  auto const rows = scratch.padded(k, m.extent(0));
  auto const reduced = scratch.take(k, k);
  copy(m.transposed(), rows);
  reduce_rows(rows, reduced);
  return singular_values(scratch, reduced);
}

/// Those of a residual from their squares, unless the last of the `needed` ones is too small for
/// that.
template <class E>
Matrix<E> sines_of(Scratch<E>& scratch, Matrix<E> const& residual, Index needed) {
  auto const sines = singular_values(scratch, gram(scratch, residual));
  transform(sines, [](auto x) { return root(x); }, sines);
  E const top = square(sines(0, 0));
  return all(16 * sines(0, needed - 1) >= top && sines(0, 0) > constant<E>(least_sine<E>))
             ? sines
             : exact_values(scratch, residual);
}

/// The angle from 0 to π/2 with a sine and a cosine in this ratio. Halving it thrice leaves a
/// tangent under 0.1, for a short series.
template <class E>
E angle_of(E sine, E cosine) {
  Mask<E> const is_steep = sine > cosine;
  E const opposite = smaller(sine, cosine);
  E adjacent = larger(sine, cosine);
  for (int halving = 0; halving < 3; ++halving)
    adjacent += root(square(adjacent) + square(opposite));
  E const tangent = opposite / adjacent;
  E sum{};
  CCNN_UNROLL
  for (int n = std::same_as<Scalar<E>, float> ? 7 : 15; n > 0; n -= 2)
    sum = constant<E>(8.0 / n) - square(tangent) * sum;
  return is_steep ? constant<E>(std::numbers::pi / 2) - tangent * sum : tangent * sum;
}

/// Writes the rising angles to a row. Unless `each_counts`, only the sum of their squares does.
template <class E>
Mask<E> find_angles(Scratch<E> scratch, Matrix<E> const& angles, TwoSubspaces<E> const& pair,
                    bool each_counts) {
  using T = Scalar<E>;
  constexpr auto most = T(0.99);  // Up to this sine or cosine, an angle has 7 times its error.
  Index const k = pair.b.extent(1);
  // Subspaces of over half of the dimensions share some.
  Index const shared = std::min(k - 1, std::max<Index>(0, k + pair.a.extent(1) - pair.a.extent(0)));
  Mask<E> holds = magnitude(pair.squared_sines) <= static_cast<T>(k + 1);
  if (!any(holds)) return holds;
  Matrix<E> cosines;
  Matrix<E> sines;
  // The mean squared sine tells which is the likelier to serve alone.
  if (any(4 * pair.squared_sines > static_cast<T>(k - shared)))
    cosines = exact_values(scratch, pair.overlap);
  if (cosines.empty() ||
      !all(cosines(0, shared) <= most || (each_counts ? Mask<E>{} : pair.are_far()))) {
    auto const residual = pair.residual(scratch);
    sines = cosines.empty() ? sines_of(scratch, residual, each_counts ? k - shared : 1)
                            : exact_values(scratch, residual);
    holds = holds && sines(0, 0) > constant<E>(least_sine<E> / 16);
    if (cosines.empty() && !all(sines(0, 0) <= most)) cosines = exact_values(scratch, pair.overlap);
    std::reverse(sines.data(), sines.data() + k);
  }
  auto const from = [&](Matrix<E> const& known) {
    auto const others = scratch.like(known);
    transform(others, [](auto x) { return root(larger((1 - x) * (1 + x), Pack<E>{})); }, known);
    return others;
  };
  if (sines.empty()) sines = from(cosines);
  if (cosines.empty()) cosines = from(sines);
  transform(angles, [](auto sine, auto cosine) { return angle_of(sine, cosine); }, sines, cosines);
  std::fill_n(angles.data(), shared, E{});
  // Angles that are equal to rounding may come in either order.
  for (Index j = 1; j < k; ++j) angles(0, j) = larger(angles(0, j), angles(0, j - 1));
  return holds;
}

template <class E>
Mask<E> compute(PrincipalAngles /*operation*/, Scratch<E> scratch, Matrix<E> const& result,
                Matrix<E> const& a, Matrix<E> const& b) {
  auto const pair = TwoSubspaces<E>::by_rank(scratch, a, b);
  return find_angles(scratch, result, pair, /*each_counts=*/true);
}

template <class E>
Mask<E> compute(GeodesicDistance /*operation*/, Scratch<E> scratch, Matrix<E> const& result,
                Matrix<E> const& a, Matrix<E> const& b) {
  // θ², in powers of sin² θ.
  static constexpr Series squared_angle(
      [](double n) { return n < 2 ? 1 : 2 * square(n - 1) / (n * (2 * n - 1)); });
  auto const pair = TwoSubspaces<E>::by_rank(scratch, a, b);
  Index const k = pair.b.extent(1);
  if (all(magnitude(pair.squared_sines) < constant<E>(0.1))) {
    auto const squares = gram(scratch, pair.residual(scratch));
    auto const series = scratch.like(squares);
    int const terms = squared_angle.terms<Scalar<E>>(largest_of(spectral_bound(squares))) + 1;
    Powers<E>(scratch, squares, terms).evaluate(squared_angle, series);
    E trace{};
    for (Index i = 0; i < k; ++i) trace += series(i, i);
    result(0, 0) = root(trace);
    return trace > constant<E>(square(least_sine<E> / 16));
  }
  auto const angles = scratch.take(1, k);
  Mask<E> const holds = find_angles(scratch, angles, pair, /*each_counts=*/false);
  if (any(holds)) result(0, 0) = root(squared_norm(angles));
  return holds;
}

}  // namespace grassmann::detail::inline CCNN_ISA::dense
