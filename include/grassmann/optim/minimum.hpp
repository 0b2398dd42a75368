// What an optimiser on a manifold reports.
#pragma once

#include <cstdint>
#include <string_view>

#include "grassmann/common.hpp"

namespace grassmann {

/// Why an optimiser stopped.
enum class StopReason : std::uint8_t {
  converged,          ///< The gradient is small enough.
  out_of_iterations,  ///< The option `iterations` ended it first.
  /// No step made progress, though the gradient is not small enough. Most often the gradient is not
  /// that of the cost, which check_gradient() shows. Otherwise the cost has a kink or is NaN
  /// nearby, or rounding hides the way on.
  stalled,
  stopped_by_callback,  ///< The callback returned true.
};

/// The reason's name, as it is spelled above.
[[nodiscard]] constexpr std::string_view to_string(StopReason reason) {
  constexpr std::string_view names[] = {"converged", "out_of_iterations", "stalled",
                                        "stopped_by_callback"};
  return names[static_cast<int>(reason)];
}

/// How an optimiser ended. A callback is shown what the optimiser returns if it is stopped there.
struct Minimum {
  double cost = 0;           ///< At the last point.
  double gradient_norm = 0;  ///< Of the Riemannian gradient there.
  Index iterations = 0;
  bool converged = false;  ///< Whether that is the `reason`.
  Index cost_calls = 0;    ///< Each gave the cost and its gradient.
  StopReason reason = StopReason::out_of_iterations;
};

}  // namespace grassmann
