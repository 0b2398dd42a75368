// Full bilinear pooling, and the improved kind that takes the matrix's square root.
#pragma once

#include "grassmann/heads/kind.hpp"
#include "grassmann/nn/bilinear.hpp"
#include "grassmann/nn/normalise.hpp"
#include "grassmann/nn/root_bilinear.hpp"

namespace grassmann::detail {

template <Backend B>
Head<B> bilinear_head(HeadRequest const& request, auto pooling) {
  Head<B> head;
  head.pooling.add("pool", std::move(pooling));
  head.pooling.add("root", SignedSqrt<B>());
  head.pooling.add("triangle", Triangle<B>());
  head.pooling.add("normalise", L2Normalise<B>());
  head.classify_linearly(request);
  return head;
}

struct FbpHead {
  static HeadInfo info() {
    return {.name = "fbp",
            .summary = "full bilinear pooling: the mean product of each pair of channels",
            .rate = 3e-2};
  }

  template <Backend B>
  static Head<B> build(HeadRequest const& request) {
    return bilinear_head<B>(request, Bilinear<B>());
  }
};

struct IbpHead {
  static HeadInfo info() {
    return {.name = "ibp",
            .summary = "improved bilinear pooling: the square root of the bilinear matrix",
            .rate = 3e-3};
  }

  template <Backend B>
  static Head<B> build(HeadRequest const& request) {
    auto head = bilinear_head<B>(request, RootBilinear<B>());
    head.final_loss = ccnn::svm_loss<B>;
    return head;
  }
};

}  // namespace grassmann::detail
