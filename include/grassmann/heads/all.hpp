// The heads that the library comes with. To add one, include and list it here.
#pragma once

#include "grassmann/heads/detail/bilinear.hpp"
#include "grassmann/heads/detail/compact_bilinear.hpp"
#include "grassmann/heads/detail/fc.hpp"
#include "grassmann/heads/detail/gp.hpp"
#include "grassmann/heads/detail/isqrt.hpp"
#include "grassmann/heads/detail/lrbp.hpp"

namespace grassmann::detail {

/// The rates in them were chosen on a validation split of CUB.
using Heads = BuiltIn<GpHead, FcHead, FbpHead, RandomMaclaurinHead, TensorSketchHead, LrbpHead,
                      IbpHead, IsqrtHead>;

inline ccnn::Table<HeadInfo> head_descriptions() { return Heads::descriptions("head"); }

template <Backend B>
[[nodiscard]] ccnn::Table<HeadKind<B>> all_heads() {
  return Heads::table("head", []<class Entry>(Entry) {
    return HeadKind<B>{Entry::info(), Entry::template build<B>};
  });
}

}  // namespace grassmann::detail
