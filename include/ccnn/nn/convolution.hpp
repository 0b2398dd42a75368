// Convolution as free functions: the patches are laid out as rows, and one product does the rest,
// unless the backend has a tuned kernel.
// Images are (n, height, width, channels) and weights (filters, kernel, kernel, channels), dense.
#pragma once

#include <algorithm>
#include <climits>

#include "ccnn/backend/conv_block_call.hpp"
#include "ccnn/nn/detail/channel_map.hpp"
#include "ccnn/nn/detail/patches.hpp"
#include "ccnn/nn/linear.hpp"
#include "ccnn/nn/relu.hpp"

namespace ccnn {

struct ConvStep {
  Index stride = 1;
  Index padding = 0;  ///< Zeros on every side.
};

namespace detail {

inline ConvGeometry conv_geometry(std::string_view operation, Shape<4> input, Shape<4> weight,
                                  ConvStep step) {
  constexpr Index most = 1 << 20;
  require(0 < step.stride && step.stride < most && 0 <= step.padding && step.padding < most,
          operation, ": the stride (", step.stride, ") must be positive and the padding (",
          step.padding, ") not negative, both under 2^20");
  require<ShapeError>(weight.size() > 0 && weight[1] == weight[2], operation,
                      ": the weight of shape ", weight,
                      " is not (filters, kernel, kernel, channels)");
  require_shape(operation, "the input", input, input.with(3, weight[3]), "the weight", weight);
  Shape const padded{input[1] + 2 * step.padding, input[2] + 2 * step.padding,
                     std::max(weight[0], weight[3])};
  require<ShapeError>(std::min(padded[0], padded[1]) >= weight[1], operation,
                      ": the input of shape ", input, " with padding ", step.padding,
                      " is smaller than the weight of shape ", weight);
  require<ShapeError>(
      checked_bytes(padded, 1) < INT_MAX / 2 && weight.size() < INT_MAX / 2, operation,
      ": one image or the weight passes the limit of 2^30 values; the input has shape ", input,
      " and the weight ", weight);
  auto const narrow = [](Index value) { return static_cast<int>(value); };
  return {narrow(input[1]),  narrow(input[2]),    narrow(input[3]),    narrow(weight[0]),
          narrow(weight[1]), narrow(step.stride), narrow(step.padding)};
}

/// (n, height, width, channels) as one row for each position.
template <class T, class Space>
View<T, 2, Space> positions_of(View<T, 4, Space> features) {
  return features.reshaped(features.shape().with(3, 1).size(), features.extent(3));
}

inline Shape<4> conv_output_shape(Index samples, ConvGeometry const& g) {
  return {samples, g.out_height(), g.out_width(), g.filters};
}

/// target = source with each row multiplied by its own factor.
template <Real T>
struct ScaleRows {
  T const* source;
  T const* factors;
  T* target;
  Index columns;

