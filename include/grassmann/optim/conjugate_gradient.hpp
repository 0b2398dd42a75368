// Riemannian conjugate gradients (Polak–Ribière, restarted) for a cost of your own.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include "ccnn/backend/manifold.hpp"
#include "grassmann/optim/minimum.hpp"

namespace grassmann {

/// When conjugate_gradient() stops.
struct ConjugateGradientOptions {
  Index iterations = 1000;
  double tolerance = 1e-6;  ///< On the Riemannian gradient's norm.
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

}  // namespace detail

/// Minimises over all the matrices of `points` (n, rows, k) together, starting from where they are.
/// cost(points, gradient) returns the cost and writes its Euclidean gradient. Waits.
template <Backend B, Real T, class Cost>
Minimum conjugate_gradient(B& backend, ccnn::Manifold<B, T> const& manifold, Out<B, T, 3> points,
                           Cost const& cost, ConjugateGradientOptions const& options = {}) {
  Workspace memory(backend);
  auto const array = [&] { return memory.template take<T>(points.shape()); };
  auto const gradient = array();
  auto const direction = array();
  auto const trial = array();
  auto const trial_gradient = array();
  auto const inner = [&](auto a, auto b) { return ccnn::total(backend, a * b); };
  auto const evaluate = [&](In<B, T, 3> at, Out<B, T, 3> slope) {
    double const value = cost(at, slope);
    manifold.projection(backend, at, slope, slope);
    return value;
  };

  Minimum best{.cost = evaluate(points, gradient)};
  double squares = inner(gradient, gradient);
  detail::require<ccnn::NumericError>(
      std::isfinite(best.cost + squares),
      "conjugate_gradient: the cost or its gradient is NaN or infinite at the starting point");
  ccnn::assign(backend, direction, -gradient);
  double slope = -squares;
  double step = 1 / std::sqrt(squares);
  for (; std::sqrt(squares) > options.tolerance && best.iterations < options.iterations;
       ++best.iterations) {
    double const noise = 4 * detail::epsilon<T> * std::abs(best.cost);
    auto const found = detail::search_line({0, best.cost, slope}, step, noise, [&](double t) {
      ccnn::assign(backend, trial, t * direction);
      manifold.retraction(backend, points, trial, trial);
      double const value = evaluate(trial, trial_gradient);
      return detail::Probe{t, value, inner(trial_gradient, direction)};
    });
    if (!found) break;
    double const previous_squares = std::exchange(squares, inner(trial_gradient, trial_gradient));
    double beta = std::max(0.0, (squares - inner(trial_gradient, gradient)) / previous_squares);
    if (beta * found->slope >= squares) beta = 0;  // The new direction would not descend.
    best.cost = found->cost;
    ccnn::assign(backend, points, trial);
    ccnn::assign(backend, gradient, trial_gradient);
    manifold.projection(backend, points, direction, direction);
    ccnn::assign(backend, direction, beta * direction - gradient);
    double const previous_slope = std::exchange(slope, beta * found->slope - squares);
    step = found->step * std::min(previous_slope / slope, 10.0);
  }
  best.gradient_norm = std::sqrt(squares);
  best.converged = best.gradient_norm <= options.tolerance;
  return best;
}

}  // namespace grassmann
