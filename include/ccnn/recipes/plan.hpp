// The two recipes of the conditional models: the options, with every default filled in to suit the
// data.
#pragma once

#include "ccnn/data/loader.hpp"
#include "ccnn/models/conditional_cnn.hpp"
#include "ccnn/recipes/detail/mirroring.hpp"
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
  Mirror mirror = Mirror::none;
  double jitter = 0;

  [[nodiscard]] int leaves() const { return shape.leaves(); }
  [[nodiscard]] bool is_normalised() const { return shape.norm == Norm::batch; }

  [[nodiscard]] LoaderOptions loader() const {
    return {.batch = batch,
            .shuffle = true,
            .flip = mirror == Mirror::flip,
            .shift = shift,
            .pairs = pairs,
            .seed = seed,
            .turn = turn,
            .balance = balance,
            .even = is_normalised(),
            .jitter = jitter,
            .relight = shape.standardises};
  }

  /// Its rate falls to 0 over `length` steps, from the step `first` on.
  [[nodiscard]] detail::OptimiserOptions optimiser(Index first, Index length) const {
    auto const falling = Schedule::linear(rate, 0, length).starting_at(first);
    // Adam's first steps move all of a unit's weights together, which without batch norm can switch
    // it off for good.
    Index const warm_up = std::min<Index>(length / 5, is_normalised() ? 200 : 800);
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

/// With fewer images in a step, their statistics are too rough to normalise by.
inline constexpr Index least_batch_to_normalise = 16;

/// A leaf's differences learn only from its own images, so few images get few leaves. Without batch
/// norm, pairs and galleries do too, and their leaves must also be held close together: two faces
/// have to land in one embedding space by any route.
inline bool suits_many_leaves(ConditionalPlan const& plan, Dataset const& data) {
  bool const compares = plan.pairs || data.gallery.size() > 0;
  return data.train.size() >= 1000 && (plan.is_normalised() || !compares);
}

inline WideTree wide_tree_for(ConditionalOptions const& options, ConditionalPlan const& plan,
                              Dataset const& data) {
  bool const many = suits_many_leaves(plan, data);
  double const rate = plan.is_normalised() ? usual_difference_rate : 1;
  // In one step, a weight's decay takes this much of it. Over 1, that would overshoot zero.
  double const shrinking = rate * plan.rate * plan.decay;
  double const most = shrinking > 0 ? std::max(1 / shrinking, 1.0) : 1e300;
  require<OptionError>(options.difference_decay.value_or(0) <= most,
                       "`difference_decay`: with this `rate` and `decay` it can be at most ", most,
                       ", where one step takes the differences to zero");
  double const usual_decay = many || plan.is_normalised() ? 1 : std::min(300.0, most);
  return {.splits = splits_for(static_cast<unsigned>(options.leaves.value_or(many ? 16 : 4))),
          .difference_decay = options.difference_decay.value_or(usual_decay),
          .difference_rate = rate};
}

/// The paper gives no rate, decay or length.
inline void plan_as_in_paper(ConditionalPlan& plan, ConditionalOptions const& options,
                             Dataset const& data) {
  TrainingOptions const& given = options.training;
  plan.batch = std::min(given.batch.value_or(1000), data.train.size());
  plan.steps = step_count(given, divide_up(data.train.size(), plan.batch), 20, 1500);
  plan.rate = given.rate.value_or(0.3e-3 * static_cast<double>(std::min<Index>(plan.batch, 1000)));
  plan.decay = given.decay.value_or(5e-4);
  plan.shift = options.shift.value_or(0);
  double const dropout = given.dropout.value_or(plan.pairs ? 0.2 : 0.5);
  plan.shape.conv_dropout = plan.shape.head_dropout = plan.shape.hidden_dropout = dropout;
}

/// Batch norm bears a higher rate and decay, and so needs fewer steps. Turned images do not, since
/// an epoch shows each in only one of its four turns.
inline void plan_tuned_steps(ConditionalPlan& plan, ConditionalOptions const& options,
                             Dataset const& data) {
  TrainingOptions const& given = options.training;
  plan.batch = std::min(given.batch.value_or(128), data.train.size());
  plan.shape.norm =
      options.norm.value_or(plan.batch >= least_batch_to_normalise ? Norm::batch : Norm::none);
  require<OptionError>(!plan.is_normalised() || plan.batch >= 4,
                       "`norm`: batch norm needs at least 4 images in a step, not ", plan.batch);
  bool const normalised = plan.is_normalised();
  int const epochs = normalised && !plan.turn ? 6 : 10;
  plan.steps = step_count(given, divide_up(data.train.size(), plan.batch), epochs, 2000);
  auto const steps = static_cast<double>(plan.steps);
  plan.steps_before_branching =
      options.grow_after ? static_cast<Index>(*options.grow_after * steps)
                         : plan.steps / (!normalised && suits_many_leaves(plan, data) ? 10 : 4);
  plan.rate = given.rate.value_or(normalised ? 0.01 : plan.pairs ? 1e-3 : 3e-3);
  // A longer training has more steps to decay in.
  plan.decay = given.decay.value_or(normalised ? std::min(0.3, 600 / steps) : 0.05);
}

inline void plan_tuned(ConditionalPlan& plan, ConditionalOptions const& options,
                       ConditionalInfo const& model, Dataset const& data) {
  plan_tuned_steps(plan, options, data);
  bool const normalised = plan.is_normalised();
  bool const has_gallery = data.gallery.size() > 0;
  bool const few = !plan.pairs && data.train.size() < 20000;
  // Few images, or few people in many images, are seen many times over and would be learnt by
  // heart.
  Index const side = plan.shape.image[0];
  plan.shift = options.shift.value_or(few                                         ? side / 16
                                      : plan.pairs || (has_gallery && normalised) ? side / 32
                                                                                  : 0);
  plan.jitter = options.jitter.value_or(few && normalised ? 1 : 0);
  plan.shape.head_dropout =
      options.training.dropout.value_or((few || plan.pairs) && !normalised ? 0.2 : 0);
  // People are the same in any light, but classes may differ by nothing else.
  Exposure const usual_exposure = plan.pairs || has_gallery ? Exposure::ignore : Exposure::keep;
  plan.shape.standardises = options.exposure.value_or(usual_exposure) == Exposure::ignore;
  plan.shape.cosine = options.loss != EmbeddingLoss::softmax;

  bool const is_wide = !options.depth && model.options.contains("leaves");
  if (plan.pairs) plan.mirror = Mirror::flip;
  if (has_gallery && mirroring_keeps_labels(data.train))
    plan.mirror = is_wide ? Mirror::split : Mirror::flip;
  plan.mirror = options.mirror.value_or(plan.mirror);
  plan.shape.split.noise = options.route_noise.value_or(normalised ? usual_route_noise : 0);
  if (!is_wide) return;
  plan.shape.wide = wide_tree_for(options, plan, data);
  plan.shape.filters = wide_filters;
}

inline ConditionalPlan plan_for(ConditionalOptions const& options, ConditionalInfo const& model,
                                Dataset const& data) {
  bool const paper = options.training.recipe == Recipe::paper;
  bool const pairs = options.pairs;
  Shape<3> const sample = data.train.image_shape();
  ConditionalPlan plan{.paper = paper,
                       .pairs = pairs,
                       .seed = options.training.seed,
                       .shape = {.image = sample.with(2, sample[2] / (pairs ? 2 : 1)),
                                 .classes = pairs ? 0 : std::ssize(data.classes),
                                 .depth = options.depth.value_or(3)},
                       .turn = options.turn,
                       .balance = options.training.balances_classes()};
  if (paper) {
    plan_as_in_paper(plan, options, data);
  } else {
    plan_tuned(plan, options, model, data);
  }
  plan.shape.filters = options.filters.value_or(plan.shape.filters);
  for (double const beta : pairs ? model.pair_betas : model.betas)
    plan.betas.push_back(options.beta.value_or(paper || model.always_has_betas ? beta : 0));
  return plan;
}

}  // namespace detail
}  // namespace ccnn
