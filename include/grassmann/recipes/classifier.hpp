// Trains and tests a classifier under Grassmann pooling or one of its baselines. This is what
// grassmann_classify runs.
#pragma once

#include "ccnn/io/dataset.hpp"
#include "ccnn/io/image_files.hpp"
#include "grassmann/io/load.hpp"
#include "grassmann/recipes/from_scratch.hpp"
#include "grassmann/recipes/pretrained.hpp"

namespace grassmann {

/// `data` is class folders, a CSV manifest, IDX files or a published data set; see docs/formats.md.
/// It trains from scratch or on a pretrained backbone, as `options.backbone` says.
template <Backend B>
[[nodiscard]] ccnn::TrainedModel<B, ClassifyResult> train_classifier(
    B& backend, std::filesystem::path const& data, ClassifyOptions const& options = {},
    ClassifyContext<B> const& context = {}) {
  ClassifyChoices const choices{context.heads, context.backbones};
  check_options(options, choices);
  auto const format = image_format(options, data, choices);
  double const validation = options.data.validation;
  if (!is_pretrained(options, choices)) {
    return train_from_scratch(backend,
                              ccnn::read_dataset(data, {format, validation, options.training.seed}),
                              format, options, context);
  }
  auto const catalogue = ccnn::read_catalogue(data, validation, options.training.seed);
  return train_on_pretrained(backend, catalogue, ccnn::ImageFiles(catalogue.paths, format), format,
                             options, context);
}

}  // namespace grassmann
