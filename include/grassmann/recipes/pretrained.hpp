// Trains a head on a frozen pretrained backbone, whose features are cached, and then if asked
// fine-tunes the backbone's last layers. Or it trains a head on feature maps that it is given.
#pragma once

#include "grassmann/recipes/detail/export.hpp"
#include "grassmann/recipes/detail/pretrained_stages.hpp"

namespace grassmann {
namespace detail {

/// A trial of ClassOffsets. It trains the head alone, since the gain that it finds is relative.
template <Backend B>
ccnn::Tensor<float, 2> try_head(B& backend, ccnn::Catalogue const& part,
                                ccnn::SampleSource const& source, ccnn::Sequential<B> features,
                                ccnn::BackboneInfo const& backbone, ccnn::ModelInfo const& info,
                                ClassifyOptions options, ClassifyContext<B> const& context) {
  options.finetune = false;
  auto const& head = context.heads[options.head.name];
  ClassifierNetwork<B> const model(backend, std::move(features), head, info, options,
                                   /*from_scratch=*/false, backbone.has_class_token);
  ccnn::Trainer<B> trainer(backend, *model.net, info, {}, options.callbacks, context.processes);
  PretrainedStages<B> recipe(backend, context.processes, model, head, source, part, options,
                             nullptr);
  trainer.run(recipe.all(trainer, backbone));
  return recipe.cached_maps().outputs(part.test);
}

/// features() gives a network that turns the source's samples into maps, as `backbone` describes.
template <Backend B>
ccnn::TrainedModel<B, ClassifyResult> train_on_features(
    B& backend, ccnn::Catalogue const& data, ccnn::SampleSource const& source,
    std::type_identity_t<std::function<ccnn::Sequential<B>()>> const& features,
    ccnn::BackboneInfo const& backbone, ccnn::ModelInfo const& info, ClassifyOptions const& options,
    ClassifyContext<B> const& context) {
  auto const& head = context.heads[options.head.name];
  ClassifierNetwork<B> const model(backend, features(), head, info, options,
                                   /*from_scratch=*/false, backbone.has_class_token);
  auto const& pooling = static_cast<ccnn::Sequential<B> const&>((*model.net)["pooling"]);
  if (!options.export_to.empty()) prepare_export(pooling, options.export_to);

  ccnn::Trainer<B> trainer(backend, *model.net, info, options.saving, options.callbacks,
                           context.processes);
  trainer.store_once("features");
  auto const trial = [&](ccnn::Catalogue const& part) {
    return try_head(backend, part, source, features(), backbone, info, for_a_trial(options),
                    context);
  };
  ClassOffsets<ccnn::Catalogue> needed(data, trial, options.callbacks);
  PretrainedStages<B> recipe(backend, context.processes, model, head, source, data, options,
                             options.training.balances_classes() ? &needed : nullptr);
  auto result = model.result(trainer.run(
      recipe.all(trainer, backbone), [&](ccnn::TrainingResult& trained, ccnn::ModelInfo& saved) {
        if (auto const length = model.head.new_class_length) {
          saved.feature_mean = recipe.feature_mean();
          saved.new_class_length = *length;
        }
        auto const offsets = recipe.offsets();
        note_tests(trained, saved, data,
                   [&](ccnn::Selection const& set) { return recipe.guesses(set, offsets); });
        model.add_offsets(backend, offsets);
      }));
  if (options.finetune && data.test.size() > 0)
    result.frozen_accuracy = trainer.note("frozen accuracy");
  if (!options.export_to.empty()) {
    export_subspaces(backend, recipe.cached_maps(), pooling, model.map, data.test,
                     options.export_to);
  }
  return {backend, model.net, trainer.info(), std::move(result)};
}

/// Trains a head on maps (1, positions, channels), such as a MapSource gives.
template <Backend B>
ccnn::TrainedModel<B, ClassifyResult> train_on_maps(B& backend, ccnn::Catalogue const& data,
                                                    ccnn::SampleSource const& maps,
                                                    ClassifyOptions options,
                                                    ClassifyContext<B> const& context) {
  options.saving.settings["the maps"] = text(std::hex, maps.fingerprint());
  return train_on_features(
      backend, data, maps, [] { return ccnn::Sequential<B>(); },
      {.name = "maps", .has_class_token = options.maps.has_class_token},
      {.classes = data.classes,
       .maps = Shape{maps.shape()[1], maps.shape()[2]},
       .training_ids = data.training_ids,
       .channels_last = options.maps.layout == MapLayout::channels_last},
      recorded(options, {}, data, context), context);
}

}  // namespace detail

/// `images` has the image of each of the catalogue's paths, in `format`, as ccnn::ImageFiles does.
/// `options.backbone` is a file of weights. A test image is scored by the mean over it and its
/// mirror image, if the backbone's description says so.
template <Backend B>
[[nodiscard]] ccnn::TrainedModel<B, ClassifyResult> train_on_pretrained(
    B& backend, ccnn::Catalogue const& data, ccnn::SampleSource const& images,
    ccnn::ImageFormat const& format, ClassifyOptions const& options,
    ClassifyContext<B> const& context = {}) {
  detail::ClassifyChoices const choices{context.heads, context.backbones};
  detail::check_options(options, choices);
  detail::require<ccnn::OptionError>(detail::is_pretrained(options, choices), "`backbone`: \"",
                                     options.backbone, "\" has no weights; give a file of them");
  detail::require<ShapeError>(images.shape() == format.shape(), "the images have shape ",
                              images.shape(), ", but their format says ", format.shape());
  auto const& head = context.heads[options.head.name];
  auto const backbone = detail::pretrained_backbone(options, choices);
  auto const& layer =
      detail::takes_hidden_layers(options, head, backbone) ? backbone.hidden_layer : options.layer;
  return detail::train_on_features(
      backend, data, detail::MirroredIf(backbone.takes_mirror_images, images),
      [&] { return ccnn::load_backbone(backend, options.backbone, layer, context.backbones); },
      backbone,
      {.classes = data.classes,
       .format = format,
       .mirror = backbone.takes_mirror_images,
       .training_ids = data.training_ids},
      detail::recorded(options, format, data, context), context);
}

}  // namespace grassmann
