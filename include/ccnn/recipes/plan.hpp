// The two recipes of the conditional models: the options, with every default filled in to suit the
// data.
#pragma once

#include "ccnn/data/loader.hpp"
#include "ccnn/models/conditional_cnn.hpp"
#include "ccnn/recipes/options.hpp"
#include "ccnn/train/detail/run.hpp"
#include "ccnn/train/stage.hpp"

namespace ccnn {

/// What a conditional model is told of its training.
struct ConditionalPlan {
  bool paper = false;
  bool pairs = false;
  std::uint64_t seed = 0;
  Index batch = 0;
  Index steps = 0;  ///< For each tree of a forest.
  /// The tuned recipe trains one branch for these first steps. The paper trains the whole tree from
  /// the start.
  Index steps_before_branching = 0;
  double rate = 0;
  double decay = 0;
  Index shift = 0;
  std::vector<double> betas{};    ///< One for each tree.
  ConditionalCnnOptions shape{};  ///< With no classes for pairs, and β left at 0.
  bool turn = false;
  bool balance = false;  ///< Whether all classes count the same.

  [[nodiscard]] int leaves() const { return shape.leaves(); }

  [[nodiscard]] LoaderOptions loader() const {
    return {.batch = batch,
            .shuffle = true,
            .flip = pairs && !paper,
            .shift = shift,
            .pairs = pairs,
            .seed = seed,
            .turn = turn,
            .balance = balance};
  }

  /// Its rate falls to 0 over `length` steps, from the step `first` on.
  [[nodiscard]] detail::OptimiserOptions optimiser(Index first, Index length) const {
    auto const falling = Schedule::linear(rate, 0, length).starting_at(first);
    // Adam's first steps move all of a unit's weights together, which can switch it off for good.
    Index const warm_up = std::min<Index>(length / 5, 800);
    if (!paper) return AdamOptions{.rate = falling.with_warm_up(warm_up), .decay = decay};
    return SgdOptions{falling, Schedule::linear(0.5, 0.9, 50).starting_at(first), decay};
  }

  template <Backend B>
  void initialise(B& backend, Layer<B>& model) const {
    if (paper) return detail::initialise_as_in_paper(backend, model, seed);
    model.initialise(backend, seed);
  }
};

namespace detail {

/// A leaf's differences learn only from its own images, so few images get few leaves, which stay
/// close together. So do pairs and galleries, whose faces must land in one embedding space by any
/// route.
inline bool suits_many_leaves(bool pairs, Dataset const& data) {
  return !pairs && data.gallery.size() == 0 && data.train.size() >= 1000;
}

/// In one step, a weight's decay takes `shrinking` of it. Over 1, that would overshoot zero.
inline WideTree wide_tree_for(ConditionalOptions const& options, Dataset const& data,
                              double shrinking) {
  bool const many = suits_many_leaves(options.pairs, data);
  int const splits =
      std::countr_zero(static_cast<unsigned>(options.leaves.value_or(many ? 16 : 4)));
  double const most = shrinking > 0 ? std::max(1 / shrinking, 1.0) : 1e300;
  require<OptionError>(options.difference_decay.value_or(0) <= most,
                       "`difference_decay`: with this `rate` and `decay` it can be at most ", most,
                       ", where one step takes the differences to zero");
  return {.splits = {splits / 2, splits - splits / 2},
          .difference_decay = options.difference_decay.value_or(many ? 1 : std::min(300.0, most))};
}

inline ConditionalPlan plan_for(ConditionalOptions const& options, ConditionalInfo const& model,
                                Dataset const& data) {
  TrainingOptions const& given = options.training;
  bool const paper = given.recipe == Recipe::paper;
  bool const pairs = options.pairs;
  ConditionalPlan plan{.paper = paper, .pairs = pairs, .seed = given.seed};
  Index const count = data.train.size();
  plan.batch = std::min(given.batch.value_or(paper ? 1000 : 128), count);
  plan.steps =
      step_count(given, divide_up(count, plan.batch), paper ? 20 : 10, paper ? 1500 : 2000);
  if (!paper) {
    plan.steps_before_branching =
        options.grow_after
            ? static_cast<Index>(*options.grow_after * static_cast<double>(plan.steps))
            : plan.steps / (suits_many_leaves(pairs, data) ? 10 : 4);
  }
  // The paper gives no rate, decay or length.
  double const paper_rate = 0.3e-3 * static_cast<double>(std::min<Index>(plan.batch, 1000));
  plan.rate = given.rate.value_or(paper ? paper_rate : pairs ? 1e-3 : 3e-3);
  plan.decay = given.decay.value_or(paper ? 5e-4 : 0.05);
  // Few images, or few faces in many pairs, are seen many times over and need jitter and dropout.
  bool const repeats = pairs || count < 20000;
  Shape<3> const sample = data.train.image_shape();
  plan.shift = options.shift.value_or(!paper && repeats ? sample[0] / (pairs ? 32 : 16) : 0);
  for (double const beta : pairs ? model.pair_betas : model.betas)
    plan.betas.push_back(options.beta.value_or(paper || model.always_has_betas ? beta : 0));

  double const tuned_dropout = repeats ? 0.2 : 0;
  double const dropout = given.dropout.value_or(paper && !pairs ? 0.5 : tuned_dropout);
  plan.shape = {.image = sample.with(2, sample[2] / (pairs ? 2 : 1)),
                .classes = pairs ? 0 : std::ssize(data.classes),
                .depth = options.depth.value_or(3),
                .conv_dropout = paper ? dropout : 0,
                .head_dropout = dropout,
                .hidden_dropout = paper ? dropout : 0,
                .split = {.beta = 0}};
  plan.shape.filters = options.filters.value_or(plan.shape.filters);
  plan.balance = given.balances_classes();
  plan.turn = options.turn;
  if (!paper && !options.depth && model.options.contains("leaves"))
    plan.shape.wide = wide_tree_for(options, data, plan.rate * plan.decay);
  return plan;
}

}  // namespace detail
}  // namespace ccnn
