// The node loss, Eq. (5) of the tree paper, from a node's batch sums:
//
//   L = mean(φ²) / (mean over the left of φ − mean over the right of φ)²
#pragma once

#include "ccnn/backend/detail/scaling.hpp"

namespace ccnn::detail {

/// Sums over a node's samples. They are summed across processes too, as an array of doubles.
struct ProjectionSums {
  double count;
  double sum;        ///< Of xᵀP.
  double magnitude;  ///< Of |xᵀP|.

  [[nodiscard]] CCNN_HD double mean() const { return count > 0 ? sum / count : 0; }
  /// The power of two that φ is multiplied by wherever it is squared, or multiplies features.
  [[nodiscard]] CCNN_HD double unit() const { return scale_for<double>(magnitude); }
};

struct SplitSums {
  double squares;  ///< Of φ = xᵀP + τ, times the unit.
  double left_count;
  double left_sum;  ///< Of the same. That of the right is its negative, since φ has mean 0.
};

template <Real T>
class NodeLoss {
 public:
  CCNN_HD NodeLoss(ProjectionSums projections, SplitSums split)
      : count_(projections.count),
        left_(split.left_count),
        right_(count_ - left_),
        unit_(projections.unit()) {
    if (left_ == 0 || right_ == 0) return;
    double const distance = split.left_sum * (1 / left_ + 1 / right_);
    // Samples that differ by rounding alone are not divided, and would give a huge gradient.
    double const noise = 16 * epsilon<T> * projections.magnitude * unit_ / count_;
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
           (phi * unit_ / count_ * inverse_distance_ - value_ * distance_derivative) * unit_;
  }

 private:
  double count_;
  double left_;
  double right_;
  double unit_;
  double inverse_distance_ = 0;
  double value_ = 0;
};

}  // namespace ccnn::detail
