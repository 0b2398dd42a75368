// Compact bilinear pooling: two random sketches that approximate full bilinear pooling.
#pragma once

#include "grassmann/heads/kind.hpp"
#include "grassmann/nn/normalise.hpp"
#include "grassmann/nn/sketches.hpp"

namespace grassmann::detail {

// Sketch<B, T>. With concepts here, clang 14 would crash on precompiling the header.
template <template <class, class> class Sketch>
struct SketchHead {
  static HeadInfo named(char const* name, char const* method) {
    return {.name = name,
            .summary = text("compact bilinear pooling, by ", method),
            .options = {{"sketch", "8192, or from scratch 1024"}},
            .rate = 3e-2};
  }

  template <Backend B>
  static Head<B> build(HeadRequest const& request) {
    Index const features = request.options.sketch.value_or(request.from_scratch ? 1024 : 8192);
    Head<B> head;
    head.pooling.add("pool", Sketch<B, float>({request.map[3], features}));
    head.pooling.add("root", SignedSqrt<B>());
    head.pooling.add("normalise", L2Normalise<B>());
    head.classify_linearly(request);
    return head;
  }
};

struct RandomMaclaurinHead : SketchHead<RandomMaclaurin> {
  static HeadInfo info() { return named("cbp-rm", "Random Maclaurin"); }
};

struct TensorSketchHead : SketchHead<TensorSketch> {
  static HeadInfo info() { return named("cbp-ts", "Tensor Sketch"); }
};

}  // namespace grassmann::detail
