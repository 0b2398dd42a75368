// The loss of one-against-the-rest support vector machines.
#pragma once

#include "ccnn/nn/cross_entropy.hpp"

namespace ccnn {
namespace detail {

/// A team takes one sample.
template <class Space, class T>
struct HingeLoss {
  View<T const, 2, Space> scores;
  View<std::int32_t const, 1, Space> labels;
  View<T, 2, Space> gradient;
  double* losses;
  Samples samples;
  T weight;  ///< 1 / the global batch.

  CCNN_HD void operator()(auto& team) const {
    Index const n = team.index();
    Index const label = labels(n);
    T const loss = team.sum(scores.extent(1), [&](Index j) {
      T const side = j == label ? 1 : -1;
      T const shortfall = 1 - side * scores(n, j);
      gradient(n, j) = shortfall > 0 ? -side * weight : 0;
      return is_finite(shortfall) ? larger(shortfall, T{0}) : not_a_number<T>;
    });
    team.once([&] {
      losses[n] = double{weight} * loss;
      if (label < 0 || label >= scores.extent(1)) samples.report(n, Fault::bad_label);
      if (!is_finite(loss)) samples.report(n, Fault::non_finite_loss);
    });
  }
};

}  // namespace detail

/// Adds the batch's mean of Σⱼ max(0, 1 − yⱼ scoreⱼ) to pass.loss(), where yⱼ is 1 for the label
/// and −1 for the rest, and returns its gradient. The scores are (n, 1, 1, classes).
template <Backend B, class Score, Real T = std::remove_const_t<Score>>
[[nodiscard]] In<B, T, 4> hinge_loss(Out<B, Score, 4> scores, In<B, std::int32_t, 1> labels,
                                     Pass<B>& pass) {
  return detail::add_class_loss<detail::HingeLoss, T>("hinge_loss", scores, labels, pass);
}

}  // namespace ccnn
