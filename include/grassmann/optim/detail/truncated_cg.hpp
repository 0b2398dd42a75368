// The inner problem of the trust-region method: the step s within a radius that minimises the model
// ⟨g, s⟩ + ⟨s, H s⟩ / 2, by the truncated conjugate gradients of Steihaug and Toint.
#pragma once

#include "grassmann/optim/detail/descent.hpp"

namespace grassmann::detail {

struct ModelLimits {
  double radius;
  double residual;  ///< The fraction of the gradient's norm that may remain.
  Index iterations;
};

struct ModelStep {
  double decrease = 0;  ///< What the model predicts.
  bool on_boundary = false;
};

/// The t ≥ 0 for which ‖step + t · direction‖ is the radius.
template <Backend B, class Array>
double way_to_boundary(B& backend, Array step, Array direction, double radius) {
  double const along = inner_product_of(backend, step, direction);
  double const squares = inner_product_of(backend, direction, direction);
  double const room = std::max(0.0, square(radius) - inner_product_of(backend, step, step));
  return (std::sqrt(square(along) + squares * room) - along) / squares;
}

/// Writes the step. hessian(tangent, result) applies H. The model is divided by ‖g‖ throughout, so
/// that the scale of a cost cannot overflow the curvature, which would go with its cube.
template <Backend B, Real T, class Hessian>
ModelStep truncated_cg(B& backend, ccnn::Manifold<B, T> const& manifold, Out<B, T, 3> points,
                       Out<B, T, 3> gradient, Hessian const& hessian, ModelLimits limits,
                       Out<B, T, 3> step) {
  Workspace memory(backend);
  auto const residual = memory.template take<T>(points.shape());
  auto const direction = memory.template take<T>(points.shape());
  auto const curved = memory.template take<T>(points.shape());
  double const scale = norm_of(backend, gradient);
  ccnn::assign(backend, step, 0);
  ccnn::assign(backend, residual, gradient / scale);
  ccnn::assign(backend, direction, -residual);

  ModelStep found;
  double squares = 1;
  for (Index iteration = 0; iteration < limits.iterations; ++iteration) {
    // Differences make H slightly nonlinear, so the slope is measured and not taken as −‖r‖².
    double const slope = inner_product_of(backend, residual, direction);
    if (slope >= 0) break;
    hessian(direction, curved);
    ccnn::assign(backend, curved, curved / scale);
    double const curvature = inner_product_of(backend, direction, curved);
    require<ccnn::NumericError>(std::isfinite(curvature),
                                "trust_region: the Hessian is NaN or infinite at a point where the "
                                "cost and its gradient are finite");
    double const furthest = way_to_boundary(backend, step, direction, limits.radius);
    found.on_boundary = furthest * curvature <= -slope;  // Also where the curvature is negative.
    double const length = found.on_boundary ? furthest : -slope / curvature;
    found.decrease -= scale * length * (slope + length * curvature / 2);
    ccnn::assign(backend, step, step + length * direction);
    if (found.on_boundary) break;

    ccnn::assign(backend, residual, residual + length * curved);
    manifold.projection(backend, points, residual, residual);
    double const previous = std::exchange(squares, inner_product_of(backend, residual, residual));
    if (squares <= square(limits.residual)) break;
    ccnn::assign(backend, direction, squares / previous * direction - residual);
  }
  return found;
}

}  // namespace grassmann::detail
