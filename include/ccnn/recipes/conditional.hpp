// Trains and tests a conditional CNN, or one of the networks that it is compared with. This is what
// ccnn_identify runs.
#pragma once

#include "ccnn/ccnn.hpp"
#include "ccnn/data/rotate.hpp"
#include "ccnn/recipes/detail/conditional_training.hpp"
#include "ccnn/recipes/models/all.hpp"
#include "ccnn/train/detail/run.hpp"
#include "ccnn/train/review.hpp"
#include "ccnn/train/trained_model.hpp"

namespace ccnn {

/// What a conditional training takes that depends on the backend.
template <Backend B>
struct ConditionalContext {
  Collective<B>* processes = nullptr;  ///< From make_collective(), to train on several.
  Table<ConditionalKind<B>> models = detail::all_conditional_models<B>();
};

namespace detail {

CCNN_API OptionList options_of(ConditionalOptions& options, Table<ConditionalInfo> const& models);

/// Throws an OptionError if the options do not fit together.
CCNN_API void check_options(ConditionalOptions options, Table<ConditionalInfo> const& models);

/// A trial of ClassOffsets gives just its logits for the test split.
template <Backend B>
TrainedModel<B, ConditionalResult> fit_conditional(B& backend, Dataset const& data,
                                                   ImageFormat const& format,
                                                   ConditionalOptions options,
                                                   ConditionalContext<B> const& context,
                                                   Tensor<float, 2>* trial_logits) {
  require_format(data.train, format, options.pairs);
  require_read_as_given(data, format, options.data);
  options.data.size = format.size;
  check_options(options, context.models);
  auto const& kind = context.models[options.model];
  require(!kind.needs_views || !data.train.views.empty(), "`model` ", kind.name,
          " routes by view, and the data has none; add a view column, or rotate the images");
  record_data(options.saving, data);
  record_options(options.saving, options_of(options, context.models), format);
  options.callbacks = of_process(options.callbacks, context.processes);
  auto const plan = plan_for(options, kind, data);
  auto const trees =
      std::make_shared<Trees<B>>(Trees<B>{Forest<B>({.maximum = plan.pairs && plan.paper})});
  for (double const beta : plan.betas)
    trees->add(kind.build({backend, context.processes, data, options, plan, beta}), plan);
  plan.initialise(backend, trees->whole());

  ModelInfo const info{.classes = data.classes,
                       .format = format,
                       .pairs = plan.pairs,
                       .training_ids = data.training_ids};
  Trainer<B> trainer(backend, trees->whole(), info, options.saving, options.callbacks,
                     context.processes);
  ConditionalTraining<B> const training{backend, context.processes, data, plan, *trees};
  trees->use(data.train);
  ConditionalResult result;
  trainer.run(training.stages(), [&](TrainingResult const& trained, ModelInfo& saved) {
    trees->finish(backend);
    if (trial_logits != nullptr) {
      *trial_logits = training.infer_on(trees->whole(), data.test).logits;
      return;
    }
    auto const trial = [&](Dataset const& part) {
      Tensor<float, 2> logits;
      fit_conditional(backend, part, format, for_a_trial(options), context, &logits);
      return logits;
    };
    if (plan.balance && !plan.pairs && data.gallery.size() == 0)
      training.add({data, trial, options.callbacks});
    result = {trained};
    result.parameters = trees->whole().parameters().element_count();
    result.gallery_images = data.gallery.size();
    training.test(result, saved);
  });
  trees->use({});  // No other image is to be routed by a test image's view.
  return {backend, {trees, &trees->whole()}, trainer.info(), std::move(result)};
}

}  // namespace detail

/// On images in memory, which are in `format`. If the data has a gallery, each test image gets the
/// label of the gallery's image whose embedding is nearest.
template <Backend B>
[[nodiscard]] TrainedModel<B, ConditionalResult> train_conditional(
    B& backend, Dataset const& data, ImageFormat const& format, ConditionalOptions options = {},
    ConditionalContext<B> const& context = {}) {
  return detail::fit_conditional(backend, data, format, std::move(options), context, nullptr);
}

/// On class folders, a CSV manifest, IDX files or a published data set; see docs/data.md.
template <Backend B>
[[nodiscard]] TrainedModel<B, ConditionalResult> train_conditional(
    B& backend, std::filesystem::path const& data, ConditionalOptions options = {},
    ConditionalContext<B> const& context = {}) {
  detail::check_options(options, context.models);
  detail::require<OptionError>(!options.pairs, "`pairs`: give their path to cross_validate()");
  options.callbacks = detail::of_process(options.callbacks, context.processes);
  auto format = image_format(options);
  auto images = detail::read_training_data(data, detail::RunOptions::of(options), format);
  if (options.turn) rotate_at_random(images, options.training.seed);
  auto model = train_conditional(backend, images, format, options, context);
  auto& result = model.result();
  result.review = review_of(result, images, result.routing.leaf_of);
  return model;
}

}  // namespace ccnn

#ifdef CCNN_COMPILED_CPU
#define CCNN_RECIPES(declare)                                                \
  declare Table<ConditionalKind<Cpu>> detail::all_conditional_models<Cpu>(); \
  declare TrainedModel<Cpu, ConditionalResult> train_conditional(            \
      Cpu&, Dataset const&, ImageFormat const&, ConditionalOptions,          \
      ConditionalContext<Cpu> const&)

namespace ccnn {
CCNN_RECIPES(extern template);
}
#endif
#ifndef CCNN_COMPILED
#include "ccnn/recipes/detail/options-inl.hpp"
#endif
