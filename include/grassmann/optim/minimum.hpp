// What an optimiser on a manifold reports.
#pragma once

#include "grassmann/common.hpp"

namespace grassmann {

/// How an optimiser ended.
struct Minimum {
  double cost = 0;           ///< At the last point.
  double gradient_norm = 0;  ///< Of the Riemannian gradient there.
  Index iterations = 0;
  bool converged = false;  ///< False if the iterations ran out, or rounding hid all progress.
};

}  // namespace grassmann
