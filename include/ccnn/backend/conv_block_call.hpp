// The arguments of the convolution + ReLU + 2×2 max pool block, which a backend may fuse.
//
// To do so it declares, in its own namespace, the three functions that FusesConvBlock names. One
// call covers a whole level of a tree: each sample goes through the kernels of its own node.
#pragma once

#include "ccnn/backend/conv_call.hpp"

namespace ccnn {

/// Which node of a level each sample belongs to. The pointers are in the backend's memory; without
/// them there is one node, and it has every sample.
struct Routes {
  Index samples = 0;
  int nodes = 1;
  std::int32_t const* node_of = nullptr;  ///< (samples)
  std::int32_t const* order = nullptr;    ///< (samples), sorted by node
  std::int32_t const* offsets = nullptr;  ///< (nodes + 1), into `order`

  [[nodiscard]] CCNN_HD int node(Index sample) const {
    return node_of != nullptr ? node_of[sample] : 0;
  }
  [[nodiscard]] CCNN_HD Index sample(Index position) const {
    return order != nullptr ? order[position] : position;
  }
  /// The first position of a node, which is also the end of the node before it.
  [[nodiscard]] CCNN_HD Index begin(int node) const {
    return offsets != nullptr ? offsets[node] : node * samples;
  }
};

namespace detail {

/// Each node's weights (filters, kernel, kernel, channels) and biases, or their gradients. The
/// table travels by value in a launch's arguments, which bounds its size.
template <class T>
struct FilterBanks {
  static constexpr int capacity = 64;
  T* weights[capacity]{};
  T* biases[capacity]{};
};

/// Fills the tables from layers that have a `weight_` and a `bias_`.
template <class T>
struct Banks {
  static FilterBanks<T const> values(auto const& nodes) {
    return of<T const>(nodes, [](auto& weights) { return weights.value.data(); });
  }
  static FilterBanks<T> gradients(auto const& nodes) {
    return of<T>(nodes, [](auto& weights) { return weights.gradient.data(); });
  }
  template <class Value>
  static FilterBanks<Value> of(auto const& nodes, auto const& array) {
    FilterBanks<Value> banks;
    for (int j = 0; auto* const node : nodes) {
      banks.weights[j] = array(node->weight_);
      banks.biases[j++] = array(node->bias_);
    }
    return banks;
  }
};

/// A pooled value's winner is 2·dy + dx within its 2×2 window, or this where ReLU gave zero.
inline constexpr std::uint8_t no_winner = 4;

/// All arrays are dense and in the batch's own order.
template <Real T>
struct ConvBlockForward {
  ConvGeometry geometry;
  Routes routes;
  FilterBanks<T const> filters;
  T const* input;         ///< (samples, height, width, channels)
  T* output;              ///< (samples, cells, filters)
  std::uint8_t* winners;  ///< (samples, cells, filters)
  T floor = 0;            ///< A maximum that is not above it gives 0. With −∞ there is no ReLU.
};

template <Real T>
struct ConvBlockBackward {
  ConvGeometry geometry;
  Routes routes;
  FilterBanks<T const> filters;
  FilterBanks<T> filter_gradients;  ///< Accumulated.
  T const* input;
  std::uint8_t const* winners;
  T const* output_gradient;
  T* input_gradient;  ///< Overwritten; null if not wanted.
};

/// The block in inference, with a stride of 1 and some kernels switched off for each sample. A
/// backend may declare tuned_gated_block(backend, call).
template <Real T>
struct GatedBlockCall {
  ConvGeometry geometry;
  Index samples;
  T const* weights;
  T const* biases;
  T const* input;
  T const* input_gates;  ///< (samples, channels), or null. Where one is 0, so is that channel.
  T const* gates;        ///< (samples, filters), each 0 or 1
  T* output;
};

template <class B, class T>
concept FusesConvBlock =
    requires(B& backend, ConvBlockForward<T> forward, ConvBlockBackward<T> backward) {
      { can_fuse_conv_block(backend, forward.geometry, Index{sizeof(T)}) } -> std::same_as<bool>;
      fused_conv_block(backend, forward);
      fused_conv_block(backend, backward);
    };

}  // namespace detail
}  // namespace ccnn
