// The heads that the library comes with. To add one, include its description here.
#pragma once

#include "grassmann/heads/detail/bilinear.hpp"
#include "grassmann/heads/detail/compact_bilinear.hpp"
#include "grassmann/heads/detail/fc.hpp"
#include "grassmann/heads/detail/gp.hpp"
#include "grassmann/heads/detail/isqrt.hpp"
#include "grassmann/heads/detail/lrbp.hpp"

namespace grassmann::detail {

/// Their descriptions, which need no backend.
[[nodiscard]] inline ccnn::Table<HeadInfo> head_descriptions() {
  return built_in_table<BuiltInHead, HeadInfo>("head", [](auto entry) { return entry.info(); });
}

/// The same with what builds each. Call add() on the result for a head of your own.
template <Backend B>
[[nodiscard]] ccnn::Table<HeadKind<B>> all_heads() {
  return built_in_table<BuiltInHead, HeadKind<B>>("head", []<class Entry>(Entry) {
    return HeadKind<B>{Entry::info(), Entry::template build<B>};
  });
}

}  // namespace grassmann::detail
