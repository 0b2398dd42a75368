// The backbones that the library comes with. To add one, include and list it here.
#pragma once

#include "ccnn/ccnn.hpp"
#include "ccnn/io/backbones/detail/dinov2.hpp"
#include "ccnn/io/backbones/detail/resnet.hpp"
#include "ccnn/io/backbones/detail/small.hpp"
#include "ccnn/io/backbones/detail/vgg.hpp"

namespace ccnn::detail {

using Backbones = BuiltIn<SmallBackbone, ResNetBackbone, VggBackbone, Dinov2Backbone>;

inline Table<BackboneInfo> backbone_descriptions() { return Backbones::descriptions("backbone"); }

template <Backend B, Real T = float>
[[nodiscard]] Table<BackboneKind<B, T>> all_backbones() {
  return Backbones::table("backbone", []<class Entry>(Entry) {
    return BackboneKind<B, T>{Entry::info(), Entry::template build<B, T>};
  });
}

}  // namespace ccnn::detail

#ifdef CCNN_COMPILED_CPU
extern template ccnn::Table<ccnn::BackboneKind<ccnn::Cpu>> ccnn::detail::all_backbones<ccnn::Cpu>();
#endif
