// The description of a conditional model: how it is built, and what happens as it trains.
#pragma once

#include "ccnn/nn/pair_cosine.hpp"
#include "ccnn/nn/siamese.hpp"
#include "ccnn/recipes/plan.hpp"

namespace ccnn {

/// One tree, or whatever stands in its place. Each function may be left empty.
template <Backend B>
struct ConditionalModel {
  std::unique_ptr<Layer<B>> network{};  ///< Uninitialised.
  /// Before its first stage; see Stage::on_entry.
  std::function<void(bool resumed)> start{};
  /// Between its two stages, with up to 2,000 training images (n, height, width, channels).
  std::function<void(In<B, float, 4> images, In<B, std::int32_t, 1> labels)> branch{};
  /// Before the network sees the images of a split.
  std::function<void(ImageSet const&)> use{};
  std::function<void(Index epoch)> before_epoch{};  ///< See Stage::before_epoch.
  /// After the last checkpoint, and before the model is folded, tested and saved.
  std::function<void()> finish{};
};

/// What a conditional model is built from. All that it refers to lives until the training ends.
template <Backend B>
struct ConditionalRequest {
  B& backend;
  Collective<B>* processes;
  Dataset const& data;
  ConditionalOptions const& options;
  ConditionalPlan const& plan;
  double beta;  ///< For this tree.

  /// Any convolutions, under the layers that all the models share.
  [[nodiscard]] std::unique_ptr<Layer<B>> under_head(Sequential<B> convolutions) const {
    convolutions.add("head", detail::shared_head(convolutions, plan.shape));
    return whole(std::make_unique<Sequential<B>>(std::move(convolutions)));
  }

  /// A network for one image as it is, or for pairs as the tower of a Siamese network.
  [[nodiscard]] std::unique_ptr<Layer<B>> whole(std::unique_ptr<Layer<B>> tower) const {
    if (!plan.pairs) return tower;
    auto verifier = std::make_unique<Sequential<B>>();
    if (plan.shape.cosine) {
      verifier->add("faces", Siamese<B>(std::move(tower), PairOutput::side_by_side));
      verifier->add("cosine", PairCosine<B>());
      return verifier;
    }
    verifier->add("faces", Siamese<B>(std::move(tower)));
    verifier->add("dropout", Dropout<B>({plan.shape.hidden_dropout}));
    verifier->add("logits", Linear<B>({.from = 2 * detail::embedding_units, .to = 2}));
    return verifier;
  }
};

/// A conditional model, with the function that builds each of its trees.
template <Backend B>
struct ConditionalKind : ConditionalInfo {
  std::function<ConditionalModel<B>(ConditionalRequest<B> const&)> build;
};

}  // namespace ccnn
