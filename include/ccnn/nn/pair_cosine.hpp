// Verification by the cosine of two embeddings, which a Siamese layer gives side by side.
#pragma once

#include "ccnn/nn/cosine.hpp"

namespace ccnn {
namespace detail {

/// (2n, length): the two embeddings of each pair in turn.
template <Backend B, Real T>
In<B, T, 2> embeddings_of_pairs(std::string_view operation, In<B, T, 4> pairs) {
  require<ShapeError>(pairs.shape() == Shape{pairs.extent(0), 1, 1, pairs.extent(3)} &&
                          pairs.extent(3) > 0 && pairs.extent(3) % 2 == 0,
                      operation, ": the input of shape ", pairs.shape(),
                      " is not two embeddings side by side, (n, 1, 1, 2 · length)");
  return pairs.reshaped(2 * pairs.extent(0), pairs.extent(3) / 2);
}

/// What fills each process's rows of the whole batch beside its embeddings: 1 for a pair of
/// different people and 2 for one of the same. Spare rows have 0.
template <Real T>
struct MarkPairs {
  std::int32_t const* labels;
  Samples samples;
  T* marks;

  CCNN_HD void operator()(Index n) const {
    marks[n] = labels[n] == 1 ? 2 : 1;
    if (labels[n] != 0 && labels[n] != 1) samples.report(n, Fault::bad_label);
  }
};

/// A team takes one image's row of cosines to the other side's images, and overwrites it with the
/// gradient of the softmax loss for finding its partner among them.
template <Real T>
struct FindPartners {
  T* cosines;  ///< (2, pairs, pairs)
  T const* marks;
  Index pairs;
  T scale;
  T weight;
  double* losses;  ///< (2, pairs)

  CCNN_HD void operator()(auto& team) const {
    Index const own = team.index() % pairs;
    T* const row = cosines + team.index() * pairs;
    T const share = team.read(marks + own) == 2 ? weight : 0;
    T const top = highest(team, pairs, [&](Index j) { return marks[j] > 0 ? row[j] : -1; });
    auto const odds = [&](Index j) { return marks[j] > 0 ? std::exp(scale * (row[j] - top)) : 0; };
    T const sum = larger(team.sum(pairs, odds), smallest_normal<T>);
    team.once([&] { losses[team.index()] = share * (std::log(sum) - scale * (row[own] - top)); });
    team.each(pairs,
              [&](Index j) { row[j] = share * scale * (odds(j) / sum - (j == own ? 1 : 0)); });
  }
};

}  // namespace detail

/// Pairs of embeddings (n, 1, 1, 2 · length) become logits (n, 1, 1, 2) for "different" and "same":
/// 0, and `scale` times the amount by which the pair's cosine passes a learnt threshold.
template <Backend B, Real T = float>
class PairCosine final : public Layer<B, T> {
  using Features = In<B, T, 4>;

 public:
  struct Options {
    double scale = 4;

    void fields(auto&& visit) { visit("scale", scale); }
  };

  explicit PairCosine(Options const& options = {}) : options_(options) {
    detail::require(options.scale > 0 && std::isfinite(options.scale),
                    "PairCosine: scale must be finite and positive, not ", options.scale);
  }

  [[nodiscard]] std::string_view kind() const override { return "PairCosine"; }
  [[nodiscard]] Blueprint blueprint() const override { return this->blueprint_of(options_); }

  [[nodiscard]] Shape<4> output_shape(Shape<4> input) const override {
    static_cast<void>(detail::embeddings_of_pairs<B, T>(kind(), Features(nullptr, input)));
    return {input[0], 1, 1, 2};
  }

 private:
  void set_up(B& backend, Random /*random*/) override { threshold_.reset(backend, {1}); }
  void list_parameters(ParameterList<B, T>& list) override {
    list.add("threshold", threshold_, Role::bias);
  }

  Features compute(Features pairs, Pass<B>& pass) const override {
    auto const rows = detail::embeddings_of_pairs<B, T>(kind(), pairs);
    In<B, T, 3> const unit = detail::scale_rows<B, T>(rows, nullptr, 1, pass)
                                 .reshaped(pairs.extent(0), 2, rows.extent(1));
    auto const logits = pass.template take<T>(pairs.extent(0), 2, 1);
    assign(pass.backend(), logits.slice(1, 0, 1), 0);
    assign(pass.backend(), logits.slice(1, 1, 1),
           options_.scale * (sum<2>(unit.slice(1, 0, 1) * unit.slice(1, 1, 1)) - threshold_.value));
    pass.save(unit);
    return logits.reshaped(output_shape(pairs.shape()));
  }

