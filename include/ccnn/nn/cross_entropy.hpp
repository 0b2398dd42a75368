// The softmax loss.
#pragma once

#include "ccnn/backend/detail/scaling.hpp"
#include "ccnn/nn/pass.hpp"

namespace ccnn {
namespace detail {

/// A team takes one sample.
template <class Space, class T>
struct SoftmaxLoss {
  View<T const, 2, Space> logits;
  View<std::int32_t const, 1, Space> labels;
  View<T, 2, Space> gradient;
  double* losses;
  Samples samples;
  T weight;  ///< 1 / the global batch.

  CCNN_HD void operator()(auto& team) const {
    Index const n = team.index();
    Index const classes = logits.extent(1);
    Index const label = labels(n);
    bool const known = 0 <= label && label < classes;
    T const top = highest(team, classes, [&](Index j) { return logits(n, j); });
    T const sum =
        team.sum(classes, [&](Index j) { return gradient(n, j) = std::exp(logits(n, j) - top); });
    team.each(classes, [&](Index j) {
      gradient(n, j) = weight * (gradient(n, j) / sum - (j == label ? 1 : 0));
      if (j != 0) return;
      T const loss = known ? std::log(sum) - (logits(n, label) - top) : 0;
      losses[n] = double{weight} * loss;
      if (!known) samples.report(n, Fault::bad_label);
      if (!is_finite(loss)) samples.report(n, Fault::non_finite_loss);
    });
  }
};

struct AddToLoss {
  double const* terms;
  double* loss;
  [[nodiscard]] CCNN_HD double term(Index /*output*/, Index i) const { return terms[i]; }
  CCNN_HD void store(Index /*output*/, double sum) const { *loss += sum; }
};

/// Runs a kernel laid out as SoftmaxLoss is, and returns the gradient.
template <template <class, class> class Loss, Real T, Backend B>
In<B, T, 4> add_class_loss(std::string_view operation, In<B, T, 4> logits,
                           In<B, std::int32_t, 1> labels, Pass<B>& pass) {
  Index const count = pass.sample_count();
  require<ShapeError>(
      logits.shape() == Shape{count, 1, 1, logits.extent(3)} && logits.extent(3) > 0, operation,
      ": logits has shape ", logits.shape(), ", but a pass of ", count, " samples needs (", count,
      ", 1, 1, classes)");
  require_shape(operation, "labels", labels.shape(), {count}, "logits", logits.shape());
  auto const gradient = pass.template take<T>(logits.shape());
  if (count == 0) return gradient;
  double* const losses = pass.template take<double>(count).data();
  pass.backend().for_each_team(
      {count, static_cast<int>(std::min<Index>(logits.extent(3), 256))},
      Loss<typename B::Space, T>{logits.rows(), labels, gradient.rows(), losses, pass.samples(),
                                 1 / static_cast<T>(pass.global_batch())});
  pass.backend().reduce(1, count, AddToLoss{losses, pass.loss_sum()});
  return gradient;
}

}  // namespace detail

/// Adds the batch's mean of −log softmax(logits)[label] to pass.loss(), and returns its gradient.
/// The logits are (n, 1, 1, classes) and the labels (n). This is the first term of Eq. (8) of the
/// tree paper, as a mean where the paper writes a sum.
template <Backend B, class Logit, Real T = std::remove_const_t<Logit>>
[[nodiscard]] In<B, T, 4> cross_entropy(Out<B, Logit, 4> logits, In<B, std::int32_t, 1> labels,
                                        Pass<B>& pass) {
  return detail::add_class_loss<detail::SoftmaxLoss, T>("cross_entropy", logits, labels, pass);
}

}  // namespace ccnn
