// The arguments of self-attention. A backend may declare tuned_attention(backend, call) in its
// own namespace, to run in place of the generic one.
#pragma once

#include <numbers>

#include "ccnn/backend/concept.hpp"

namespace ccnn::detail {

/// softmax(Q Kᵀ / √depth) V for each head of each sample. Both arrays are dense.
template <Real T>
struct AttentionCall {
  Index samples;
  Index tokens;
  Index heads;
  Index depth;
  T const* input;  ///< (samples, tokens, 3, heads, depth): the queries, keys and values
  T* output;       ///< (samples, tokens, heads, depth)

  /// Of Q Kᵀ, for a softmax in base 2.
  [[nodiscard]] double scale() const {
    return std::numbers::log2e / std::sqrt(static_cast<double>(depth));
  }
};

template <class B, class T>
concept TunesAttention = requires(B& backend, AttentionCall<T> call) {
  { backend.uses_fused_kernels() } -> std::same_as<bool>;
  tuned_attention(backend, call);
};

}  // namespace ccnn::detail
