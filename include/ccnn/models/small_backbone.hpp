// A feature extractor small enough to train from scratch in a minute.
#pragma once

#include "ccnn/nn/conv_block.hpp"
#include "ccnn/nn/sequential.hpp"

namespace ccnn {

/// 3×3 convolutions of 16, 32 and 64 channels, with pooling after the first two: a 28×28 image
/// gives a 7×7 map.
template <Backend B, Real T = float>
[[nodiscard]] Sequential<B, T> small_backbone(Index image_channels = 1) {
  Sequential<B, T> net;
  net.add("block1", ConvBlock<B, T>({.from = image_channels, .to = 16, .padding = 1}));
  net.add("block2", ConvBlock<B, T>({.from = 16, .to = 32, .padding = 1}));
  net.add("conv3", Conv2d<B, T>({.from = 32, .to = 64, .padding = 1}));
  net.add("relu3", Relu<B, T>());
  return net;
}

}  // namespace ccnn
