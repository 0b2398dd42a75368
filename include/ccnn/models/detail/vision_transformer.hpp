// DINOv2's vision transformer, as a frozen feature extractor. It takes colour pixels in −1 … 1.
#pragma once

#include "ccnn/nn/detail/standardise.hpp"
#include "ccnn/nn/detail/transformer.hpp"
#include "ccnn/nn/sequential.hpp"

namespace ccnn::detail {

/// The sizes of a vision transformer. Each head of its attention has 64 channels.
struct TransformerShape {
  PatchOptions tokens{};
  int blocks = 12;
};

/// The layers are tokens, block1, block2 and so on, and norm. It gives (n, 1, 1 + patches,
/// channels), with the class token first. It has no backward pass, so freeze() it under a head.
template <Backend B, Real T = float>
[[nodiscard]] Sequential<B, T> vision_transformer(TransformerShape const& shape) {
  Index const channels = shape.tokens.channels;
  Sequential<B, T> net;
  net.add("standardise", Standardise<B, T>());
  net.add("tokens", PatchTokens<B, T>(shape.tokens));
  for (int block = 1; block <= shape.blocks; ++block) {
    net.add(text("block", block),
            TransformerBlock<B, T>(
                {.channels = channels, .heads = channels / 64, .hidden = 4 * channels}));
  }
  net.add("norm", LayerNorm<B, T>({.channels = channels}));
  return net;
}

}  // namespace ccnn::detail