  CCNN_HD void operator()(Index row, Index column) const {
    target[row * columns + column] = factors[row] * source[row * columns + column];
  }
};

/// The convolution with no bias.
template <Backend B, Real T>
void multiply_patches(B& backend, ConvGeometry const& g, In<B, T, 4> input, In<B, T, 4> weight,
                      Out<B, T, 4> output) {
  for_each_unfolded<T>(backend, g, input, [&](Index first, Index count, In<B, T, 2> patches) {
    matmul(backend, patches, weight.rows().transposed(),
           positions_of(output.slice(0, first, count)), {.tolerates_tf32 = true});
  });
}

template <Backend B, Real T>
void add_weight_gradient(B& backend, ConvGeometry const& g, In<B, T, 4> input, In<B, T, 4> gradient,
                         Out<B, T, 4> weight_gradient) {
  for_each_unfolded<T>(backend, g, input, [&](Index first, Index count, In<B, T, 2> patches) {
    matmul(backend, positions_of(gradient.slice(0, first, count)).transposed(), patches,
           weight_gradient.rows(), {.accumulate = true, .tolerates_tf32 = true});
  });
}

/// Whether conv2d() is a kernel of the backend's own, with the bias and ReLU in it.
template <Real T, Backend B>
bool has_tuned_convolution([[maybe_unused]] B& backend) {
  if constexpr (TunesConvolution<B, T>) {
    return backend.uses_fused_kernels();
  } else {
    return false;
  }
}

}  // namespace detail

/// The bias is (filters) and the output (n, height′, width′, filters), where each side s becomes
/// (s + 2 · padding − kernel) / stride + 1, rounded down.
template <Backend B, Real T>
void conv2d(B& backend, In<B, T, 4> input, In<B, T, 4> weight, In<B, T, 1> bias,
            Out<B, T, 4> output, ConvStep step = {}, bool with_relu = false) {
  auto const g = detail::conv_geometry("conv2d", input.shape(), weight.shape(), step);
  detail::require_shape("conv2d", "the output", output.shape(),
                        detail::conv_output_shape(input.extent(0), g), "the input", input.shape());
  detail::require_shape("conv2d", "the bias", bias.shape(), {g.filters}, "the weight",
                        weight.shape());
  if constexpr (TunesConvolution<B, T>) {
    if (backend.uses_fused_kernels() && !output.empty()) {
      return tuned_convolution(
          backend, ConvCall<T>{g, input.extent(0), input.flat().data(), weight.flat().data(),
                               bias.flat().data(), output.flat().data(), with_relu});
    }
  }
  Workspace scratch(backend);
  if (!bias.is_dense()) {
    auto const dense = scratch.template take<T>(bias.shape());
    assign(backend, dense, bias);
    bias = dense;
  }
  detail::multiply_patches(backend, g, input, weight, output);
  detail::map_channels<B, T>(backend, {.shift = bias.data(), .relu = with_relu}, output, output);
}

/// Adds to the gradients of the weight and the bias, given the gradient of the output.
template <Backend B, Real T>
void conv2d_backward(B& backend, In<B, T, 4> input, In<B, T, 4> gradient,
                     Out<B, T, 4> weight_gradient, Out<B, T, 1> bias_gradient, ConvStep step = {}) {
  auto const g =
      detail::conv_geometry("conv2d_backward", input.shape(), weight_gradient.shape(), step);
  detail::require_shape("conv2d_backward", "the gradient", gradient.shape(),
                        detail::conv_output_shape(input.extent(0), g), "the input", input.shape());
  detail::add_weight_gradient(backend, g, input, gradient, weight_gradient);
  add_column_sums(backend, detail::positions_of(gradient), bias_gradient);
}

/// Overwrites the input's gradient.
template <Backend B, Real T>
void conv2d_backward_to_input(B& backend, In<B, T, 4> weight, In<B, T, 4> gradient,
                              Out<B, T, 4> input_gradient, ConvStep step = {}) {
  auto const g = detail::conv_geometry("conv2d_backward_to_input", input_gradient.shape(),
                                       weight.shape(), step);
  detail::require_shape("conv2d_backward_to_input", "the gradient", gradient.shape(),
                        detail::conv_output_shape(input_gradient.extent(0), g), "the input",
                        input_gradient.shape());
  if (TunesConvolution<B, T> && g.stride == 1 && g.padding < g.kernel &&
      2 * g.padding + 1 >= g.kernel) {
    // The gradient convolved with the filters turned by half a circle.
    Workspace scratch(backend);
    auto const turned = scratch.template take<T>(g.channels, g.kernel, g.kernel, g.filters);
    auto const no_bias = scratch.template take<T>(g.channels);
    Index const taps = Index{g.kernel} * g.kernel;
    assign(backend, turned.reshaped(g.channels, taps, g.filters),
           In<B, T, 3>(weight.flat().data() + (taps - 1) * g.channels,
                       {g.channels, taps, g.filters}, {1, -g.channels, g.taps()}));
    assign(backend, no_bias, 0);
    return conv2d(backend, gradient, turned, no_bias, input_gradient,
                  {.padding = g.kernel - 1 - g.padding});
  }
  if (detail::is_pointwise(g)) {
    return matmul(backend, detail::positions_of(gradient), weight.rows(),
                  detail::positions_of(input_gradient), {.tolerates_tf32 = true});
  }
  detail::for_each_patch_chunk<T>(
      backend, g, gradient.extent(0), [&](Index first, Index count, auto patches) {
        matmul(backend, detail::positions_of(gradient.slice(0, first, count)), weight.rows(),
               patches, {.tolerates_tf32 = true});
        detail::gather_from_patches(backend, g, patches, input_gradient.slice(0, first, count));
      });
}

}  // namespace ccnn
