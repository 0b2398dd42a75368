// The gradients of the QR factorisation, the tangent part and the retractions. Each is that of the
// formula in ../cpu/curves.hpp, off the manifold too, and is smooth where a step loses rank.
#pragma once

#include "grassmann/manifold/detail/gradients/calculus.hpp"

namespace grassmann::detail {

/// Takes one column of R = QᵀA to a largest entry of 1, and notes the factor. A column that
/// gram_schmidt() replaced does not depend on A's, and gets the identity's and the factor 0.
template <Real T>
struct BalanceTriangle {
  T* triangles;
  T* factors;
  Index k;

  CCNN_HD void operator()(Index n, Index j) const {
    T* const column = triangles + n * k * k + j;
    T largest = 0;
    for (Index i = 0; i <= j; ++i) largest = larger(largest, std::abs(column[i * k]));
    bool const is_own = column[j * k] > larger(32 * epsilon<T> * largest, T{smallest_normal<T>});
    T const factor = factors[n * k + j] = is_own ? 1 / largest : 0;
    for (Index i = 0; i < k; ++i)
      column[i * k] = is_own && i <= j ? factor * column[i * k] : i == j ? 1 : 0;
  }
};

/// Ā = (Q̄ − Q S) R⁻ᵀ, where S is symmetric and has the upper triangle of QᵀQ̄.
template <Backend B, Real T>
void through_qr(Calculus<B, T>& c, In<B, T, 3> a, In<B, T, 3> q, In<B, T, 3> of_q,
                Out<B, T, 3> of_a) {
  auto const r = c.upper_inner(q, a);
  auto const factors = c.blank(r.shape().with(1, 1));
  c.backend().for_each(r.extent(0), r.extent(2),
                       BalanceTriangle<T>{r.data(), factors.data(), r.extent(2)});
  auto const inverse = c.value(c.applied(Inverse{}, c.transpose(r)) * factors);
  c.write_times_lower(of_a, c.plus(of_q, q, c.symmetric_inner(q, of_q), -1), inverse);
}

/// The gradient before the QR step that ends a curve, whose R is the identity.
template <Backend B, Real T>
Out<B, T, 3> before_last_qr(Calculus<B, T>& c, Pullback<B, T> const& pass) {
  return c.plus(pass.of_result, pass.result, c.symmetric_inner(pass.result, pass.of_result), -1);
}

/// For a function of X + H, whose gradient write(target) gives.
template <Backend B, Real T>
void to_both(Calculus<B, T>& c, Pullback<B, T> const& pass, auto const& write) {
  write(pass.of_first.empty() ? pass.of_second : pass.of_first);
  if (!pass.of_first.empty() && !pass.of_second.empty())
    ccnn::assign(c.backend(), pass.of_second, pass.of_first);
}

/// The gradients below square a step, so past this length they would have no digits.
template <Backend B, Real T>
double checked_length(Calculus<B, T>& c, In<B, T, 3> steps) {
  double const limit = std::same_as<T, float> ? 1e3 : 1e7;
  double const length = c.largest_norm(steps);
  require<ccnn::NumericError>(length <= limit, "a step of length ", length,
                              " is too long to differentiate; the limit in this precision is ",
                              limit, ", and the retraction qr has none");
  return length;
}

template <Backend B, Real T>
void pull_back(Orthonormalisation /*operation*/, Calculus<B, T>& c, Pullback<B, T> const& pass) {
  through_qr(c, pass.first, pass.result, pass.of_result, pass.of_first);
}

template <Backend B, Real T>
void pull_back(TangentPart operation, Calculus<B, T>& c, Pullback<B, T> const& pass) {
  auto const [x, d, tangent, of_tangent, of_x, of_d] = pass;
  bool const on_stiefel = operation.geometry == Geometry::stiefel;
  auto const normal_coordinates = [&](In<B, T, 3> vector) {
    auto const along = c.inner(pass.first, vector);
    return on_stiefel ? c.symmetric(along) : along;
  };
  auto const of_along = normal_coordinates(of_tangent);
  c.write(of_d, of_tangent, x, of_along, -1);
  if (of_x.empty()) return;
  c.write(of_x, {}, d, c.transpose(of_along), -1);
  c.write(of_x, of_x, of_tangent, c.transpose(normal_coordinates(d)), -1);
}

template <Backend B, Real T>
void pull_back(Step<Retraction::qr> /*operation*/, Calculus<B, T>& c, Pullback<B, T> const& pass) {
  to_both(c, pass, [&](Out<B, T, 3> target) {
    through_qr(c, c.value(pass.first + pass.second), pass.result, pass.of_result, target);
  });
}

/// X + H = U S with S = V Σ Vᵀ, and Σ is at least 1. With K = UᵀŪ the gradient is (Ū − U K) S⁻¹ +
/// U Ω, where S Ω + Ω S = K − Kᵀ.
template <Backend B, Real T>
void pull_back(Step<Retraction::polar> /*operation*/, Calculus<B, T>& c,
               Pullback<B, T> const& pass) {
  checked_length(c, pass.second);
  auto const u = pass.result;
  auto const [sigma, v] = c.eigenpairs(c.symmetric_inner(u, c.value(pass.first + pass.second)));
  auto const inverse = c.outer(c.value(v / sigma), v);
  auto const k = c.inner(u, pass.of_result);
  auto const turn = c.skew(c.inner(v, c.times(k, v)), 2);
  auto const omega = c.between(v, c.value(turn / (sigma + sigma.transposed())), v);
  to_both(c, pass, [&](Out<B, T, 3> target) {
    c.write(target, {}, pass.of_result, inverse);
    c.write(target, target, u, c.plus(omega, k, inverse, -1));
  });
}

/// A step on Stiefel as H = X A + N. On Grassmann, N is H.
template <Backend B, Real T>
struct SplitStep {
  In<B, T, 3> along;  ///< XᵀH, whose skew part is A; or empty.
  In<B, T, 3> normal;

