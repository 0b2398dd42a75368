// The search along a direction for a step that meets the Wolfe conditions.
#pragma once

#include "grassmann/optim/detail/descent.hpp"

namespace grassmann::detail {

struct Probe {
  double step;
  double cost;
  double slope;
};

/// Conjugate directions need the line's minimum. A quasi-Newton step needs only to go far enough.
enum class Wolfe : std::uint8_t { strong, weak };

/// Doubles the step until a minimum is bracketed, and then closes in by secants on the slope. The
/// step returned is the one probed last.
inline std::optional<Probe> search_line(Probe start, double step, Wolfe wolfe, double noise,
                                        auto const& probe) {
  constexpr int most_probes = 40;
  double const flat = (wolfe == Wolfe::weak ? -0.9 : -0.1) * start.slope;
  Probe low = start;
  std::optional<Probe> high;
  for (int i = 0; i < most_probes; ++i) {
    Probe const at = probe(step);
    double const enough = start.cost + 1e-4 * step * start.slope;
    bool const lower = at.cost <= enough + noise;
    // Where rounding hides the fall in the cost, only the slope shows that a step is too long.
    bool const may_rise = wolfe == Wolfe::weak && at.cost < enough - noise;
    if (lower && at.slope >= -flat && (at.slope <= flat || may_rise)) return at;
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

/// Moves along a direction whose slope is negative, trying `step` times it first. If it finds where
/// to, then descent.step() is the step taken, and descent.trial() the place that was left.
template <Backend B, Real T, class Cost>
std::optional<Probe> move_along(B& backend, Descent<B, T, Cost>& descent, Out<B, T, 3> direction,
                                double slope, double step, Wolfe wolfe) {
  auto const& trial = descent.trial();
  auto const probe = [&](double t) {
    ccnn::assign(backend, descent.step(), t * direction);
    if (!descent.try_step()) return Probe{t, HUGE_VAL, 0};
    return Probe{t, trial.cost, inner_product_of(backend, trial.gradient, direction)};
  };
  auto const found =
      search_line({0, descent.lowest_cost(), slope}, step, wolfe, descent.cost_noise(), probe);
  if (!found || !descent.can_move_by(norm_of(backend, descent.step()))) return std::nullopt;
  descent.move_to_trial(descent.decrease());
  return found;
}

/// For goes_on(). The gradient does not fall steadily, and the longer a run, the longer its pauses.
inline Index patience_after(Index iterations) { return 20 + iterations / 2; }

}  // namespace grassmann::detail
