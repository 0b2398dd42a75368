// A convolution with all that inference folds into it, for a backend that can keep its filters
// packed from one call to the next.
#pragma once

#include "ccnn/backend/conv_call.hpp"

namespace ccnn::detail {

/// output = scales · (input ∗ weights) + biases + addend, and then ReLU if it is asked for.
template <Real T>
struct FusedConvCall : ConvCall<T> {
  T const* scales = nullptr;  ///< One for each filter, or null.
  T const* addend = nullptr;  ///< Shaped like the output, or null.
  T const* packed = nullptr;  ///< From pack_filters(), in place of weights, scales and biases.
};

/// Packed filters serve every call with the same layout, whatever its batch and its images' size.
struct PackedLayout {
  int method = 0;
  Index size = 0;  ///< In values.
};

template <class B, class T>
concept PacksFilters = requires(B& backend, FusedConvCall<T> call, T* packed) {
  { packed_layout(backend, call) } -> std::same_as<PackedLayout>;
  pack_filters(backend, call, packed);
  fused_convolution(backend, call);
};

}  // namespace ccnn::detail
