// The plain baseline, with no second-order pooling.
#pragma once

#include "ccnn/nn/average_pool.hpp"
#include "ccnn/nn/relu.hpp"
#include "grassmann/heads/kind.hpp"

namespace grassmann::detail {

template <>
struct BuiltInHead<1> {
  static HeadInfo info() {
    return {.name = "fc",
            .summary = "a linear classifier on the map's mean; from scratch, one hidden layer",
            .rate = 0.1,
            .takes_hidden_layers = true};
  }

  template <Backend B>
  static Head<B> build(HeadRequest const& request) {
    Head<B> head;
    if (request.from_scratch) {
      head.pooling.add("hidden", ccnn::Linear<B>({.from = request.map.size(), .to = 128}));
      head.pooling.add("relu", ccnn::Relu<B>());
    } else {
      head.pooling.add("pool", ccnn::AveragePool<B>());
    }
    head.classify_linearly(request);
    return head;
  }
};

}  // namespace grassmann::detail
