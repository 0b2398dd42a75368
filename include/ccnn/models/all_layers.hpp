// A factory that knows every layer of ccnn/. grassmann::all_layers() adds those of grassmann/.
#pragma once

#include "ccnn/models/backbones.hpp"
#include "ccnn/models/conditional_cnn.hpp"
#include "ccnn/models/detail/vision_transformer.hpp"
#include "ccnn/nn/average_pool.hpp"
#include "ccnn/nn/detail/shift.hpp"
#include "ccnn/nn/pair_cosine.hpp"
#include "ccnn/nn/siamese.hpp"
#include "ccnn/tree/clustered_branches.hpp"
#include "ccnn/tree/forest.hpp"
#include "ccnn/tree/gated_blocks.hpp"
#include "ccnn/tree/mirror_split.hpp"

namespace ccnn {

template <Backend B, Real T = float>
[[nodiscard]] LayerFactory<B, T> all_layers() {
  LayerFactory<B, T> factory;
  factory.template add<AveragePool<B, T>>("AveragePool");
  factory.template add<BatchNorm<B, T>>("BatchNorm");
  factory.template add<ClusteredBranches<B, T>>("ClusteredBranches");
  factory.template add<Conv2d<B, T>>("Conv2d");
  factory.template add<ConvBlock<B, T>>("ConvBlock");
  factory.template add<detail::ConvNorm<B, T>>("ConvNorm");
  factory.template add<CosineLogits<B, T>>("CosineLogits");
  factory.template add<Dropout<B, T>>("Dropout");
  factory.template add<Embedding<B, T>>("Embedding");
  factory.template add<Forest<B, T>>("Forest");
  factory.template add<GatedBlocks<B, T>>("GatedBlocks");
  factory.template add<ImageNorm<B, T>>("ImageNorm");
  factory.template add<detail::LayerNorm<B, T>>("LayerNorm");
  factory.template add<Linear<B, T>>("Linear");
  factory.template add<MaxPool<B, T>>("MaxPool");
  factory.template add<MirrorSplit<B, T>>("MirrorSplit");
  factory.template add<PairCosine<B, T>>("PairCosine");
  factory.template add<detail::PatchTokens<B, T>>("PatchTokens");
  factory.template add<Relu<B, T>>("Relu");
  factory.template add<Residual<B, T>>("Residual");
  factory.template add<RoutingTree<B, T>>("RoutingTree");
  factory.template add<Sequential<B, T>>("Sequential");
  factory.template add<detail::Shift<B, T>>("Shift");
  factory.template add<Siamese<B, T>>("Siamese");
  factory.template add<detail::Standardise<B, T>>("Standardise");
  factory.template add<detail::TransformerBlock<B, T>>("TransformerBlock");
  return factory;
}

}  // namespace ccnn
