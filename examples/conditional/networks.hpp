// The networks that the paper compares. They differ only in their convolutions.
#pragma once

#include "ccnn/ccnn.hpp"
#include "conditional/recipe.hpp"

namespace examples {

template <ccnn::Backend B>
struct Network {
  using OracleTree = ccnn::RoutingTree<B, float, ccnn::GivenRoutes<B>>;

  std::unique_ptr<ccnn::Layer<B>> whole;
  ccnn::RoutingTree<B>* tree = nullptr;  ///< Whichever of these it has.
  OracleTree* oracle = nullptr;
  ccnn::ClusteredBranches<B>* clusters = nullptr;

  /// `view_leaves` is where the oracle finds each sample's leaf.
  Network(ModelOptions const& options, Recipe const& recipe, double beta, ccnn::Dataset const& data,
          ccnn::TensorOn<B, std::int32_t, 1> const& view_leaves) {
    ccnn::ConditionalCnnOptions shape{.image = data.train.image_shape(),
                                      .classes = recipe.pairs ? 0 : std::ssize(data.classes),
                                      .depth = options.depth,
                                      .conv_dropout = recipe.paper ? recipe.dropout : 0,
                                      .head_dropout = recipe.dropout,
                                      .hidden_dropout = recipe.paper ? recipe.dropout : 0,
                                      // Each face of a pair adds its own node losses.
                                      .split = {.beta = recipe.pairs ? beta / 2 : beta}};
    if (recipe.pairs) shape.image[2] /= 2;
    auto tower = std::make_unique<ccnn::Sequential<B>>();
    add_convolutions(*tower, options, shape, view_leaves);
    tower->add("head", ccnn::shared_head(*tower, shape));
    if (!recipe.pairs) {
      whole = std::move(tower);
      return;
    }
    ccnn::Sequential<B> verifier;
    verifier.add("faces", ccnn::Siamese<B>(std::move(tower)));
    verifier.add("dropout", ccnn::Dropout<B>({shape.hidden_dropout}));
    verifier.add("logits", ccnn::Linear<B>({.from = 2 * ccnn::embedding_units, .to = 2}));
    whole = std::make_unique<ccnn::Sequential<B>>(std::move(verifier));
  }

 private:
  void add_convolutions(ccnn::Sequential<B>& tower, ModelOptions const& options,
                        ccnn::ConditionalCnnOptions shape,
                        ccnn::TensorOn<B, std::int32_t, 1> const& view_leaves) {
    std::string const& model = options.model;
    int const leaves = 1 << (options.depth - 1);
    if (model == "cnn40" || model == "gated") shape.filters = {20, 40, 160};
    if (model == "cnn20" || model == "cnn40" || model == "cluster") shape.depth = 1;
    if (model == "gated") {
      tower.add("gated", ccnn::gated_convolutions<B>(
                             shape, {.budget = options.budget, .soft = options.soft}));
    } else if (model == "cluster") {
      clusters = &tower.add("clusters", ccnn::ClusteredBranches<B>(leaves, [&] {
                              return ccnn::convolution_tree<B>(shape, {});
                            }));
    } else if (model == "oracle") {
      oracle = &tower.add("tree", ccnn::convolution_tree<B, float, ccnn::GivenRoutes<B>>(
                                      shape, {&view_leaves, leaves}));
    } else {
      tree = &tower.add("tree", ccnn::convolution_tree<B>(shape, shape.split));
    }
  }
};

}  // namespace examples
