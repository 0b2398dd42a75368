// VGG-16 and the ResNets, as feature extractors. They take colour pixels in −1 … 1.
#pragma once

#include "ccnn/nn/detail/conv_norm.hpp"
#include "ccnn/nn/detail/standardise.hpp"
#include "ccnn/nn/max_pool.hpp"
#include "ccnn/nn/residual.hpp"

namespace ccnn {

/// The layers are conv1_1 … conv5_3, each with its ReLU, and pool1 … pool5; then fc6 and fc7, as
/// convolutions, which give one position on 224 pixels. The network ends with `last`.
template <Backend B, Real T = float>
[[nodiscard]] Sequential<B, T> vgg16(std::string_view last = "conv5_3") {
  Sequential<B, T> net;
  net.add("standardise", detail::Standardise<B, T>());
  Index from = 3;
  auto const add = [&](std::string const& name, Index to, Index kernel, Index padding) {
    net.add(name, Conv2d<B, T>({.from = std::exchange(from, to),
                                .to = to,
                                .kernel = kernel,
                                .padding = padding,
                                .relu = true}));
  };
  for (int block = 1; block <= 5; ++block) {
    for (int i = 1; i <= (block < 3 ? 2 : 3); ++i)
      add(detail::text("conv", block, '_', i), 32 << std::min(block, 4), 3, 1);
    net.add(detail::text("pool", block), MaxPool<B, T>());
  }
  add("fc6", 4096, 7, 0);
  add("fc7", 4096, 1, 0);
  net.end_at(last);
  return net;
}

struct ResNetShape {
  std::array<int, 4> blocks{};  ///< In each of layer1 … layer4.
  bool bottleneck = false;
};

inline constexpr ResNetShape resnet18{{2, 2, 2, 2}, false};
inline constexpr ResNetShape resnet34{{3, 4, 6, 3}, false};
inline constexpr ResNetShape resnet50{{3, 4, 6, 3}, true};

namespace detail {

/// A bottleneck strides in its 3×3 convolution, as torchvision's and timm's do.
template <Backend B, Real T>
Residual<B, T> residual_block(Index from, Index width, Index stride, bool bottleneck) {
  using Conv = ConvNorm<B, T>;
  Index const to = bottleneck ? 4 * width : width;
  Sequential<B, T> branch;
  if (bottleneck) {
    branch.add("conv1", Conv({.from = from, .to = width, .kernel = 1, .relu = true}));
    branch.add("conv2",
               Conv({.from = width, .to = width, .stride = stride, .padding = 1, .relu = true}));
    branch.add("conv3", Conv({.from = width, .to = to, .kernel = 1}));
  } else {
    branch.add("conv1",
               Conv({.from = from, .to = to, .stride = stride, .padding = 1, .relu = true}));
    branch.add("conv2", Conv({.from = to, .to = to, .padding = 1}));
  }
  Sequential<B, T> shortcut;
  if (from != to || stride != 1)
    shortcut.add("downsample", Conv({.from = from, .to = to, .kernel = 1, .stride = stride}));
  return Residual<B, T>(std::move(branch), std::move(shortcut));
}

}  // namespace detail

/// The layers are conv1, pool and layer1 … layer4. The network ends with `last`.
template <Backend B, Real T = float>
[[nodiscard]] Sequential<B, T> resnet(ResNetShape const& shape, std::string_view last = "layer4") {
  Sequential<B, T> net;
  net.add("standardise", detail::Standardise<B, T>());
  net.add("conv1",
          detail::ConvNorm<B, T>(
              {.from = 3, .to = 64, .kernel = 7, .stride = 2, .padding = 3, .relu = true}));
  net.add("pool", MaxPool<B, T>({.window = 3, .stride = 2, .padding = 1}));
  Index from = 64;
  for (int level = 0; int const blocks : shape.blocks) {
    Index const width = 64 << level;
    Sequential<B, T> stage;
    for (int block = 0; block < blocks; ++block) {
      stage.add(std::to_string(block),
                detail::residual_block<B, T>(from, width, block == 0 && level > 0 ? 2 : 1,
                                             shape.bottleneck));
      from = shape.bottleneck ? 4 * width : width;
    }
    net.add(detail::text("layer", ++level), std::move(stage));
  }
  net.end_at(last);
  return net;
}

}  // namespace ccnn
