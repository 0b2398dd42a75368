// Whether a gradient that you wrote is that of your cost.
#pragma once

#include "grassmann/optim/detail/differences.hpp"

namespace grassmann {

/// How far a gradient is from the differences of its cost.
struct GradientCheck {
  /// Relative to the true gradient: a wrong sign gives 2, and a missing factor of 2 gives 0.5.
  double relative_error = 0;
  /// How much of that may be the differences' own error. At 1 they show nothing: the cost is
  /// constant, or its rounding hides its changes.
  double uncertainty = 0;
  /// Whether the error is within the uncertainty, plus √eps, and that is under 0.25, so that a
  /// factor of 2 would have shown.
  bool passes = false;
};

namespace detail {

template <Real T>
GradientCheck verdict_on(ComparedSlopes const& compared) {
  auto const& [claimed, measured] = compared;
  double const scale = std::max({measured.norm(), measured.doubt, double{smallest_normal<T>}});
  double const error = distance_between(claimed, measured.slopes) / scale;
  double const uncertainty = measured.show_nothing() ? 1 : measured.doubt / scale;
  return {error, uncertainty, error <= uncertainty + std::sqrt(double{epsilon<T>})};
}

inline GradientCheck if_conclusive(GradientCheck check) {
  check.passes = check.passes && check.uncertainty < 0.25;
  return check;
}

}  // namespace detail

/// Compares the gradient that cost(points, gradient) writes with central differences of the cost
/// that it returns, along random tangents at `points` (n, rows, k). So only the gradient's tangent
/// part counts. Where that is too small to judge, as at a minimum, a point nearby is checked too.
/// It calls the cost a few hundred times, and leaves the points as they are. Waits.
template <Backend B, Real T, class Cost>
[[nodiscard]] GradientCheck check_gradient(B& backend, ccnn::Manifold<B, T> const& manifold,
                                           In<B, T, 3> points, Cost const& cost) {
  Workspace memory(backend);
  auto const at = memory.template take<T>(points.shape());
  auto const step = memory.template take<T>(points.shape());
  ccnn::assign(backend, step, points);
  detail::require<ccnn::NumericError>(std::isfinite(detail::norm_of(backend, step)),
                                      "check_gradient: the points hold NaN or infinity");
  // A step of 0 leaves a point of any manifold where it is, but for its rounding.
  ccnn::assign(backend, step, 0);
  manifold.retraction(backend, points, step, at);
  ccnn::assign(backend, step, at - points);
  detail::require(detail::norm_of(backend, step) <= 1e-3 * detail::size_of_points(points.shape()),
                  "check_gradient: the columns of the points are not orthonormal; pass them "
                  "through orthonormalise()");

  auto const compared = detail::compare_slopes(backend, manifold, at, cost);
  detail::require<ccnn::NumericError>(compared.has_value(),
                                      "check_gradient: the cost or its gradient is NaN or infinite "
                                      "at the point, or just beside it");
  GradientCheck const here = detail::verdict_on<T>(*compared);
  if (!here.passes || here.uncertainty < 0.1) return here;

  // Where the gradient vanishes, so does any multiple of it.
  detail::draw_tangent(backend, manifold, at, ccnn::Random().fork("nearby"), 0.25, step);
  manifold.retraction(backend, at, step, at);
  auto const nearby = detail::compare_slopes(backend, manifold, at, cost);
  if (!nearby) return detail::if_conclusive(here);
  GradientCheck const there = detail::verdict_on<T>(*nearby);
  return detail::if_conclusive(there.passes && here.uncertainty < there.uncertainty ? here : there);
}

}  // namespace grassmann
