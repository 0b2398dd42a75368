// Trains and tests a classifier under Grassmann pooling or one of its baselines. This is what
// grassmann_classify runs.
#pragma once

#include "ccnn/io/image_files.hpp"
#include "ccnn/train/reading.hpp"
#include "grassmann/io/load.hpp"
#include "grassmann/io/map_dataset.hpp"
#include "grassmann/recipes/extend_files.hpp"
#include "grassmann/recipes/from_scratch.hpp"
#include "grassmann/recipes/pretrained.hpp"

namespace grassmann {

/// `data` is class folders, a CSV manifest, IDX files or a published data set; see docs/data.md.
/// It trains from scratch or on a pretrained backbone, as `options.backbone` says. With
/// `options.maps.labels`, `data` is an npy file of feature maps, and it trains a head on those.
template <Backend B>
[[nodiscard]] ccnn::TrainedModel<B, ClassifyResult> train_classifier(
    B& backend, std::filesystem::path const& data, ClassifyOptions const& options = {},
    ClassifyContext<B> const& context = {}) {
  ClassifyChoices const choices{context.heads, context.backbones};
  check_options(options, choices);
  auto const announced = [&](auto read) {
    return ccnn::detail::announced(std::move(read), options.callbacks, context.processes);
  };
  if (!options.maps.labels.empty()) {
    MapSource const maps(data, options.maps.layout);
    auto const reading =
        ccnn::dataset_options(options.data, {}, options.training.seed, options.saving);
    return train_on_maps(
        backend, announced(survey_maps(maps, options.maps.labels, reading, options.manifest)), maps,
        options, context);
  }
  auto const format =
      detail::format_to_resume(image_format(options, data, choices), options.saving);
  auto const reading =
      ccnn::dataset_options(options.data, format, options.training.seed, options.saving);
  if (!is_pretrained(options, choices)) {
    return train_from_scratch(backend,
                              announced(ccnn::read_dataset(data, reading, options.manifest)),
                              format, options, context);
  }
  auto const catalogue = announced(ccnn::survey_dataset(data, reading, options.manifest));
  return train_on_pretrained(backend, catalogue,
                             ccnn::ImageFiles(catalogue.paths, format, catalogue.ids), format,
                             options, context);
}

}  // namespace grassmann
