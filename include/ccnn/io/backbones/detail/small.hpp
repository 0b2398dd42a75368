// The backbone that is trained from scratch.
#pragma once

#include "ccnn/io/backbones/kind.hpp"
#include "ccnn/models/small_backbone.hpp"

namespace ccnn::detail {

struct SmallBackbone {
  static BackboneInfo info() {
    return {.name = "small", .summary = "three convolutions", .size = 48, .least_size = 8};
  }

  template <Backend B, Real T>
  static Sequential<B, T> build(BackboneRequest const& request) {
    return small_backbone<B, T>(request.channels);
  }
};

}  // namespace ccnn::detail
