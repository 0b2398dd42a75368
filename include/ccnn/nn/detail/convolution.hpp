// Convolution as free functions: the patches are laid out as rows, and one product does the rest,
// unless the backend has a tuned kernel.
// Images are (n, height, width, channels) and weights (filters, kernel, kernel, channels), dense.
#pragma once

#include "ccnn/backend/conv_block_call.hpp"
#include "ccnn/nn/detail/channel_map.hpp"
#include "ccnn/nn/detail/patches.hpp"
#include "ccnn/nn/detail/positions.hpp"

namespace ccnn::detail {

inline ConvGeometry conv_geometry(std::string_view operation, Shape<4> input, Shape<4> weight,
                                  Index stride, Index padding) {
  constexpr Index most = 1 << 20;
  require(0 < stride && stride < most && 0 <= padding && padding < most, operation,
          ": the stride (", stride, ") must be positive and the padding (", padding,
          ") not negative, both under 2^20");
  require<ShapeError>(weight.size() > 0 && weight[1] == weight[2], operation,
                      ": the weight of shape ", weight,
                      " is not (filters, kernel, kernel, channels)");
  require_shape(operation, "the input", input, input.with(3, weight[3]), "the weight", weight);
  Shape const padded{input[1] + 2 * padding, input[2] + 2 * padding,
                     std::max(weight[0], weight[3])};
  require<ShapeError>(std::min(padded[0], padded[1]) >= weight[1], operation,
                      ": the input of shape ", input, " with padding ", padding,
                      " is smaller than the weight of shape ", weight);
  require<ShapeError>(
      checked_bytes(padded, 1) < INT_MAX / 2 && weight.size() < INT_MAX / 2, operation,
      ": one image or the weight passes the limit of 2^30 values; the input has shape ", input,
      " and the weight ", weight);
  auto const narrow = [](Index value) { return static_cast<int>(value); };
  return {narrow(input[1]),  narrow(input[2]), narrow(input[3]), narrow(weight[0]),
          narrow(weight[1]), narrow(stride),   narrow(padding)};
}

inline Shape<4> conv_output_shape(Index samples, ConvGeometry const& g) {
  return {samples, g.out_height(), g.out_width(), g.filters};
}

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

template <Backend B, Real T>
void conv2d(B& backend, ConvGeometry const& g, In<B, T, 4> input, In<B, T, 4> weight,
            In<B, T, 1> bias, Out<B, T, 4> output, bool relu = false) {
  if constexpr (TunesConvolution<B, T>) {
    if (backend.uses_fused_kernels() && !output.empty()) {
      return tuned_convolution(backend, ConvCall<T>{g, input.extent(0), input.data(), weight.data(),
                                                    bias.data(), output.data(), relu});
    }
  }
  multiply_patches(backend, g, input, weight, output);
  map_channels<B, T>(backend, {.shift = bias.data(), .relu = relu}, output, output);
}

/// Overwrites the input's gradient.
template <Backend B, Real T>
void conv2d_backward_to_input(B& backend, ConvGeometry const& g, In<B, T, 4> weight,
                              In<B, T, 4> gradient, Out<B, T, 4> input_gradient) {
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
    auto const back =
        conv_geometry("conv2d", gradient.shape(), turned.shape(), 1, g.kernel - 1 - g.padding);
    return conv2d(backend, back, gradient, turned, no_bias, input_gradient);
  }
  if (is_pointwise(g)) {
    return matmul(backend, positions_of(gradient), weight.rows(), positions_of(input_gradient),
                  {.tolerates_tf32 = true});
  }
  for_each_patch_chunk<T>(
      backend, g, gradient.extent(0), [&](Index first, Index count, auto patches) {
        matmul(backend, positions_of(gradient.slice(0, first, count)), weight.rows(), patches,
               {.tolerates_tf32 = true});
        gather_from_patches(backend, g, patches, input_gradient.slice(0, first, count));
      });
}

}  // namespace ccnn::detail
