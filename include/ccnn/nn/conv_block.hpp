// Convolution, ReLU and 2×2 max pooling as one layer. Where the backend fuses the three, its
// kernel runs; otherwise, and as that kernel's oracle, they run one after another.
#pragma once

#include <span>

#include "ccnn/nn/conv2d.hpp"
#include "ccnn/nn/max_pool.hpp"
#include "ccnn/nn/relu.hpp"

namespace ccnn {

/// A node's layer, Eq. (6) of the tree paper with the max pooling that follows it: (n, height,
/// width, from) becomes (n, h / 2, w / 2, to), rounded down, where the convolution leaves h × w.
template <Backend B, Real T = float>
class ConvBlock final : public detail::FilterLayer<B, T> {
  using Features = In<B, T, 4>;
  using Winners = Out<B, std::uint8_t, 4>;

 public:
  explicit ConvBlock(ConvOptions const& options)
      : detail::FilterLayer<B, T>("ConvBlock", options) {}

  [[nodiscard]] std::string_view kind() const override { return "ConvBlock"; }

  [[nodiscard]] Shape<4> output_shape(Shape<4> input) const override {
    auto const g = this->geometry(input);
    detail::require<ShapeError>(g.cells() > 0, "ConvBlock: the input of shape ", input,
                                " leaves nothing to pool after a kernel of ", g.kernel);
    return {input[0], g.pooled_height(), g.pooled_width(), g.filters};
  }

  /// Whether this backend runs the block as one kernel on such an input.
  [[nodiscard]] bool is_fused(B& backend, Shape<4> input) const {
    if constexpr (FusesConvBlock<B, T>) {
      return can_fuse_conv_block(backend, this->geometry(input), Index{sizeof(T)});
    } else {
      return false;
    }
  }

  /// For a kernel that reads the filters itself.
  [[nodiscard]] GatedBlockCall<T> gated_call(Features input, T const* input_gates, T const* gates,
                                             T* output) const {
    return {this->geometry(input.shape()),
            input.extent(0),
            this->weight_.value.data(),
            this->bias_.value.data(),
            input.data(),
            input_gates,
            gates,
            output};
  }

  /// Sends each sample through the block of its node. It throws unless the blocks are fused, have
  /// the same options, and number at most FilterBanks::capacity.
  static Features forward_routed(std::span<ConvBlock const* const> nodes, Features input,
                                 Routes const& routes, Pass<B>& pass) {
    require_routable("forward_routed", nodes, input.shape(), routes, pass.backend());
    auto const output = pass.template take<T>(nodes[0]->output_shape(input.shape()));
    Winners const winners = pass.template take<std::uint8_t>(output.shape());
    if constexpr (FusesConvBlock<B, T>) {
      fused_conv_block(pass.backend(), ConvBlockForward<T>{nodes[0]->geometry(input.shape()),
                                                           routes, filters_of(nodes), input.data(),
                                                           output.data(), winners.data()});
    }
    pass.save(winners);
    return output;
  }

  static Out<B, T, 4> backward_routed(std::span<ConvBlock* const> nodes, Backward<B, T> const& call,
                                      Routes const& routes, Pass<B>& pass) {
    require_routable("backward_routed", nodes, call.input.shape(), routes, pass.backend());
    auto const winners = pass.template restore<Winners>();
    auto const input_gradient =
        call.wants_input_gradient ? pass.template take<T>(call.input.shape()) : Out<B, T, 4>{};
    if constexpr (FusesConvBlock<B, T>) {
      FilterBanks<T> gradients;
      for (int node = 0; ConvBlock* const block : nodes) block->enter_gradients(gradients, node++);
      fused_conv_block(
          pass.backend(),
          ConvBlockBackward<T>{nodes[0]->geometry(call.input.shape()), routes, filters_of(nodes),
                               gradients, call.input.data(), winners.data(), call.gradient.data(),
                               input_gradient.data()});
    }
    return input_gradient;
  }

 private:
  /// Even where it is not fused, a GPU adds the bias and rectifies as it pools.
  static constexpr bool pooling_rectifies = std::same_as<typename B::Tuning, tuning::Blocks>;

  static void require_routable(std::string_view operation, std::span<ConvBlock const* const> nodes,
                               Shape<4> input, Routes const& routes, B& backend) {
    constexpr Index most = FilterBanks<T>::capacity;
    detail::require(
        !nodes.empty() && routes.nodes <= std::ssize(nodes) && std::ssize(nodes) <= most, operation,
        ": there are ", nodes.size(), " blocks for ", routes.nodes,
        " nodes; each node needs one, and the most is ", most);
    for (ConvBlock const* const block : nodes) {
      block->require_initialised();
      detail::require(block->options() == nodes[0]->options(), operation,
                      ": the blocks must all have the same options");
    }
    detail::require<ShapeError>(routes.samples == input[0], operation, ": the input has shape ",
                                input, ", but there are routes for ", routes.samples, " samples");
    detail::require(nodes[0]->is_fused(backend, input), operation, ": the backend \"", B::name,
                    "\" does not fuse this block on an input of shape ", input,
                    "; put the blocks in a RoutingTree, which routes on any backend");
  }

  static FilterBanks<T const> filters_of(std::span<ConvBlock const* const> nodes) {
    FilterBanks<T const> filters;
    for (int node = 0; ConvBlock const* const block : nodes) block->enter_filters(filters, node++);
    return filters;
  }

  Features compute(Features input, Pass<B>& pass) const override {
    if (is_fused(pass.backend(), input.shape())) {
      ConvBlock const* const alone[] = {this};
      return forward_routed(alone, input, {.samples = input.extent(0)}, pass);
    }
    B& backend = pass.backend();
    Workspace scratch(backend);
    auto const output = pass.template take<T>(output_shape(input.shape()));
    Winners const winners = pass.template take<std::uint8_t>(output.shape());
    if constexpr (pooling_rectifies) {
      auto const g = this->geometry(input.shape());
      auto const products = scratch.template take<T>(detail::conv_output_shape(input.extent(0), g));
      detail::multiply_patches(backend, g, input, this->weight_.value, products);
      backend.for_each(input.extent(0) * g.cells(), g.filters,
                       detail::FindOneWinner<T>{
                           detail::PixelGrid(products.shape()), detail::PixelGrid(output.shape()),
                           detail::Windows{2, 2, 0}, products.data(), output.data(), winners.data(),
                           this->bias_.value.data()});
    } else {
      // ReLU and max commute, and pooling first leaves a quarter as much to rectify.
      max_pool(backend, this->convolve(input, scratch), output, winners);
      relu(backend, output, output);
    }
    pass.save(winners);
    return output;
  }

  Features differentiate(Backward<B, T> const& call, Pass<B>& pass) override {
    if (is_fused(pass.backend(), call.input.shape())) {
      ConvBlock* const alone[] = {this};
      return backward_routed(alone, call, {.samples = call.input.extent(0)}, pass);
    }
    Workspace scratch(pass.backend());
    auto const unpooled = scratch.template take<T>(
        detail::conv_output_shape(call.input.extent(0), this->geometry(call.input.shape())));
    Features pooled = call.gradient;
    if constexpr (!pooling_rectifies) {
      auto const positive = scratch.template take<T>(pooled.shape());
      relu_backward(pass.backend(), call.output, call.gradient, positive);
      pooled = positive;
    }
    max_pool_backward(pass.backend(), pass.template restore<Winners>(), pooled, unpooled);
    return this->convolve_backward(call.input, unpooled, call.wants_input_gradient, pass);
  }
};

}  // namespace ccnn
