// The gradients of what depends on the principal angles, by way of the overlap AᵀB = P cos Θ Rᵀ.
// None divides by the gap between two angles. An angle or a distance of 0 is a minimum, like the
// tip of a cone, and gets the gradient 0. Those of the angles and distances are tangent.
#pragma once

#include "grassmann/manifold/detail/gradients/calculus.hpp"
#include "grassmann/manifold/detail/pairs.hpp"

namespace grassmann::detail {

/// 1 / x, or 0 where rounding alone could have made x out of nothing.
template <Real T>
struct InverseAboveNoise {
  T noise;

  explicit InverseAboveNoise(Index rank) : noise(static_cast<T>(4 * (rank + 4)) * epsilon<T>) {}
  CCNN_HD T operator()(T x) const { return x > noise ? 1 / x : 0; }
};

/// The slope of θ / sin θ in cos θ, given that cosine and the ratio itself.
struct SlopeOfAngleOverSine {
  template <Real T>
  CCNN_HD T operator()(T cosine, T ratio) const {
    T const versine = 1 - cosine;
    return versine < DivideDifferences<T>::close ? -(5 + 4 * versine) / 15
                                                 : (cosine * ratio - 1) / (versine * (1 + cosine));
  }
};

struct Below {
  template <Real T>
  CCNN_HD T operator()(T x, T bound) const {
    return x < bound ? 1 : 0;
  }
};

/// With the argument of the lower rank second.
template <Backend B, Real T>
Pullback<B, T> by_rank(Pullback<B, T> pass) {
  if (pass.first.extent(2) >= pass.second.extent(2)) return pass;
  std::swap(pass.first, pass.second);
  std::swap(pass.of_first, pass.of_second);
  return pass;
}

/// The tangent parts of −B Wᵀ and −A W, where W is minus the gradient for the overlap M.
template <Backend B, Real T>
void through_overlap(Calculus<B, T>& c, Pullback<B, T> const& pass, In<B, T, 3> m, In<B, T, 3> w) {
  if (!pass.of_first.empty()) {
    auto const turned = c.transpose(w);
    c.write(pass.of_first, {}, pass.first, c.times(m, turned));
    c.write(pass.of_first, pass.of_first, pass.second, turned, -1);
  }
  if (!pass.of_second.empty()) {
    c.write(pass.of_second, {}, pass.second, c.inner(m, w));
    c.write(pass.of_second, pass.of_second, pass.first, w, -1);
  }
}

/// W = P diag(θ̄ / sin θ) Rᵀ. Any R serves among equal angles, and is exact for a loss that treats
/// them alike.
template <Backend B, Real T>
void pull_back(PrincipalAngles /*operation*/, Calculus<B, T>& c, Pullback<B, T> const& given) {
  auto const pass = by_rank(given);
  auto const angles = pass.result;
  auto const m = c.inner(pass.first, pass.second);
  auto squares = c.gram(m);
  auto sines = c.value(map(Sine{}, angles));
  In<B, T, 3> residual;
  if (ccnn::total(c.backend(), map(Below{}, angles.slice(2, 0, 1), 0.1)) > 0) {
    // Small angles are told apart by their sines, where those are the smaller matrix.
    residual = c.plus(pass.second, pass.first, m, -1);
    auto const is_near = c.value(map(Below{}, ccnn::mean<2>(squared(sines)), 0.5));
    squares = c.value((1 - is_near) * squares - is_near * c.gram(residual));
  }
  auto const r = c.eigenpairs(squares).vectors;
  auto weights = c.value(pass.of_result * map(InverseAboveNoise<T>(m.extent(1)), sines));
  if (!residual.empty()) {
    // A vector that rounding has mixed with a larger angle's would get that one's length.
    auto const apart = c.times(residual, r);
    auto const lengths = sqrt(ccnn::sum<1>(c.gram(apart) * c.identity(m.extent(2))));
    weights = c.value(weights * map(OverOrZero{}, sines, maximum(sines, lengths)));
  }
  auto const p = c.applied(Orthonormalisation{}, c.times(m, r));
  through_overlap(c, pass, m, c.outer(c.value(p * weights), r));
}

/// Minus the gradient for overlaps of any shape, given the distances (n, 1, 1) and their gradient.
template <Backend B, Real T>
Out<B, T, 3> geodesic_weights(Calculus<B, T>& c, In<B, T, 3> m, In<B, T, 3> distances,
                              In<B, T, 3> of_distances) {
  bool const is_wide = m.extent(1) < m.extent(2);
  auto const w = c.blank(m.shape());
  apply_operation(c.backend(), LogarithmWeights{}, is_wide ? w.transposed() : w,
                  is_wide ? m.transposed() : m);
  InverseAboveNoise<T> const inverse(std::max(m.extent(1), m.extent(2)));
  ccnn::assign(c.backend(), w.rows(),
               w.rows() * c.value(of_distances * map(inverse, distances)).rows());
  return w;
}

template <Backend B, Real T>
void pull_back(GeodesicDistance /*operation*/, Calculus<B, T>& c, Pullback<B, T> const& pass) {
  auto const m = c.inner(pass.first, pass.second);
  through_overlap(c, pass, m, geodesic_weights(c, m, pass.result, pass.of_result));
}

/// Of pairwise_geodesic_distances(), whose result is (n, m, 1).
template <Backend B, Real T>
void differentiate_all_geodesics(B& backend, Pullback<B, T> const& pass) {
  Index const count = pass.second.extent(0);
  if (pass.first.extent(0) > count) {
    return differentiate_all_geodesics<B, T>(
        backend, {pass.second, pass.first, pass.result.transposed(0, 1),
                  pass.of_result.transposed(0, 1), pass.of_second, pass.of_first});
  }
  Workspace scratch(backend);
  auto const rows = stacked<T>(pass.second, scratch).repeated(1);
  auto const of_rows = scratch.template take<T>(pass.of_second.empty() ? Shape<3>{} : rows.shape());
  ccnn::assign(backend, of_rows, 0);
  for (Index i = 0; i < pass.first.extent(0); ++i) {
    Calculus<B, T> c(backend);
    auto const a = c.dense_form(pass.first.slice(0, i, 1));
    auto const m = c.times(rows, a);
    auto const w = geodesic_weights(c, m.reshaped(count, pass.second.extent(2), a.extent(2)),
                                    as_results(pass.result[i]), as_results(pass.of_result[i]))
                       .reshaped(m.shape());
    c.write(Portion{i, 1}(pass.of_first), {}, rows.transposed(), w, -1);
    c.write(of_rows, of_rows, w, c.transpose(a), -1);
  }
  TangentPart const tangent_part{Geometry::grassmann};
  if (!pass.of_first.empty())
    apply_operation(backend, tangent_part, pass.of_first, pass.first, In<B, T, 3>(pass.of_first));
  if (pass.of_second.empty()) return;
  In<B, T, 3> const sums = of_rows.reshaped(pass.second.transposed().shape()).transposed();
  apply_operation(backend, tangent_part, pass.of_second, pass.second, sums);
}

/// H = (Y − X M) Wᵀ, where W = P f(cos Θ) Rᵀ and f = θ / sin θ. Between P and R, W changes by the
/// symmetric part of M's change times f's divided differences, and by the skew part times
/// (fᵢ + fⱼ) / (cos θᵢ + cos θⱼ). Two right angles have no derivative, and that term is then
/// dropped.
template <Backend B, Real T>
void pull_back(Logarithm /*operation*/, Calculus<B, T>& c, Pullback<B, T> const& pass) {
  auto const [x, y, h, of_h, of_x, of_y] = pass;
  auto const m = c.inner(x, y);
  auto const r = c.eigenpairs(c.gram(m)).vectors;
  auto const scaled = c.times(m, r);
  auto const p = c.applied(Orthonormalisation{}, scaled);
  auto const cosines = c.value(ccnn::sum<1>(p * scaled));
  auto const f = c.value(map(AngleOverSine{}, cosines));
  auto const w = c.outer(c.value(p * f), r);

  auto const along = c.inner(of_h, x);
  auto const of_w = c.plus(c.inner(of_h, y), along, m, -1);
  auto const turned = c.inner(p, c.times(of_w, r));
  auto const stretch =
      c.divided_differences(cosines, f, c.value(map(SlopeOfAngleOverSine{}, cosines, f)));
  auto const twist =
      (f + f.transposed()) * map(InverseAboveNoise<T>(m.extent(1)), cosines + cosines.transposed());
  auto const of_m =
      c.between(p, c.value(c.symmetric(turned) * stretch + c.skew(turned) * twist), r);
  c.write(of_m, of_m, along.transposed(), w, -1);
  if (!of_x.empty()) {
    c.write(of_x, {}, y, c.transpose(of_m));
    c.write(of_x, of_x, of_h, c.outer(w, m), -1);
  }
  c.write(of_y, {}, x, of_m);
  c.write(of_y, of_y, of_h, w);
}

}  // namespace grassmann::detail
