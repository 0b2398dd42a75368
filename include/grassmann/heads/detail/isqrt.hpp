// iSQRT-COV: the square root of the map's covariance, by Newton–Schulz steps.
#pragma once

#include "grassmann/heads/detail/reduction.hpp"
#include "grassmann/nn/bilinear.hpp"
#include "grassmann/nn/newton_schulz.hpp"

namespace grassmann::detail {

struct IsqrtHead {
  static constexpr Index usual_channels = 256;

  static HeadInfo info() {
    return {.name = "isqrt",
            .summary = "iSQRT-COV: the square root of the channels' covariance",
            .options = with_reduction(usual_channels),
            .rate = 3e-4};
  }

  template <Backend B>
  static Head<B> build(HeadRequest const& request) {
    Head<B> head;
    add_reduction(head, request, usual_channels);
    head.pooling.add("pool", Bilinear<B>({.centred = true}));
    head.pooling.add("root", NewtonSchulz<B>());
    head.pooling.add("triangle", Triangle<B>());
    head.classify_linearly(request);
    return head;
  }
};

}  // namespace grassmann::detail
