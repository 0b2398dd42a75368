// Low-rank bilinear pooling, whose classifier works on the map without forming the bilinear matrix.
#pragma once

#include "grassmann/heads/detail/reduction.hpp"
#include "grassmann/nn/low_rank_bilinear.hpp"
#include "grassmann/nn/normalise.hpp"

namespace grassmann::detail {

struct LrbpHead {
  static constexpr Index usual_channels = 100;

  static HeadInfo info() {
    return {.name = "lrbp",
            .summary = "low-rank bilinear pooling: a bilinear classifier of low rank",
            .options = with_reduction(usual_channels, {{"rank", "8"}}),
            .rate = 6e-2,
            .epochs = 40};
  }

  template <Backend B>
  static Head<B> build(HeadRequest const& request) {
    Head<B> head{.loss = ccnn::svm_loss<B>};
    head.pooling.add("root", SignedSqrt<B>());
    Index const channels = add_reduction(head, request, usual_channels);
    head.pooling.add("normalise", L2Normalise<B>());
    head.classify_with(LowRankBilinear<B>({.channels = channels,
                                           .rank = request.options.rank.value_or(8),
                                           .classes = request.classes}));
    head.features = channels * channels;
    return head;
  }
};

}  // namespace grassmann::detail
