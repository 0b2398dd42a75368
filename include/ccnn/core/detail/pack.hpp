// Neighbouring values that move in one load or store, which a GPU needs to reach its bandwidth.
#pragma once

#include <type_traits>

#include "ccnn/core/config.hpp"

namespace ccnn::detail {

template <class T, int Width>
struct alignas(Width * sizeof(T) < 16 ? Width * sizeof(T) : 16) Pack {
  T lane[Width];

  [[nodiscard]] CCNN_HD CCNN_INLINE static Pack load(T const* source) {
    return *reinterpret_cast<Pack const*>(source);
  }
  CCNN_HD CCNN_INLINE void store(T* target) const { *reinterpret_cast<Pack*>(target) = *this; }
};

template <class T>
using Quad = Pack<T, 4>;

/// Calls body(width), a compile-time 4 if runs of this length in all the arrays are whole quads,
/// and otherwise 1.
void with_pack_width(Index run, auto const& body, auto const*... arrays) {
  if (run % 4 == 0 && ((reinterpret_cast<std::uintptr_t>(arrays) % 16 == 0) && ...)) {
    body(std::integral_constant<int, 4>{});
  } else {
    body(std::integral_constant<int, 1>{});
  }
}

}  // namespace ccnn::detail
