// Gradients against central differences.
#pragma once

#include "support/pooling_checks.hpp"

namespace ccnn::testing {

inline double inner(Operand a, Operand b) {
  Reference host;
  return total(host, MatrixView(a) * MatrixView(b));
}

/// The error of a gradient's slope along a direction, relative to the slope's usual size.
inline double slope_error(auto const& loss, Matrix const& at, Matrix const& gradient,
                          Matrix const& direction, double step = 1e-6) {
  double const measured = (loss(converted<double>(at + step * direction)) -
                           loss(converted<double>(at - step * direction))) /
                          (2 * step);
  return std::abs(inner(gradient, direction) - measured) /
         (1 + std::sqrt(inner(gradient, gradient)));
}

/// `count` values that fall evenly from 2 to over 1.
inline std::vector<double> evenly_falling(Index count) {
  std::vector<double> values;
  values.reserve(static_cast<std::size_t>(count));
  for (Index i = 0; i < count; ++i)
    values.push_back(2 - static_cast<double>(i) / static_cast<double>(count));
  return values;
}

/// Whether each column's entry of the largest magnitude is positive.
inline bool is_oriented(Matrix const& basis) {
  for (Index j = 0; j < basis.extent(1); ++j) {
    double highest = 0;
    for (Index i = 0; i < basis.extent(0); ++i) highest = std::max(highest, basis(i, j));
    if (highest < largest(basis.view().slice(1, j, 1))) return false;
  }
  return true;
}

}  // namespace ccnn::testing