  Features differentiate(Backward<B, T> const& call, Pass<B>& pass) override {
    B& backend = pass.backend();
    auto const unit = pass.template restore<In<B, T, 3>>();
    auto const of_logit = call.gradient.reshaped(unit.extent(0), 2, 1).slice(1, 1, 1);
    auto const of_threshold = threshold_.gradient.view().reshaped(1, 1, 1);
    assign(backend, of_threshold, of_threshold - options_.scale * sum<0>(of_logit));
    if (!call.wants_input_gradient) return {};
    auto const of_unit = pass.template take<T>(unit.shape());
    for (Index half = 0; half < 2; ++half)
      assign(backend, of_unit.slice(1, half, 1), of_logit * unit.slice(1, 1 - half, 1));
    return detail::scale_rows<B, T>(detail::embeddings_of_pairs<B, T>(kind(), call.input),
                                    of_unit.data(), options_.scale, pass)
        .reshaped(call.input.shape());
  }

  Options options_;
  Weights<B, T, 1> threshold_;
};

/// Each image of a pair whose label is 1 must pick out its partner among the batch's images on the
/// other side, by a softmax over `scale` times the cosines (InfoNCE; van den Oord et al., 2018). It
/// adds the batch's mean of a pair's two losses to pass.loss(), and returns the gradient of the
/// dense embeddings (n, 1, 1, 2 · length). The batch is that of all processes, and time and memory
/// grow with its square.
template <Backend B, class Value, Real T = std::remove_const_t<Value>>
[[nodiscard]] In<B, T, 4> contrastive_loss(Out<B, Value, 4> pairs, In<B, std::int32_t, 1> labels,
                                           double scale, Pass<B>& pass) {
  B& backend = pass.backend();
  auto const rows = detail::embeddings_of_pairs<B, T>("contrastive_loss", pairs);
  Index const count = pairs.extent(0);
  Index const length = rows.extent(1);
  detail::require_shape("contrastive_loss", "labels", labels.shape(), {count}, "pairs",
                        pairs.shape());
  Index const portion = detail::divide_up(pass.global_batch(), pass.process_count());
  detail::require<ShapeError>(count == pass.sample_count() && count <= portion,
                              "contrastive_loss: there are ", count, " pairs, but the pass has ",
                              pass.sample_count(), " samples and a process may have ", portion);
  if (portion == 0) return pairs;

  // Each process fills its own rows, and the sum gives it the others'.
  Workspace scratch(backend);
  Index const all = portion * pass.process_count();
  Index const first = pass.collective() != nullptr ? portion * pass.collective()->index() : 0;
  auto const shared = scratch.template take<T>(all * (2 * length + 1));
  auto const unit = shared.slice(0, all, 2 * all * length).reshaped(all, 2, length);
  assign(backend, shared, 0);
  for_each(backend, count,
           detail::MarkPairs<T>{labels.flat().data(), pass.samples(), shared.data() + first});
  assign(backend, unit.slice(0, first, count),
         detail::scale_rows<B, T>(rows, nullptr, 1, scratch).reshaped(count, 2, length));
  if (pass.collective() != nullptr) pass.collective()->sum(backend, shared);

  auto const sides = unit.transposed(0, 1);
  auto const cosines = scratch.template take<T>(2, all, all);
  for (Index side = 0; side < 2; ++side)
    matmul(backend, sides[side], sides[1 - side].transposed(), cosines[side]);
  double* const losses = scratch.template take<double>(2 * all).data();
  backend.for_each_team(
      {2 * all, 128},
      detail::FindPartners<T>{cosines.data(), shared.data(), all, static_cast<T>(scale),
                              1 / static_cast<T>(pass.global_batch()), losses});
  auto const of_unit = scratch.template take<T>(count, 2, length);
  for (Index side = 0; side < 2; ++side) {
    backend.reduce(1, count, detail::AddToLoss{losses + side * all + first, pass.loss_sum()});
    auto const own = of_unit.transposed(0, 1)[side];
    matmul(backend, cosines[side].slice(0, first, count), sides[1 - side], own);
    matmul(backend, cosines[1 - side].transposed().slice(0, first, count), sides[1 - side], own,
           {.accumulate = true});
  }
  return detail::scale_rows<B, T>(rows, of_unit.data(), 1, pass).reshaped(pairs.shape());
}

}  // namespace ccnn
