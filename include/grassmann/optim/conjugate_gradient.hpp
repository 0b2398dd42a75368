// Riemannian conjugate gradients (Polak–Ribière, restarted) for a cost of your own.
#pragma once

#include "grassmann/optim/detail/descent.hpp"

namespace grassmann {

/// When conjugate_gradient() stops.
struct ConjugateGradientOptions {
  Index iterations = 5000;
  /// On the Riemannian gradient's norm. By default that falls to its own rounding error, whatever
  /// the cost's unit.
  std::optional<double> tolerance{};
};

namespace detail {

struct Probe {
  double step;
  double cost;
  double slope;
};

/// Seeks the strong Wolfe conditions: doubles the step until a minimum is bracketed, and then
/// closes in by secants on the slope. The step returned is the one probed last.
inline std::optional<Probe> search_line(Probe start, double step, double noise, auto const& probe) {
  constexpr int most_probes = 40;
  Probe low = start;
  std::optional<Probe> high;
  for (int i = 0; i < most_probes; ++i) {
    Probe const at = probe(step);
    bool const lower = at.cost <= start.cost + 1e-4 * step * start.slope + noise;
    if (lower && std::abs(at.slope) <= -0.1 * start.slope) return at;
    if (lower && at.slope < 0) {
      low = at;
    } else {
      high = at;
    }
    double const fraction = high && high->slope > 0 ? low.slope / (low.slope - high->slope) : 0.5;
    step = high ? std::lerp(low.step, high->step, std::clamp(fraction, 0.1, 0.9)) : 2 * step;
  }
  return low.cost < start.cost - noise ? std::optional(probe(low.step)) : std::nullopt;
}

/// The direction is kept divided by the gradient's norm, so that no product squares the cost's
/// unit.
template <Backend B, Real T, class Cost>
void follow_conjugate_directions(B& backend, ccnn::Manifold<B, T> const& manifold,
                                 Descent<B, T, Cost>& descent) {
  auto const& here = descent.here();
  auto const& trial = descent.trial();
  Workspace memory(backend);
  auto const direction = memory.template take<T>(here.points.shape());
  auto const probe = [&](double t) {
    ccnn::assign(backend, descent.step(), t * direction);
    if (!descent.try_step()) return Probe{t, HUGE_VAL, 0};
    return Probe{t, trial.cost, inner_product_of(backend, trial.gradient, direction)};
  };
  double slope = 0;
  double step = 1;
  bool restarts = true;
  // The gradient does not fall steadily, and the longer a run, the longer its pauses.
  while (descent.goes_on(20 + descent.iteration() / 2)) {
    if (restarts) {
      ccnn::assign(backend, direction, -here.gradient / here.gradient_norm);
      slope = -here.gradient_norm;
    }
    auto const found = search_line({0, here.cost, slope}, step, descent.cost_noise(), probe);
    if (!found || !descent.can_move_by(norm_of(backend, descent.step()))) {
      if (std::exchange(restarts, true)) break;
      continue;
    }
    descent.move_to_trial(descent.decrease());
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
/// cost(points, gradient) returns the cost and writes its Euclidean gradient. Waits.
template <Backend B, Real T, class Cost>
Minimum conjugate_gradient(B& backend, ccnn::Manifold<B, T> const& manifold, Out<B, T, 3> points,
                           Cost const& cost, ConjugateGradientOptions const& options = {}) {
  detail::Descent<B, T, Cost> descent("conjugate_gradient", backend, manifold, points, cost,
                                      options.iterations, options.tolerance);
  return descent.run([&] { detail::follow_conjugate_directions(backend, manifold, descent); });
}

}  // namespace grassmann
