// The arguments of the convolution + ReLU + 2×2 max pool block, which a backend may fuse.
//
// To do so it declares, in its own namespace, the three functions that FusesConvBlock names. One
// call covers a whole level of a tree: each sample goes through the kernels of its own node.
#pragma once

#include <cstdint>

#include "ccnn/backend/concept.hpp"

namespace ccnn {

/// The sizes of a square convolution on one channels-last image.
struct ConvGeometry {
  int height = 0;
  int width = 0;
  int channels = 0;
  int filters = 0;
  int kernel = 0;
  int stride = 1;
  int padding = 0;

  [[nodiscard]] CCNN_HD int padded_height() const { return height + 2 * padding; }
  [[nodiscard]] CCNN_HD int padded_width() const { return width + 2 * padding; }
  [[nodiscard]] CCNN_HD int out_height() const { return (padded_height() - kernel) / stride + 1; }
  [[nodiscard]] CCNN_HD int out_width() const { return (padded_width() - kernel) / stride + 1; }
  [[nodiscard]] CCNN_HD int pooled_height() const { return out_height() / 2; }
  [[nodiscard]] CCNN_HD int pooled_width() const { return out_width() / 2; }
  /// The positions after pooling.
  [[nodiscard]] CCNN_HD int cells() const { return pooled_height() * pooled_width(); }
  /// The weights of one filter.
  [[nodiscard]] CCNN_HD int taps() const { return kernel * kernel * channels; }
  [[nodiscard]] CCNN_HD Index image_size() const { return Index{height} * width * channels; }
};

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

/// Each node's weights (filters, kernel, kernel, channels) and biases, or their gradients. The
/// table travels by value in a launch's arguments, which bounds its size.
template <class T>
struct FilterBanks {
  static constexpr int capacity = 32;
  T* weights[capacity]{};
  T* biases[capacity]{};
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

template <class B, class T>
concept FusesConvBlock =
    requires(B& backend, ConvBlockForward<T> forward, ConvBlockBackward<T> backward) {
      { can_fuse_conv_block(backend, forward.geometry, Index{sizeof(T)}) } -> std::same_as<bool>;
      fused_conv_block(backend, forward);
      fused_conv_block(backend, backward);
    };

}  // namespace ccnn
