// Trains a small backbone and a head together, on images that are held in memory.
#pragma once

#include "grassmann/recipes/detail/classifier_network.hpp"

namespace grassmann {
namespace detail {

/// A trial of ClassOffsets is neither offset nor tested.
template <Backend B>
ccnn::TrainedModel<B, ClassifyResult> fit_from_scratch(B& backend, ccnn::Dataset const& data,
                                                       ccnn::ImageFormat const& format,
                                                       ClassifyOptions const& options,
                                                       ClassifyContext<B> const& context,
                                                       bool is_trial) {
  ccnn::TrainingOptions const& given = options.training;
  ccnn::ModelInfo const info{
      .classes = data.classes, .format = format, .training_ids = data.training_ids};
  ClassifierNetwork<B> const model(
      backend, context.backbones[options.backbone].build({format.channels}),
      context.heads[options.head.name], info, options, /*from_scratch=*/true);
  auto& net = *model.net;

  // A small data set is seen many times over, and needs its images jittered.
  ccnn::LoaderOptions const shuffled{.batch = given.batch.value_or(64),
                                     .shuffle = true,
                                     .shift = data.train.size() < 20000 ? format.size / 16 : 0,
                                     .seed = given.seed,
                                     .balance = given.balances_classes()};
  auto const batches = [&] {
    return std::make_unique<ccnn::Loader<B>>(backend, data.train, shuffled, context.processes);
  };
  Index const steps = step_count(given, divide_up(data.train.size(), shuffled.batch), 3, 1000);
  double const rate = first_rate(given, 4e-3);
  std::vector<ccnn::Stage<B>> stages{{.steps = steps,
                                      .batches = batches,
                                      .optimiser = optimiser_for(given, rate, 0, steps),
                                      .loss = model.head.loss}};
  if (model.head.final_loss) {
    stages.push_back({.steps = steps / 3,
                      .batches = batches,
                      .optimiser = optimiser_for(given, rate, steps, steps / 3),
                      .loss = model.head.final_loss,
                      .trained = &net["classify"]});
  }

  ccnn::Trainer<B> trainer(backend, net, info, options.saving, options.callbacks,
                           context.processes);
  auto const in_order = [&](ccnn::ImageSet const& set) {
    return ccnn::Loader<B>(backend, set, {.batch = samples_that_fit(set.image_shape(), 250)},
                           context.processes);
  };
  auto const guess = [&](ccnn::ImageSet const& set) {
    auto loader = in_order(set);
    return guesses_of(backend, net, loader);
  };
  auto const trial = [&](ccnn::Dataset const& part) {
    auto const tried = fit_from_scratch(backend, part, format, for_a_trial(options), context, true);
    auto loader = in_order(part.test);
    return ccnn::outputs_of(backend, tried.network(), loader);
  };
  auto const result = trainer.run(stages, [&](auto& trained, ccnn::ModelInfo& saved) {
    if (is_trial) return;
    if (given.balances_classes()) {
      ClassOffsets<ccnn::Dataset> needed(data, trial, options.callbacks);
      model.add_offsets(backend, needed.of(guess));
    }
    note_tests(trained, saved, data, guess);
  });
  return {backend, model.net, trainer.info(), model.result(result)};
}

}  // namespace detail

/// The images are in `format`, and `options.backbone` names a backbone that has no weights file.
template <Backend B>
[[nodiscard]] ccnn::TrainedModel<B, ClassifyResult> train_classifier(
    B& backend, ccnn::Dataset const& data, ccnn::ImageFormat const& format,
    ClassifyOptions const& options = {}, ClassifyContext<B> const& context = {}) {
  detail::ClassifyChoices const choices{context.heads, context.backbones};
  detail::check_options(options, choices);
  detail::require<ccnn::OptionError>(!detail::is_pretrained(options, choices), "`backbone`: \"",
                                     options.backbone, "\" is not one that trains from scratch");
  detail::require_format(data.train, format);
  return detail::fit_from_scratch(backend, data, format,
                                  detail::recorded(options, format, data, context), context,
                                  /*is_trial=*/false);
}

}  // namespace grassmann
