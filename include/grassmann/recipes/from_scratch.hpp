// Trains a small backbone and a head together, on images that are held in memory.
#pragma once

#include "grassmann/recipes/detail/classifier_network.hpp"

namespace grassmann {

/// The images are in `format`, and `options.backbone` names a backbone that has no weights file.
template <Backend B>
[[nodiscard]] ccnn::TrainedModel<B, ClassifyResult> train_from_scratch(
    B& backend, ccnn::Dataset const& data, ccnn::ImageFormat const& format,
    ClassifyOptions const& options = {}, ClassifyContext<B> const& context = {}) {
  ClassifyChoices const choices{context.heads, context.backbones};
  check_options(options, choices);
  detail::require<ccnn::OptionError>(!is_pretrained(options, choices), "`backbone`: \"",
                                     options.backbone, "\" is not one that trains from scratch");
  detail::require_classes(data);
  detail::require_format(data.train, format);
  detail::require_read_as_given(data, format, options.data);
  ccnn::TrainingOptions const& given = options.training;
  ccnn::ModelInfo const info{data.classes, format};
  detail::ClassifierNetwork<B> const model(
      backend, context.backbones[options.backbone].build({format.channels}),
      context.heads[options.head.name], info, options, /*from_scratch=*/true);
  auto& net = *model.net;

  // A small data set is seen many times over, and needs its images jittered.
  ccnn::LoaderOptions const shuffled{.batch = given.batch.value_or(64),
                                     .shuffle = true,
                                     .shift = data.train.size() < 20000 ? format.size / 16 : 0,
                                     .seed = given.seed};
  auto const batches = [&] {
    return std::make_unique<ccnn::Loader<B>>(backend, data.train, shuffled, context.processes);
  };
  Index const steps =
      detail::step_count(given, detail::divide_up(data.train.size(), shuffled.batch), 3, 1000);
  double const rate = detail::first_rate(given, 4e-3);
  std::vector<ccnn::Stage<B>> stages{{.steps = steps,
                                      .batches = batches,
                                      .optimiser = detail::optimiser_for(given, rate, 0, steps),
                                      .loss = model.head.loss}};
  if (model.head.final_loss) {
    stages.push_back({.steps = steps / 3,
                      .batches = batches,
                      .optimiser = detail::optimiser_for(given, rate, steps, steps / 3),
                      .loss = model.head.final_loss,
                      .trained = &net["classify"]});
  }

  ccnn::Trainer<B> trainer(backend, net, info, detail::saving_of(options, format, data),
                           options.callbacks, context.processes);
  auto const guess = [&](ccnn::ImageSet const& set) {
    ccnn::Loader<B> loader(backend, set,
                           {.batch = detail::samples_that_fit(set.image_shape(), 250)},
                           context.processes);
    return ccnn::guesses_from(ccnn::outputs_of(backend, net, loader));
  };
  auto const result = trainer.run(stages, [&](auto& trained, ccnn::ModelInfo& saved) {
    detail::note_tests(trained, saved, data, guess);
  });
  return {backend, model.net, trainer.info(), model.result(result)};
}

}  // namespace grassmann
