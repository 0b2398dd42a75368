// The backbones that the library comes with. To add one, include its description here.
#pragma once

#include "ccnn/ccnn.hpp"
#include "ccnn/io/backbones/detail/dinov2.hpp"
#include "ccnn/io/backbones/detail/resnet.hpp"
#include "ccnn/io/backbones/detail/small.hpp"
#include "ccnn/io/backbones/detail/vgg.hpp"

namespace ccnn::detail {

/// Their descriptions, which need no backend.
[[nodiscard]] inline Table<BackboneInfo> backbone_descriptions() {
  return built_in_table<BuiltInBackbone, BackboneInfo>("backbone",
                                                       [](auto entry) { return entry.info(); });
}

/// The same with what builds each. Call add() on the result for a backbone of your own.
template <Backend B, Real T = float>
[[nodiscard]] Table<BackboneKind<B, T>> all_backbones() {
  return built_in_table<BuiltInBackbone, BackboneKind<B, T>>("backbone", []<class Entry>(Entry) {
    return BackboneKind<B, T>{Entry::info(), Entry::template build<B, T>};
  });
}

}  // namespace ccnn::detail

#ifdef CCNN_COMPILED_CPU
extern template ccnn::Table<ccnn::BackboneKind<ccnn::Cpu>> ccnn::detail::all_backbones<ccnn::Cpu>();
#endif
