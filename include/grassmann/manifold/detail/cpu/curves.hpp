// The operations of operations.hpp on a CPU. Each is a few thin products around a function of a
// k × k matrix, and gives up where the squares in that matrix would cost digits: on long steps,
// nearly dependent columns and right angles.
#pragma once

#include "grassmann/manifold/detail/operations.hpp"
#include "grassmann/svd/detail/cpu/dense/functions.hpp"
#include "grassmann/svd/detail/cpu/dense/inverse.hpp"

namespace grassmann::detail::inline CCNN_ISA::dense {

template <class E>
Mask<E> compute(Orthonormalisation /*operation*/, Scratch<E> scratch, Matrix<E> const& result,
                Matrix<E> const& matrix) {
  return cholesky_qr(scratch, matrix, result);
}

template <class E>
Matrix<E> normal_coordinates(Scratch<E>& scratch, Geometry geometry, Matrix<E> const& x,
                             Matrix<E> const& d) {
  auto const along = product(scratch, x.transposed(), d);
  if (geometry == Geometry::stiefel) symmetrise(scratch, along);
  return along;
}

template <class E>
Mask<E> compute(TangentPart operation, Scratch<E> scratch, Matrix<E> const& result,
                Matrix<E> const& x, Matrix<E> const& d) {
  auto const along = normal_coordinates(scratch, operation.geometry, x, d);
  multiply(x, along, result, -1, d.data());
  if (operation.twice &&
      !all(squared_norm(along) < static_cast<Scalar<E>>(32 * x.extent(1)) * squared_norm(result)))
    multiply(x, normal_coordinates(scratch, operation.geometry, x, result), result, -1,
             result.data());
  return for_all<E>();
}

template <class E>
Mask<E> compute(RiemannianHessian operation, Scratch<E> scratch, Matrix<E> const& result,
                Matrix<E> const& x, Matrix<E> const& gradient, Matrix<E> const& hessian,
                Matrix<E> const& h) {
  multiply(h, normal_coordinates(scratch, operation.geometry, x, gradient), result, -1,
           hessian.data());
  return compute(TangentPart{operation.geometry}, scratch, result, x, result);
}

template <class E>
Mask<E> compute(Step<Retraction::qr> /*operation*/, Scratch<E> scratch, Matrix<E> const& result,
                Matrix<E> const& x, Matrix<E> const& h) {
  auto const y = scratch.like(x);
  transform(y, [](auto a, auto b) { return a + b; }, x, h);
  return cholesky_qr(scratch, y, result);
}

/// With Y = X + H = Q Lᵀ, the polar factor of Y is Q times that of Lᵀ, which is that of L⁻¹.
template <class E>
Mask<E> compute(Step<Retraction::polar> /*operation*/, Scratch<E> scratch, Matrix<E> const& result,
                Matrix<E> const& x, Matrix<E> const& h) {
  Mask<E> holds{};
  {
    Scratch<E> own = scratch;
    auto const y = own.like(x);
    transform(y, [](auto a, auto b) { return a + b; }, x, h);
    auto const g = gram(own, y);
    auto const inverse = own.like(g);
    holds = spectral_bound(g) < 1e6F && inverse_cholesky(own, g, inverse) < 64;
    if (!any(holds)) return holds;
    copy(inverse, g);
    holds = holds && polar_factor(own, g);
    multiply(y, product(own, inverse.transposed(), g), result);
  }
  return holds && cholesky_qr(scratch, result, result);
}

/// (2X + N) (I − A/2 + NᵀN/4)⁻¹ − X, where H = X A + N and XᵀN = 0. On Grassmann A is 0.
template <class E>
Mask<E> compute(Step<Retraction::cayley> operation, Scratch<E> scratch, Matrix<E> const& result,
                Matrix<E> const& x, Matrix<E> const& h) {
  Mask<E> holds{};
  {
    Scratch<E> own = scratch;
    auto const outer = own.like(h);
    auto normal = h;
    Matrix<E> along;
    if (operation.geometry == Geometry::stiefel) {
      along = product(own, x.transposed(), h);
      multiply(x, along, normal = outer, -1, h.data());
      symmetrise(own, along, -1);
    }
    auto const system = gram(own, normal);
    scale(system, constant<E>(0.25));
    if (!along.empty()) subtract(system.size(), system.data(), constant<E>(0.5), along.data());
    add_to_diagonal(system, constant<E>(1));
    holds = spectral_bound(system) < 128;
    if (!any(holds)) return holds;
    invert(own, system);
    transform(outer, [](auto n, auto point) { return 2 * point + n; }, normal, x);
    multiply(outer, system, result, -1, x.data());
    scale(result, constant<E>(-1));  // A product adds its addend, and cannot subtract it.
  }
  return holds && cholesky_qr(scratch, result, result);
}

/// X cos Θ + H Θ⁻¹ sin Θ, where Θ² = HᵀH.
template <class E>
Mask<E> grassmann_exp(Scratch<E> scratch, Matrix<E> const& result, Matrix<E> const& x,
                      Matrix<E> const& h) {
  auto const turn = turn_by_root(scratch, gram(scratch, h));
  if (!any(turn.holds)) return turn.holds;
  multiply(x, turn.versine, result, -1, x.data());
  multiply(h, turn.sinc, result, 1, result.data());
  return turn.holds;
}

/// [X N] exp(G) [I; 0] exp(−A), where H = X A + N and G = [2A −NᵀN; I 0]. A function of G commutes
/// with it, so its upper rows are its lower rows times G, and only the lower ones [P Q] are kept.
template <class E>
Mask<E> stiefel_exp(Scratch<E> scratch, Matrix<E> const& result, Matrix<E> const& x,
                    Matrix<E> const& h) {
  static constexpr Series exponential([](double n) { return 1 / n; });
  Index const k = x.extent(1);
  auto const along = product(scratch, x.transposed(), h);
  auto const skew = scratch.like(along);
  copy(along, skew);
  symmetrise(scratch, skew, -1);
  auto const skew_squares = gram(scratch, skew);
  auto const normal_squares = gram(scratch, h);
  multiply(along.transposed(), along, normal_squares, -1, normal_squares.data());
  E const of_skew = root(spectral_bound(skew_squares));
  E const bounds = of_skew + root(square(of_skew) + spectral_bound(normal_squares));
  auto const back = turn_by_root(scratch, skew_squares);
  Mask<E> const holds = back.holds && bounds <= 32;
  if (!any(holds)) return holds;
  double bound = largest_of(holds ? bounds : E{});
  int squarings = reduce_to(0.6, 2, bound);

  auto const left = [&](Matrix<E> const& m) { return block(m, 0, 0, k, k); };
  auto const right = [&](Matrix<E> const& m) { return block(m, 0, k, k, k); };
  auto const generator = scratch.take(k, 2 * k);  // G's upper rows.
  auto lower = scratch.take(k, 2 * k);
  auto upper = scratch.like(lower);
  auto spare = scratch.like(lower);
  for (Index i = 0; i < k; ++i) {
    transform(k, &generator(i, 0), [](auto a) { return 2 * a; }, &skew(i, 0));
    transform(k, &generator(i, k), [](auto n) { return -n; }, &normal_squares(i, 0));
  }
  auto const find_upper = [&] {
    multiply(left(lower), generator, upper);
    for (Index i = 0; i < k; ++i) subtract(k, &upper(i, 0), constant<E>(-1), &lower(i, k));
  };
  transform(lower, [] { return Pack<E>{}; });
  int const terms = exponential.terms<Scalar<E>>(bound) + 1;
  for (int n = terms - 1; n >= 0; --n) {
    add_to_diagonal(right(lower), constant<E>(std::ldexp(exponential[n], -squarings * n)));
    find_upper();
    if (n > 0) std::swap(lower, upper);
  }
  for (; squarings > 0; --squarings) {
    multiply(left(lower), upper, spare);
    multiply(right(lower), lower, spare, 1, spare.data());
    std::swap(lower, spare);
    find_upper();
  }

  // exp(−A) = cos Θ − A Θ⁻¹ sin Θ, where Θ² = AᵀA. This is its negative.
  multiply(skew, back.sinc, back.versine, 1, back.versine.data());
  add_to_diagonal(back.versine, constant<E>(-1));
  multiply(left(upper), back.versine, skew_squares, -1);
  multiply(left(lower), back.versine, back.sinc, -1);
  multiply(along, back.sinc, skew_squares, -1, skew_squares.data());
  multiply(x, skew_squares, result);
  multiply(h, back.sinc, result, 1, result.data());
  return holds;
}

template <class E>
Mask<E> compute(Step<Retraction::exp> operation, Scratch<E> scratch, Matrix<E> const& result,
                Matrix<E> const& x, Matrix<E> const& h) {
  Mask<E> const holds = operation.geometry == Geometry::stiefel
                            ? stiefel_exp(scratch, result, x, h)
                            : grassmann_exp(scratch, result, x, h);
  return any(holds) ? holds && cholesky_qr(scratch, result, result) : holds;
}

/// Q Θ / sin Θ, where the overlap is Q cos Θ with Q orthonormal and Θ symmetric.
template <class E>
Mask<E> compute(LogarithmWeights /*operation*/, Scratch<E> scratch, Matrix<E> const& result,
                Matrix<E> const& overlap) {
  static constexpr Series angle_over_sine([](double n) { return n / (2 * n + 1); });  // 1 − cos θ
  auto const q = scratch.like(overlap);
  copy(overlap, q);
  Mask<E> const holds = polar_factor(scratch, q);
  if (!any(holds)) return holds;
  auto const versine = product(scratch, q.transposed(), overlap);
  auto const factor = scratch.like(versine);
  symmetrise(scratch, versine);
  scale(versine, constant<E>(-1));
  add_to_diagonal(versine, constant<E>(1));
  double const bound = std::min<double>(1, largest_of(holds ? spectral_bound(versine) : E{}));
  Powers<E>(scratch, versine, angle_over_sine.terms<Scalar<E>>(bound))
      .evaluate(angle_over_sine, factor);
  add_to_diagonal(factor, constant<E>(1));
  multiply(q, factor, result);
  return holds;
}

template <class E>
Mask<E> compute(Inverse /*operation*/, Scratch<E> scratch, Matrix<E> const& result,
                Matrix<E> const& matrix) {
  copy(matrix, result);
  invert(scratch, runs_by_columns(result) ? result.transposed() : result);
  return for_all<E>();
}

template <class E>
Mask<E> compute(Logarithm /*operation*/, Scratch<E> scratch, Matrix<E> const& result,
                Matrix<E> const& x, Matrix<E> const& y) {
  auto const overlap = product(scratch, x.transposed(), y);
  auto const weights = scratch.like(overlap);
  Mask<E> const holds = compute(LogarithmWeights{}, scratch, weights, overlap);
  if (!any(holds)) return holds;
  auto const residual = scratch.like(y);
  multiply(x, overlap, residual, -1, y.data());
  multiply(residual, weights.transposed(), result);
  return holds;
}

template <class E>
Mask<E> compute(PointOnGeodesic operation, Scratch<E> scratch, Matrix<E> const& result,
                Matrix<E> const& x, Matrix<E> const& y) {
  auto const h = scratch.like(x);
  Mask<E> const holds = compute(Logarithm{}, scratch, h, x, y);
  if (!any(holds) || std::abs(operation.fraction) > 1e6) return Mask<E>{};
  scale(h, constant<E>(operation.fraction));
  return holds && compute(Step<Retraction::exp>{Geometry::grassmann}, scratch, result, x, h);
}

/// D − (X Θ⁻¹ sin Θ + H Θ⁻² (I − cos Θ)) HᵀD, where Θ² = HᵀH, through the functions of Θ / 2.
template <class E>
Mask<E> compute(ParallelTransport /*operation*/, Scratch<E> scratch, Matrix<E> const& result,
                Matrix<E> const& x, Matrix<E> const& h, Matrix<E> const& d) {
  auto const squares = gram(scratch, h);
  scale(squares, constant<E>(0.25));
  auto const half = turn_by_root(scratch, squares);
  if (!any(half.holds)) return half.holds;
  auto const along = product(scratch, half.sinc, product(scratch, h.transposed(), d));
  multiply(half.versine, along, squares, -1, along.data());
  multiply(x, squares, result, -1, d.data());
  multiply(h, product(scratch, half.sinc, along), result, -0.5, result.data());
  return half.holds && squared_norm(along) < largest_finite<Scalar<E>>;
}

}  // namespace grassmann::detail::inline CCNN_ISA::dense
