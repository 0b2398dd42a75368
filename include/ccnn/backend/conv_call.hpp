// The sizes and arguments of a convolution. A backend may declare tuned_convolution(backend, call)
// in its own namespace, to run in place of the generic one.
#pragma once

#include "ccnn/backend/concept.hpp"

namespace ccnn::detail {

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

/// All arrays are dense, and there is at least one sample.
template <Real T>
struct ConvCall {
  ConvGeometry geometry;
  Index samples;
  T const* input;    ///< (samples, height, width, channels)
  T const* weights;  ///< (filters, kernel, kernel, channels)
  T const* biases;
  T* output;  ///< (samples, out height, out width, filters)
  bool relu;
};

template <class B, class T>
concept TunesConvolution = requires(B& backend, ConvCall<T> call) {
  { backend.uses_fused_kernels() } -> std::same_as<bool>;
  tuned_convolution(backend, call);
};

/// All that inference folds into a convolution, for a backend that can keep its filters packed:
/// output = scales · (input ∗ weights) + biases + addend, and then ReLU or GELU if asked for.
template <Real T>
struct FusedConvCall : ConvCall<T> {
  T const* scales = nullptr;  ///< One for each filter, or null.
  T const* addend = nullptr;  ///< Shaped like the output, or null.
  T const* packed = nullptr;  ///< From pack_filters(), in place of weights, scales and biases.
  bool gelu = false;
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
