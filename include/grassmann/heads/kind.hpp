// The description of a head: the layers that turn a backbone's feature map into class scores, their
// loss, their defaults, and how they start from data.
#pragma once

#include "ccnn/metrics/inference.hpp"
#include "ccnn/nn/linear.hpp"
#include "ccnn/nn/sequential.hpp"
#include "ccnn/train/options.hpp"
#include "ccnn/train/stage.hpp"
#include "grassmann/common.hpp"

namespace grassmann {

/// A head takes only those that its description lists; docs/reference/options.md has the defaults.
struct HeadOptions {
  /// How a map's channels are reduced before pooling.
  enum class Reduction : std::uint8_t {
    projection,  ///< By a matrix with orthonormal columns.
    conv,        ///< By a 1×1 convolution.
  };
  /// Where a part of a head starts on a pretrained backbone.
  enum class Start : std::uint8_t {
    from_data,  ///< A projection at the maps' principal directions, and each class at its centre.
    random,
  };

  /// "gp", or a baseline: "fc", "fbp", "cbp-rm", "cbp-ts", "lrbp", "ibp" or "isqrt".
  std::string name = "gp";
  std::optional<Index> channels{};       ///< Reduce the map to this many before pooling.
  std::optional<Index> rank{};           ///< The dimension of the subspaces.
  std::optional<Index> sketch{};         ///< The features of a compact bilinear head.
  std::optional<double> scale{};         ///< What the scores are multiplied by.
  std::optional<Reduction> reduction{};  ///< There is none if the map has just `channels`.
  std::optional<Start> projection_start{};
  std::optional<Start> classifier_start{};
  /// Leave the reduction as it starts until any fine-tuning, so that pooled features can be cached.
  bool fixed_projection = false;
};

/// What is known of a head without building it.
struct HeadInfo {
  std::string name;
  std::string summary{};
  ccnn::Settings options{};  ///< Those of HeadOptions that it takes, with their defaults in words.
  double rate = 3e-3;        ///< The tuned recipe's first learning rate, on a pretrained backbone.
  Index epochs = 10;         ///< Its default length there.
  /// It takes a backbone up to its last hidden layer, if it has any, and not up to its last map.
  bool takes_hidden_layers = false;
};

/// What a head is built for.
struct HeadRequest {
  HeadOptions options;
  Shape<4> map;  ///< The backbone's output for one image: (1, height, width, channels).
  Index classes = 0;
  ccnn::Recipe recipe = ccnn::Recipe::tuned;
  bool from_scratch = false;  ///< The backbone is small and untrained, and so suits a smaller head.
  bool has_class_token = false;  ///< The map is a transformer's tokens, of which that is the first.
};

/// The training images, as a part of a head sees them.
template <Backend B>
struct TrainingFeatures {
  using Visit = std::function<void(ccnn::Batch<B> const& batch, ccnn::Pass<B>& pass)>;

  B& backend;
  ccnn::Collective<B>* processes;  ///< Null, or else each process visits only its own portion.
  /// Calls visit() on each batch, in inference. The batch's `images` are the features.
  std::function<void(Visit const& visit)> for_each;
};

/// A head's layers, uninitialised. All but `pooling` and `classifier` may be left as they are.
template <Backend B>
struct Head {
  /// From the map (n, height, width, channels) to the features, of any shape.
  ccnn::Sequential<B> pooling{};
  /// From the features to scores (n, 1, 1, classes).
  std::unique_ptr<ccnn::Layer<B>> classifier{};
  /// Passes the features on, and notes each image's embedding. By default a ccnn::Embedding.
  std::unique_ptr<ccnn::Layer<B>> embedding{};
  ccnn::Loss<B> loss = detail::softmax_loss<B>;
  /// If set, it replaces `loss` unless the backbone trains too. A training in which the backbone
  /// does ends with a stage for the classifier alone, under this loss.
  ccnn::Loss<B> final_loss{};
  /// On a pretrained backbone, these set first weights from the input of each of the two parts.
  std::function<void(TrainingFeatures<B> const&)> start_pooling{};
  std::function<void(TrainingFeatures<B> const&)> start_classifier{};
  /// The size of the features, for reports, if that is not the size of the pooling's output.
  std::optional<Index> features{};
  /// On a pretrained backbone, it replaces the description's `rate` if it is set.
  std::optional<double> rate{};
  /// Set it to let extend_classifier() add classes to a linear classifier. It is the length of a
  /// new class's weights, as a fraction of a trained one's.
  std::optional<double> new_class_length{};

  /// Sets the classifier. The reference stays valid when the head is moved.
  template <std::derived_from<ccnn::Layer<B>> Concrete>
  Concrete& classify_with(Concrete layer) {
    classifier = std::make_unique<Concrete>(std::move(layer));
    return static_cast<Concrete&>(*classifier);
  }

  /// Sets a linear classifier that fits the output of `pooling`.
  void classify_linearly(HeadRequest const& request) {
    classify_with(
        ccnn::Linear<B>({.from = pooling.output_shape(request.map).size(), .to = request.classes}));
  }
};

/// A head, with the function that builds it.
template <Backend B>
struct HeadKind : HeadInfo {
  std::function<Head<B>(HeadRequest const&)> build;
};

namespace detail {

/// Visits an epoch of `batches`, as `layers` give them if there are any.
template <Backend B>
void visit_features(B& backend, ccnn::Batches<B>& batches, ccnn::Layer<B> const* layers,
                    typename TrainingFeatures<B>::Visit const& visit) {
  for_each_batch(backend, batches, [&](ccnn::Batch<B> batch, ccnn::Pass<B>& pass) {
    if (layers != nullptr) batch.images = layers->forward(batch.images, pass);
    visit(batch, pass);
  });
}

}  // namespace detail
}  // namespace grassmann
