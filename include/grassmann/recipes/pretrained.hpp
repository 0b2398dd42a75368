// Trains a head on a frozen pretrained backbone, whose features are cached, and then if asked
// fine-tunes the whole network.
#pragma once

#include "grassmann/recipes/detail/export.hpp"
#include "grassmann/recipes/detail/pretrained_stages.hpp"

namespace grassmann {

/// `images` has the image of each of the catalogue's paths, in `format`, as ccnn::ImageFiles does.
/// `options.backbone` is a file of weights. A test image is scored by the mean over it and its
/// mirror image.
template <Backend B>
[[nodiscard]] ccnn::TrainedModel<B, ClassifyResult> train_on_pretrained(
    B& backend, ccnn::Catalogue const& data, ccnn::SampleSource const& images,
    ccnn::ImageFormat const& format, ClassifyOptions const& options,
    ClassifyContext<B> const& context = {}) {
  ClassifyChoices const choices{context.heads, context.backbones};
  check_options(options, choices);
  detail::require<ccnn::OptionError>(is_pretrained(options, choices), "`backbone`: \"",
                                     options.backbone, "\" has no weights; give a file of them");
  detail::require_classes(data);
  detail::require<ShapeError>(images.shape() == format.shape(), "the images have shape ",
                              images.shape(), ", but their format says ", format.shape());
  detail::require_read_as_given(data, format, options.data);
  auto const& head = context.heads[options.head.name];
  auto const backbone = detail::pretrained_backbone(options, choices);
  auto const& layer =
      detail::takes_hidden_layers(options, head, backbone) ? backbone.hidden_layer : options.layer;
  ccnn::ModelInfo const info{.classes = data.classes, .format = format, .mirror = true};
  detail::ClassifierNetwork<B> const model(
      backend, ccnn::load_backbone(backend, options.backbone, layer, context.backbones), head, info,
      options, /*from_scratch=*/false);
  auto const& pooling = static_cast<ccnn::Sequential<B> const&>((*model.net)["pooling"]);
  if (!options.export_to.empty()) detail::prepare_export(pooling, options.export_to);

  ccnn::Trainer<B> trainer(backend, *model.net, info, detail::saving_of(options, format, data),
                           options.callbacks, context.processes);
  ccnn::CachedLayers<B> cache(backend, *model.net, images, options.cache, options.callbacks,
                              context.processes);
  detail::PretrainedStages<B> recipe(backend, context.processes, model, head, cache, data.train,
                                     options);
  std::vector<ccnn::Stage<B>> stages{recipe.head_alone()};
  if (options.finetune) {
    stages.back().on_exit = [&] {
      trainer.note("frozen accuracy") = cache.test(data.test).overall.accuracy();
    };
    stages.push_back(recipe.fine_tuning());
    if (model.head.final_loss) stages.push_back(recipe.classifier_alone());
  }

  auto result = model.result(trainer.run(stages));
  result.data_notes = data.notes;
  if (options.finetune) result.frozen_accuracy = trainer.note("frozen accuracy");
  result.test = cache.test(data.test);
  if (data.validation.size() > 0)
    result.validation_accuracy = cache.test(data.validation).overall.accuracy();
  if (!options.export_to.empty()) {
    cache.cache_first(detail::through_backbone);
    detail::export_subspaces(backend, cache, pooling, model.map, data.test, options.export_to);
  }
  return {backend, model.net, info, std::move(result)};
}

}  // namespace grassmann
