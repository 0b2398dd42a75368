// A value that changes with the step, such as a learning rate.
#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>

#include "ccnn/core/config.hpp"
#include "ccnn/core/error.hpp"

namespace ccnn {

class Schedule {
 public:
  /// A constant. A plain number converts, so `{.rate = 0.1}` works.
  Schedule(double value) : Schedule(Curve::linear, value, value, 1) {}

  /// From `from` at step 0 to `to` at `steps`, and `to` from then on.
  [[nodiscard]] static Schedule linear(double from, double to, Index steps) {
    return {Curve::linear, from, to, steps};
  }

  /// The same along half a cosine.
  [[nodiscard]] static Schedule cosine(double from, double to, Index steps) {
    return {Curve::cosine, from, to, steps};
  }

  /// This schedule, scaled up from nearly 0 over its first `steps` steps.
  [[nodiscard]] Schedule with_warm_up(Index steps) const {
    Schedule changed = *this;
    changed.warm_up_ = std::max<Index>(steps, 1);
    return changed;
  }

  /// This schedule, begun at a later step.
  [[nodiscard]] Schedule starting_at(Index step) const {
    Schedule changed = *this;
    changed.start_ = step;
    return changed;
  }

  [[nodiscard]] double operator()(Index step) const {
    step = std::max<Index>(step - start_, 0);
    double progress = share(step, steps_);
    if (curve_ == Curve::cosine) progress = (1 - std::cos(std::numbers::pi * progress)) / 2;
    return share(step + 1, warm_up_) * std::lerp(from_, to_, progress);
  }

 private:
  enum class Curve { linear, cosine };

  Schedule(Curve curve, double from, double to, Index steps)
      : curve_(curve), from_(from), to_(to), steps_(steps) {
    detail::require(std::isfinite(from + to) && from >= 0 && to >= 0 && steps > 0,
                    "Schedule: the values (", from, " to ", to,
                    ") must be finite and not negative, and the steps (", steps, ") positive");
  }

  static double share(Index part, Index whole) {
    return std::min(1.0, static_cast<double>(part) / static_cast<double>(whole));
  }

  Curve curve_;
  double from_;
  double to_;
  Index steps_;
  Index warm_up_ = 1;
  Index start_ = 0;
};

}  // namespace ccnn
