// Convolution as free functions: the patches are laid out as rows, and one product does the rest,
// unless the backend has a tuned kernel.
// Images are (n, height, width, channels) and weights (filters, kernel, kernel, channels), dense.
#pragma once

#include <algorithm>
#include <climits>

#include "ccnn/backend/conv_block_call.hpp"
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

/// patches(sample, y, x, ky, kx · channels + channel). A team takes one row of the output.
template <Real T>
struct GatherPatches {
  ConvGeometry g;
  T const* images;
  T* patches;

  CCNN_HD void operator()(auto& team) const {
    Index const n = team.index() / g.out_height();
    int const top = static_cast<int>(team.index() % g.out_height()) * g.stride - g.padding;
    int const run = g.kernel * g.channels;
    int const step = g.stride * g.channels;
    int const margin = g.padding * g.channels;
    Index const taps = g.taps();
    for (int y = top; y < top + g.kernel; ++y) {
      bool const inside = 0 <= y && y < g.height;
      int const length = inside ? g.width * g.channels : 0;
      T const* const source = images + (n * g.height + (inside ? y : 0)) * g.width * g.channels;
      T* const target = patches + team.index() * g.out_width() * taps + (y - top) * run;
      team.each(g.out_width(), run, [=](int x, int i) {
        int const at = x * step - margin + i;
        target[x * taps + i] = 0 <= at && at < length ? source[at] : 0;
      });
    }
  }
};

/// The adjoint. A team takes one row of the image, and a phase one tap of the patches that cover
/// it.
template <Real T>
struct GatherFromPatches {
  ConvGeometry g;
  T const* patches;
  T* images;

  CCNN_HD void operator()(auto& team) const {
    Index const n = team.index() / g.height;
    int const row = static_cast<int>(team.index() % g.height) + g.padding;
    int const step = g.stride * g.channels;
    Index const taps = g.taps();
    T* const image_row = images + team.index() * g.width * g.channels;
    team.each(g.width * g.channels, [=](int i) { image_row[i] = 0; });
    for (int ky = row % g.stride; ky < g.kernel && ky <= row; ky += g.stride) {
      int const y = (row - ky) / g.stride;
      for (int kx = 0; kx < g.kernel && y < g.out_height(); ++kx) {
        // The patches whose tap lies in the image and not in its padding.
        int const first = divide_up(larger(0, g.padding - kx), g.stride);
        int const end =
            smaller(g.out_width(), divide_up(larger(0, g.width + g.padding - kx), g.stride));
        if (first >= end) continue;
        T const* const source = patches +
                                ((n * g.out_height() + y) * g.out_width() + first) * taps +
                                (ky * g.kernel + kx) * g.channels;
        T* const target = image_row + (first * g.stride + kx - g.padding) * g.channels;
        team.each(end - first, g.channels, [=](int x, int channel) {
          target[x * step + channel] += source[x * taps + channel];
        });
      }
    }
  }
};

/// Calls body(first, count, patches) over the batch, with room for the patches of `count` samples.
/// A host's chunks stay in its cache; a device's are large enough to keep it busy.
template <Real T, Backend B>
void for_each_patch_chunk(B& backend, ConvGeometry const& g, Index samples, auto const& body) {
  constexpr Index budget = Index{1} << (std::same_as<typename B::Space, Host> ? 18 : 26);
  Index const positions = Index{g.out_height()} * g.out_width();
  require<ShapeError>(Index{g.out_width()} * g.kernel * g.channels <= INT_MAX,
                      "conv2d: one row of patches passes the limit of 2^31 values");
  Index const chunk = std::max<Index>(1, std::min(samples, budget / (positions * g.taps())));
  Workspace scratch(backend);
  auto const patches = scratch.template take<T>(chunk * positions, g.taps());
  for (Index first = 0; first < samples; first += chunk) {
    Index const count = std::min(chunk, samples - first);
    body(first, count, patches.slice(0, 0, count * positions));
  }
}

template <Backend B, Real T>
void gather_patches(B& backend, ConvGeometry const& g, In<B, T, 4> images, Out<B, T, 2> patches) {
  backend.for_each_team({images.extent(0) * g.out_height()},
                        GatherPatches<T>{g, images.flat().data(), patches.data()});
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

}  // namespace detail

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
  detail::for_each_patch_chunk<T>(
      backend, g, input.extent(0), [&](Index first, Index count, auto patches) {
        detail::gather_patches(backend, g, input.slice(0, first, count), patches);
        linear(backend, patches, weight.rows(), bias,
               detail::positions_of(output.slice(0, first, count)));
      });
  if (with_relu) relu(backend, output, output);
}

/// Adds to the gradients of the weight and the bias.
template <Backend B, Real T>
void conv2d_backward(B& backend, In<B, T, 4> input, In<B, T, 4> gradient,
                     Out<B, T, 4> weight_gradient, Out<B, T, 1> bias_gradient, ConvStep step = {}) {
  auto const g =
      detail::conv_geometry("conv2d_backward", input.shape(), weight_gradient.shape(), step);
  detail::require_shape("conv2d_backward", "the gradient", gradient.shape(),
                        detail::conv_output_shape(input.extent(0), g), "the input", input.shape());
  detail::for_each_patch_chunk<T>(
      backend, g, input.extent(0), [&](Index first, Index count, auto patches) {
        detail::gather_patches(backend, g, input.slice(0, first, count), patches);
        linear_backward(backend, patches, detail::positions_of(gradient.slice(0, first, count)),
                        weight_gradient.rows(), bias_gradient);
      });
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
  detail::for_each_patch_chunk<T>(
      backend, g, gradient.extent(0), [&](Index first, Index count, auto patches) {
        matmul(backend, detail::positions_of(gradient.slice(0, first, count)), weight.rows(),
               patches);
        backend.for_each_team(
            {count * g.height},
            detail::GatherFromPatches<T>{g, patches.data(),
                                         input_gradient.slice(0, first, count).flat().data()});
      });
}

}  // namespace ccnn
