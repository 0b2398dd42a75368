// The plain baseline, with no second-order pooling.
#pragma once

#include "ccnn/nn/average_pool.hpp"
#include "ccnn/nn/detail/shift.hpp"
#include "ccnn/nn/relu.hpp"
#include "grassmann/heads/detail/class_sums.hpp"
#include "grassmann/nn/detail/tokens.hpp"
#include "grassmann/nn/normalise.hpp"

namespace grassmann::detail {

struct FcHead {
  static HeadInfo info() {
    return {.name = "fc",
            .summary =
                "a linear classifier on the map's mean or the class token; from scratch,\n    one "
                "hidden layer",
            .rate = 0.1,
            .takes_hidden_layers = true};
  }

  template <Backend B>
  static Head<B> build(HeadRequest const& request) {
    Head<B> head;
    if (request.from_scratch) {
      head.pooling.add("hidden", ccnn::Linear<B>({.from = request.map.size(), .to = 128}));
      head.pooling.add("relu", ccnn::Relu<B>());
    } else if (request.has_class_token) {
      add_class_token(head, request.map[3]);
    } else {
      head.pooling.add("pool", ccnn::AveragePool<B>());
    }
    head.classify_linearly(request);
    // A few maps' mean is mostly noise along the directions in which all images vary.
    head.new_class_length = request.has_class_token ? 1 : 0.55;
    if (request.has_class_token) start_at_class_means(head, request.classes, request.map[3]);
    return head;
  }

  /// Each class starts as the direction of its tokens' mean, and then needs only small steps.
  template <Backend B>
  static void start_at_class_means(Head<B>& head, Index classes, Index channels) {
    constexpr double length = 20;  // Cosines alone span too little for a softmax.
    head.rate = 0.02;
    head.start_classifier = [=, linear = head.classifier.get()](TrainingFeatures<B> const& tokens) {
      B& backend = tokens.backend;
      auto const sums = sums_by_class(tokens, classes, channels);
      auto const scales =
          ccnn::detail::evaluate(backend, length / sqrt(ccnn::sum<1>(squared(sums)) + 1e-30));
      ccnn::assign(backend, linear->parameters()["weight"].value[0], sums * scales);
    };
  }

  /// Centred on the training images' mean and of unit length, the token is a direction.
  template <Backend B>
  static void add_class_token(Head<B>& head, Index channels) {
    auto* const token = &head.pooling.add("token", detail::ClassToken<B>());
    auto* const centre = &head.pooling.add("centre", ccnn::detail::Shift<B>({channels}));
    head.pooling.add("normalise", L2Normalise<B>());
    head.start_pooling = [=](TrainingFeatures<B> const& tokens) {
      B& backend = tokens.backend;
      auto totals = ccnn::zeros<float>(backend, Shape{channels + 1});
      auto const sums = totals.view().slice(0, 0, channels);
      auto const count = totals.view().slice(0, channels, 1);
      tokens.for_each([&](ccnn::Batch<B> const& batch, ccnn::Pass<B>& pass) {
        ccnn::detail::add_column_sums(backend, token->forward(batch.images, pass).rows(), sums);
        ccnn::assign(backend, count, count + batch.images.extent(0));
      });
      if (tokens.processes != nullptr) tokens.processes->sum(backend, totals.view());
      ccnn::assign(backend, sums, -sums / count);
      centre->start_from(backend, sums);
    };
  }
};

}  // namespace grassmann::detail