  SplitStep(Calculus<B, T>& c, Pullback<B, T> const& pass, Geometry geometry)
      : normal(pass.second) {
    if (geometry == Geometry::grassmann) return;
    along = c.inner(pass.first, pass.second);
    normal = c.plus(pass.second, pass.first, along, -1);
  }

  /// Writes both gradients, from those for X where it stands by itself, for N and for XᵀH.
  void pull_back(Calculus<B, T>& c, Pullback<B, T> const& pass, In<B, T, 3> of_x,
                 In<B, T, 3> of_normal, In<B, T, 3> of_along) const {
    of_along = c.plus(of_along, pass.first.transposed(), of_normal, -1);
    c.write(pass.of_first, of_x, of_normal, c.transpose(along), -1);
    c.write(pass.of_first, pass.of_first, pass.second, c.transpose(of_along));
    c.write(pass.of_second, of_normal, pass.first, of_along);
  }
};

/// Y = (2X + N) S⁻¹ − X, where S = I − A/2 + NᵀN/4.
template <Backend B, Real T>
void pull_back(Step<Retraction::cayley> operation, Calculus<B, T>& c, Pullback<B, T> const& pass) {
  checked_length(c, pass.second);
  SplitStep<B, T> const step(c, pass, operation.geometry);
  auto const transposed = c.inner(step.normal, step.normal, 0.25);
  ccnn::assign(c.backend(), transposed.rows(),
               transposed.rows() + c.identity(transposed.extent(1)).rows());
  if (!step.along.empty())
    ccnn::assign(c.backend(), transposed, transposed + c.skew(step.along, 0.5));
  auto const of_y = before_last_qr(c, pass);
  auto const of_outer = c.times(of_y, c.applied(Inverse{}, transposed));
  auto const of_system = c.inner(c.value(pass.result + pass.first), of_outer, -1);
  auto const of_squares = c.symmetric(of_system, 0.5);
  if (step.along.empty()) {
    if (!pass.of_first.empty()) ccnn::assign(c.backend(), pass.of_first, 2 * of_outer - of_y);
    return c.write(pass.of_second, of_outer, step.normal, of_squares);
  }
  step.pull_back(c, pass, c.value(2 * of_outer - of_y), c.plus(of_outer, step.normal, of_squares),
                 c.skew(of_system, -0.5));
}

/// The slope of sin θ / θ in θ², given θ² and cos θ − sin θ / θ.
struct SlopeOfSinc {
  template <Real T>
  CCNN_HD T operator()(T square, T difference) const {
    return square < DivideDifferences<T>::close ? (square - 10) / 60 : difference / (2 * square);
  }
};

/// Y = X cos Θ + H Θ⁻¹ sin Θ, and both factors are smooth functions of Θ² = HᵀH.
template <Backend B, Real T>
void through_grassmann_exp(Calculus<B, T>& c, Pullback<B, T> const& pass) {
  auto const h = pass.second;
  checked_length(c, h);
  auto const pairs = c.eigenpairs(c.gram(h));
  auto const v = pairs.vectors;
  auto const squares = c.value(maximum(pairs.values, 0));
  auto const cosines = c.value(map(Cosine{}, sqrt(squares)));
  auto const sincs = c.value(map(Sinc{}, sqrt(squares)));
  auto const of_y = before_last_qr(c, pass);
  if (!pass.of_first.empty()) c.write(pass.of_first, {}, of_y, c.outer(c.value(v * cosines), v));
  if (pass.of_second.empty()) return;
  auto const through = [&](In<B, T, 3> factor, In<B, T, 3> f, auto const& slopes) {
    return c.inner(v, c.times(c.inner(factor, of_y), v)) *
           c.divided_differences(squares, f, c.value(slopes));
  };
  auto const of_squares = c.value(through(pass.first, cosines, -sincs / 2) +
                                  through(h, sincs, map(SlopeOfSinc{}, squares, cosines - sincs)));
  c.write(pass.of_second, {}, of_y, c.outer(c.value(v * sincs), v));
  c.write(pass.of_second, pass.of_second, h, c.between(v, c.symmetric(of_squares, 2), v));
}

/// exp(G), and its derivative in the direction E, by scaling and squaring over a Taylor series.
/// No eigenvalue of G is larger than the bound.
template <Backend B, Real T>
auto exponential_with_derivative(Calculus<B, T>& c, In<B, T, 3> g, In<B, T, 3> e, double bound) {
  int squarings = 0;
  for (; bound > 1; ++squarings) bound /= 2;
  int terms = 3;
  for (double next = bound; next > epsilon<T>; ++terms) next *= bound / (terms - 1);
  double const scale = std::ldexp(1.0, -squarings);
  // The value is kept without its identity, so that the squarings do not lose a small one.
  auto value = c.value(g * (scale / terms));
  auto derivative = c.value(e * (scale / terms));
  auto next_value = c.blank(g.shape());
  auto next_derivative = c.blank(g.shape());
  auto const advance = [&](In<B, T, 3> left, In<B, T, 3> its_derivative, double of_left,
                           double of_product) {
    ccnn::assign(c.backend(), next_value, of_left * left);
    ccnn::assign(c.backend(), next_derivative, of_left * its_derivative);
    c.write(next_value, next_value, left, value, of_product);
    c.write(next_derivative, next_derivative, left, derivative, of_product);
    c.write(next_derivative, next_derivative, its_derivative, value, of_product);
    std::swap(value, next_value);
    std::swap(derivative, next_derivative);
  };
  for (int n = terms - 1; n > 0; --n) advance(g, e, scale / n, scale / n);
  for (; squarings > 0; --squarings) advance(value, derivative, 2, 1);
  ccnn::assign(c.backend(), value.rows(), value.rows() + c.identity(g.extent(1)).rows());
  return std::pair(value, derivative);
}

/// Y = (X U + N L) exp(−A), where [U; L] are the left columns of exp(G), G = [2A −S; I 0], and
/// S = HᵀH − HᵀX XᵀH. The gradient for an exponent is the derivative at its transpose.
template <Backend B, Real T>
void through_stiefel_exp(Calculus<B, T>& c, Pullback<B, T> const& pass) {
  auto const x = pass.first;
  Index const k = x.extent(2);
  auto const block = [k](auto matrices, Index row, Index column) {
    return matrices.slice(1, row * k, k).slice(2, column * k, k);
  };
  auto const put = [&](Out<B, T, 3> target, Index row, Index column, In<B, T, 3> source) {
    copy_matrices(c.backend(), source, block(target, row, column));
  };
  checked_length(c, pass.second);
  SplitStep<B, T> const step(c, pass, Geometry::stiefel);
  auto const a = c.skew(step.along);
  auto const squares = c.inner(step.normal, step.normal, -1);
  double const of_skew = std::sqrt(c.largest_norm(c.inner(a, a)));
  auto const of_y = before_last_qr(c, pass);
  auto const [forth, turning] =
      exponential_with_derivative(c, a, c.inner(pass.result, of_y), of_skew);
  auto const of_z = c.times(of_y, forth);

  auto const generator = c.blank({x.extent(0), 2 * k, 2 * k});
  auto const direction = c.blank(generator.shape());
  ccnn::assign(c.backend(), generator, 0);
  ccnn::assign(c.backend(), direction, 0);
  put(generator, 0, 0, c.value(-2 * a));
  put(generator, 0, 1, c.identity(k)[0].repeated(x.extent(0)));
  put(generator, 1, 0, squares);
  put(direction, 0, 0, c.inner(x, of_z));
  put(direction, 1, 0, c.inner(step.normal, of_z));
  auto const [flow, of_generator] = exponential_with_derivative(
      c, generator, direction, of_skew + std::sqrt(square(of_skew) + c.largest_norm(squares)));

  auto const of_a = c.plus(c.value(2 * block(of_generator, 0, 0)), forth.transposed(), turning, -1);
  auto const of_squares = c.symmetric(block(of_generator, 0, 1), -2);
  step.pull_back(c, pass, c.times(of_z, block(flow, 0, 0)), c.times(of_z, block(flow, 0, 1)),
                 c.plus(c.skew(of_a), step.along, of_squares, -1));
  c.write(pass.of_second, pass.of_second, pass.second, of_squares);
}

template <Backend B, Real T>
void pull_back(Step<Retraction::exp> operation, Calculus<B, T>& c, Pullback<B, T> const& pass) {
  if (operation.geometry == Geometry::stiefel) return through_stiefel_exp(c, pass);
  through_grassmann_exp(c, pass);
}

}  // namespace grassmann::detail
