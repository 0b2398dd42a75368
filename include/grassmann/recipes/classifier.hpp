// Trains and tests a classifier under Grassmann pooling or one of its baselines. This is what
// grassmann_classify runs.
#pragma once

#include "ccnn/io/image_files.hpp"
#include "grassmann/io/load.hpp"
#include "grassmann/io/map_source.hpp"
#include "grassmann/recipes/extend.hpp"
#include "grassmann/recipes/from_scratch.hpp"
#include "grassmann/recipes/pretrained.hpp"

namespace grassmann {

namespace detail {

/// To train from scratch the images are in memory. Otherwise they, or the maps, are streamed.
struct ClassifierData {
  ccnn::ImageFormat format{};
  ccnn::Dataset images{};
  ccnn::Catalogue catalogue{};
  std::shared_ptr<ccnn::SampleSource const> source{};
};

CCNN_API ClassifierData read_classifier_data(std::filesystem::path const& path,
                                             ClassifyOptions& options,
                                             ClassifyChoices const& choices);

}  // namespace detail

/// `data` is class folders, a CSV manifest, IDX files or a published data set; see docs/data.md.
/// It trains from scratch or on a pretrained backbone, as `options.backbone` says. With
/// `options.maps.labels`, `data` is an npy file of feature maps, and it trains a head on those.
template <Backend B>
[[nodiscard]] ccnn::TrainedModel<B, ClassifyResult> train_classifier(
    B& backend, std::filesystem::path const& data, ClassifyOptions options = {},
    ClassifyContext<B> const& context = {}) {
  options.callbacks = detail::of_process(options.callbacks, context.processes);
  detail::ClassifyChoices const choices{context.heads, context.backbones};
  auto const [format, images, catalogue, source] =
      detail::read_classifier_data(data, options, choices);
  bool const of_maps = !options.maps.labels.empty();
  auto model = !source ? train_classifier(backend, images, format, options, context)
               : of_maps
                   ? detail::train_on_maps(backend, catalogue, *source, options, context)
                   : train_on_pretrained(backend, catalogue, *source, format, options, context);
  auto& result = model.result();
  result.review = source ? detail::review_with(result, catalogue, of_maps ? nullptr : source)
                         : ccnn::review_of(result, images);
  return model;
}

}  // namespace grassmann

#ifdef CCNN_COMPILED_CPU
#define GRASSMANN_RECIPES(declare)                                                             \
  declare ccnn::Table<HeadKind<ccnn::Cpu>> detail::all_heads<ccnn::Cpu>();                     \
  declare ccnn::TrainedModel<ccnn::Cpu, ClassifyResult> train_classifier(                      \
      ccnn::Cpu&, ccnn::Dataset const&, ccnn::ImageFormat const&, ClassifyOptions const&,      \
      ClassifyContext<ccnn::Cpu> const&);                                                      \
  declare ccnn::TrainedModel<ccnn::Cpu, ClassifyResult> train_on_pretrained(                   \
      ccnn::Cpu&, ccnn::Catalogue const&, ccnn::SampleSource const&, ccnn::ImageFormat const&, \
      ClassifyOptions const&, ClassifyContext<ccnn::Cpu> const&);                              \
  declare ccnn::TrainedModel<ccnn::Cpu, ClassifyResult> train_classifier(                      \
      ccnn::Cpu&, std::filesystem::path const&, ClassifyOptions,                               \
      ClassifyContext<ccnn::Cpu> const&);                                                      \
  declare ccnn::TrainedModel<ccnn::Cpu, ExtendResult> extend_classifier(                       \
      ccnn::Cpu&, std::filesystem::path const&, std::filesystem::path const&,                  \
      ExtendOptions const&, ccnn::LayerFactory<ccnn::Cpu> const&)

namespace grassmann {
GRASSMANN_RECIPES(extern template);
}
#endif

#ifndef CCNN_COMPILED
#include "grassmann/recipes/detail/classifier-inl.hpp"
#endif
