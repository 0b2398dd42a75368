// Riemannian conjugate gradients (Polak–Ribière, restarted) for a cost of your own.
#pragma once

#include "grassmann/optim/detail/line_search.hpp"

namespace grassmann {

/// When conjugate_gradient() stops.
struct ConjugateGradientOptions {
  Index iterations = 5000;
  /// On the Riemannian gradient's norm. By default that falls to its own rounding error, whatever
  /// the cost's unit.
  std::optional<double> tolerance{};
};

namespace detail {

/// The direction is kept divided by the gradient's norm, so that no product squares the cost's
/// unit.
template <Backend B, Real T, class Cost>
void follow_conjugate_directions(B& backend, ccnn::Manifold<B, T> const& manifold,
                                 Descent<B, T, Cost>& descent) {
  auto const& here = descent.here();
  auto const& trial = descent.trial();
  Workspace memory(backend);
  auto const direction = memory.template take<T>(here.points.shape());
  double slope = 0;
  double step = 1;
  bool restarts = true;
  while (descent.goes_on(patience_after(descent.iteration()))) {
    if (restarts) {
      ccnn::assign(backend, direction, -here.gradient / here.gradient_norm);
      slope = -here.gradient_norm;
    }
    auto const found = move_along(backend, descent, direction, slope, step, Wolfe::strong);
    if (!found) {
      if (std::exchange(restarts, true)) break;
      continue;
    }
    if (here.gradient_norm == 0) break;
    double const ratio = here.gradient_norm / trial.gradient_norm;  // The trial is the old point.
    double const cosine = inner_product_of(backend, here.gradient / here.gradient_norm,
                                           trial.gradient / trial.gradient_norm);
    double beta = std::max(0.0, ratio - cosine);
    if (beta * found->slope >= here.gradient_norm) beta = 0;  // The direction would not descend.
    manifold.projection(backend, here.points, direction, direction);
    ccnn::assign(backend, direction, beta * direction - here.gradient / here.gradient_norm);
    double const previous_slope = std::exchange(slope, beta * found->slope - here.gradient_norm);
    step = found->step * std::min(previous_slope / slope, 10 * ratio);
    restarts = false;
  }
}

}  // namespace detail

/// Minimises over all the matrices of `points` (n, rows, k) together, starting from where they are.
/// cost(points, gradient) returns the cost and writes its Euclidean gradient. callback(minimum) is
/// called after each iteration, and may return true to stop. Waits.
template <Backend B, Real T, class Cost>
Minimum conjugate_gradient(B& backend, ccnn::Manifold<B, T> const& manifold, Out<B, T, 3> points,
                           Cost const& cost, ConjugateGradientOptions const& options = {},
                           Callback<Minimum> const& callback = {}) {
  detail::Descent<B, T, Cost> descent("conjugate_gradient", backend, manifold, points, cost,
                                      options.iterations, options.tolerance, callback);
  return descent.run([&] { detail::follow_conjugate_directions(backend, manifold, descent); });
}

}  // namespace grassmann
