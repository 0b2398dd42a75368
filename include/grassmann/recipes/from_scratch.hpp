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
  auto result = model.result(trainer.run(stages));
  result.data_notes = data.notes;
  auto const scores = [&](ccnn::ImageSet const& set) {
    return ccnn::score(ccnn::predict_labels(backend, net, set, context.processes), set);
  };
  if (data.test.size() > 0) result.test = scores(data.test);
  if (data.validation.size() > 0)
    result.validation_accuracy = scores(data.validation).overall.accuracy();
  return {backend, model.net, info, std::move(result)};
}

}  // namespace grassmann
