// The batch norm and ReLU that end a normalised ConvBlock, or a tree's level of them.
#pragma once

#include "ccnn/nn/batch_norm.hpp"

namespace ccnn::detail {

/// It follows the pooling, where there are a quarter as many values, and so the convolution stays
/// on its fused kernel. Its scale stays 1: only a positive one commutes with a maximum, as it must
/// to be folded, and the next layer's weights can learn any other.
template <Backend B, Real T>
class BlockNorm {
  using Features = In<B, T, 4>;

 public:
  explicit BlockNorm(Index channels) : norm_({.channels = channels}) {
    norm_.rectifies_ = true;
    norm_.learns_scale_ = false;
  }

  void initialise(B& backend) { norm_.initialise(backend, Random()); }

  [[nodiscard]] ParameterList<B, T> parameters() {
    auto list = norm_.parameters();
    for (auto& entry : ListInternals::entries(list)) entry.lifetime = alive_;
    return list;
  }

  Features forward(Features maxima, Pass<B>& pass) const { return norm_.forward(maxima, pass); }

  /// Returns the gradient of the maxima.
  Features backward(Features output, Features gradient, Pass<B>& pass) {
    return norm_.backward_to_input(relu_backward<B, T>({{}, output, gradient, true}, pass), pass);
  }

  /// Changes filters (filters, taps) and their biases so that they need only a ReLU after them.
  void fold_into(B& backend, Out<B, T, 2> filters, Out<B, T, 1> biases) const {
    Workspace scratch(backend);
    auto const scales = scratch.template take<T>(biases.size());
    assign(backend, scales, 1 / sqrt(norm_.variance_ + norm_.options_.epsilon));
    assign(backend, filters, filters * scales.reshaped(scales.size(), 1));
    assign(backend, biases, (biases - norm_.mean_) * scales + norm_.shift_.value);
  }

 private:
  BatchNorm<B, T> norm_;
  std::shared_ptr<void const> alive_ = std::make_shared<char>();
};

}  // namespace ccnn::detail
