// What training from scratch and on a pretrained backbone have in common.
#pragma once

#include "ccnn/nn/detail/shift.hpp"
#include "ccnn/nn/dropout.hpp"
#include "ccnn/nn/embedding.hpp"
#include "ccnn/train/detail/class_offsets.hpp"
#include "ccnn/train/detail/run.hpp"
#include "ccnn/train/detail/testing.hpp"
#include "ccnn/train/trained_model.hpp"
#include "ccnn/train/trainer.hpp"
#include "grassmann/recipes/options.hpp"

namespace grassmann::detail {

/// A backbone under a head, initialised. Its layers are "features", "pooling", "embedding",
/// "dropout" and "classify", and once it is trained perhaps "offsets".
template <Backend B>
struct ClassifierNetwork {
  Shape<4> map;  ///< The backbone's output for one image.
  Head<B> head;  ///< Its layers have moved into `net`.
  std::shared_ptr<ccnn::Sequential<B>> net = std::make_shared<ccnn::Sequential<B>>();

  ClassifierNetwork(B& backend, ccnn::Sequential<B> backbone, HeadKind<B> const& kind,
                    ccnn::ModelInfo const& info, ClassifyOptions const& options, bool from_scratch,
                    bool has_class_token = false) {
    Index const classes = std::ssize(info.classes);
    map = backbone.output_shape(info.sample_shape());
    head = kind.build(
        {options.head, map, classes, options.training.recipe, from_scratch, has_class_token});
    require(head.classifier != nullptr, "the head \"", kind.name, "\" has no classifier");
    if (!head.embedding) head.embedding = std::make_unique<ccnn::Embedding<B>>();
    net->add("features", std::move(backbone));
    net->add("pooling", std::move(head.pooling));
    net->add("embedding", std::move(head.embedding));
    net->add("dropout", ccnn::Dropout<B>({.rate = options.training.dropout.value_or(0)}));
    net->add("classify", std::move(head.classifier));
    Index const scores = net->output_shape(info.sample_shape()).size();
    require<ShapeError>(scores == classes, "the head \"", kind.name, "\" gives ", scores,
                        " scores for ", classes, " classes");
    net->initialise(backend, options.training.seed);
  }

  /// Adds these to the logits from now on, if there are any.
  void add_offsets(B& backend, std::vector<float> const& offsets) const {
    if (offsets.empty()) return;
    auto const there = ccnn::upload(backend, ccnn::view_of(offsets));
    if (auto* const linear = dynamic_cast<ccnn::Linear<B>*>(&(*net)["classify"])) {
      for (auto const& bias : linear->parameters().named("bias"))
        return ccnn::assign(backend, bias.value.flat(), bias.value.flat() + there);
    }
    ccnn::detail::Shift<B> shift({there.size()});
    shift.initialise(backend, 0);
    shift.start_from(backend, there);
    net->add("offsets", std::move(shift));
  }

  [[nodiscard]] ClassifyResult result(ccnn::TrainingResult const& training) const {
    auto after_backbone = net->part("pooling", "classify");
    return {training, head.features.value_or((*net)["pooling"].output_shape(map).size()),
            after_backbone.parameters().element_count(), after_backbone.multiply_adds(map)};
  }
};

/// The paper's SGD, or Adam. The rate falls linearly to 0 over `length` steps from `first`, and
/// is scaled up from nearly 0 over the first `warm_up` of them.
inline OptimiserOptions optimiser_for(ccnn::TrainingOptions const& given, double rate, Index first,
                                      Index length, Index warm_up = 0) {
  auto const falling = ccnn::Schedule::linear(rate, 0, std::max<Index>(length, 1))
                           .with_warm_up(warm_up)
                           .starting_at(first);
  if (given.recipe == ccnn::Recipe::paper)
    return ccnn::SgdOptions{.rate = falling, .momentum = 0.9, .decay = given.decay.value_or(1e-4)};
  return ccnn::AdamOptions{.rate = falling, .decay = given.decay.value_or(0)};
}

inline double first_rate(ccnn::TrainingOptions const& given, double tuned) {
  return given.rate.value_or(given.recipe == ccnn::Recipe::paper ? 0.1 : tuned);
}

/// The options as this process trains with them, and with the settings for its checkpoints.
template <Backend B>
ClassifyOptions recorded(ClassifyOptions options, ccnn::ImageFormat const& format, auto const& data,
                         ClassifyContext<B> const& context) {
  require(data.train.size() > 0, "there are no training images");
  require(data.gallery.size() == 0,
          "the data has a gallery; use ccnn_identify or grassmann_retrieve");
  require_read_as_given(data, format, options.data);
  record_data(options.saving, data);
  record_options(options.saving, options_of(options, {context.heads, context.backbones}), format);
  options.callbacks = of_process(options.callbacks, context.processes);
  return options;
}

}  // namespace grassmann::detail
