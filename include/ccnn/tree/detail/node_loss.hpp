// The node loss, Eq. (5) of the tree paper, from a node's batch sums:
//
//   L = mean(φ²) / (mean over the left of φ − mean over the right of φ)²
#pragma once

#include <cmath>

#include "ccnn/core/scalar.hpp"

namespace ccnn::detail {

/// Sums over a node's samples. They are summed across processes too, as an array of doubles.
struct ProjectionSums {
  double count;
  double sum;  ///< Of xᵀP.

  [[nodiscard]] CCNN_HD double mean() const { return count > 0 ? sum / count : 0; }
};

struct SplitSums {
  double squares;  ///< Of φ = xᵀP + τ.
  double left_count;
  double left_sum;  ///< Of φ. That of the right is its negative, since φ has mean 0.
};

template <Real T>
class NodeLoss {
 public:
  CCNN_HD NodeLoss(ProjectionSums projections, SplitSums split)
      : count_(projections.count), left_(split.left_count), right_(count_ - left_) {
    if (left_ == 0 || right_ == 0) return;
    double const distance = split.left_sum * (1 / left_ + 1 / right_);
    // Samples that differ by rounding alone are not divided, and would give a huge gradient.
    double const noise = larger(64 * epsilon<T> * std::abs(projections.mean()), 1e-12);
    if (distance <= noise) return;
    inverse_distance_ = 1 / distance;
    value_ = split.squares / count_ * square(inverse_distance_);
  }

  /// 0 where the samples are not divided: Eq. (5) of the tree paper is then 0/0.
  [[nodiscard]] CCNN_HD double value() const { return value_; }

  /// dL/d(xᵀP) of a sample with this φ, through τ as well.
  [[nodiscard]] CCNN_HD double derivative(double phi) const {
    if (inverse_distance_ == 0) return 0;
    double const distance_derivative = phi >= 0 ? 1 / left_ : -1 / right_;
    return 2 * inverse_distance_ *
           (phi / count_ * inverse_distance_ - value_ * distance_derivative);
  }

 private:
  double count_;
  double left_;
  double right_;
  double inverse_distance_ = 0;
  double value_ = 0;
};

}  // namespace ccnn::detail
