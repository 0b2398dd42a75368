// Convolution, ReLU and 2×2 max pooling as one layer. Where the backend fuses the three, its
// kernel runs; otherwise, and as that kernel's oracle, they run one after another.
#pragma once

#include "ccnn/nn/conv2d.hpp"
#include "ccnn/nn/detail/block_norm.hpp"
#include "ccnn/nn/factory.hpp"
#include "ccnn/nn/max_pool.hpp"

namespace ccnn {

namespace detail {
template <Backend B, Real T>
class TreeLevel;
}  // namespace detail

/// What a ConvBlock does between its pooling and its ReLU.
enum class Norm : std::uint8_t {
  none,
  /// Batch normalisation with a learnt shift, until fold() takes it into the filters. The blocks of
  /// a tree's level share one, whose statistics are over the whole batch.
  batch,
};

/// A node's layer, Eq. (6) of the tree paper with the max pooling that follows it: (n, height,
/// width, from) becomes (n, h / 2, w / 2, to), rounded down, where the convolution leaves h × w.
template <Backend B, Real T = float>
class ConvBlock final : public detail::FilterLayer<B, T> {
  using Features = In<B, T, 4>;
  using Base = detail::FilterLayer<B, T>;
  using Winners = Out<B, std::uint8_t, 4>;

 public:
  explicit ConvBlock(ConvOptions const& options, Norm norm = Norm::none)
      : Base("ConvBlock", options), rectifies_(norm == Norm::none) {
    if (!rectifies_) norm_ = std::make_unique<detail::BlockNorm<B, T>>(options.to);
  }

  /// For a LayerFactory.
  static ConvBlock rebuild(Blueprint blueprint, LayerFactory<B, T> const& /*factory*/) {
    Norm const norm = blueprint.options.erase("batch_norm") > 0 ? Norm::batch : Norm::none;
    return ConvBlock(blueprint.read<ConvOptions>(), norm);
  }

  /// Whether it has a batch norm that is still to be folded.
  [[nodiscard]] bool is_normalised() const { return !rectifies_; }

  [[nodiscard]] std::string_view kind() const override { return "ConvBlock"; }

  [[nodiscard]] Blueprint blueprint() const override {
    auto whole = Base::blueprint();
    if (is_normalised()) whole.options["batch_norm"] = 1;
    return whole;
  }

  [[nodiscard]] Shape<4> output_shape(Shape<4> input) const override {
    auto const g = this->geometry(input);
    detail::require<ShapeError>(g.cells() > 0, "ConvBlock: the input of shape ", input,
                                " leaves nothing to pool after a kernel of ", g.kernel);
    return {input[0], g.pooled_height(), g.pooled_width(), g.filters};
  }

  [[nodiscard]] detail::GatedBlockCall<T> gated_call(Features input, T const* input_gates,
                                                     T const* gates, T* output) const {
    return {this->geometry(input.shape()),
            input.extent(0),
            this->weight_.value.data(),
            this->bias_.value.data(),
            input.data(),
            input_gates,
            gates,
            output};
  }

 private:
  friend class detail::TreeLevel<B, T>;
  friend struct detail::Banks<T>;

  void set_up(B& backend, Random random) override {
    Base::set_up(backend, random);
    if (norm_) norm_->initialise(backend);
  }

  void list_parameters(ParameterList<B, T>& list) override {
    Base::list_parameters(list);
    if (!norm_) return;
    list.add("norm", norm_->parameters());
    detail::ListInternals::folds(list).emplace_back([this](B& backend) {
      take_in(backend, *norm_);
      backend.synchronise();
      norm_.reset();
    });
  }

  void take_in(B& backend, detail::BlockNorm<B, T> const& norm) {
    norm.fold_into(backend, this->weight_.value.view().rows(), this->bias_.value);
    rectifies_ = true;
  }

  /// Whether this backend runs the block as one kernel on such an input.
  [[nodiscard]] bool is_fused(B& backend, Shape<4> input) const {
    if constexpr (detail::FusesConvBlock<B, T>) {
      return can_fuse_conv_block(backend, this->geometry(input), Index{sizeof(T)});
    } else {
      return false;
    }
  }

  /// Sends each sample through the block of its node. The blocks must be fused, have
  /// the same options, and number at most FilterBanks::capacity.
  static Features forward_routed(std::span<ConvBlock const* const> nodes, Features input,
                                 Routes const& routes, Pass<B>& pass) {
    auto const output = pass.template take<T>(nodes[0]->output_shape(input.shape()));
    Winners const winners = pass.template take<std::uint8_t>(output.shape());
    if constexpr (detail::FusesConvBlock<B, T>) {
      fused_conv_block(
          pass.backend(),
          detail::ConvBlockForward<T>{nodes[0]->geometry(input.shape()), routes,
                                      detail::Banks<T>::values(nodes), input.data(), output.data(),
                                      winners.data(), nodes[0]->rectifies_ ? 0 : -T{HUGE_VALF}});
    }
    pass.save(winners);
    return output;
  }

  static Out<B, T, 4> backward_routed(std::span<ConvBlock* const> nodes, Backward<B, T> const& call,
                                      Routes const& routes, Pass<B>& pass) {
    auto const winners = pass.template restore<Winners>();
    auto const input_gradient =
        call.wants_input_gradient ? pass.template take<T>(call.input.shape()) : Out<B, T, 4>{};
    if constexpr (detail::FusesConvBlock<B, T>) {
      fused_conv_block(pass.backend(),
                       detail::ConvBlockBackward<T>{nodes[0]->geometry(call.input.shape()), routes,
                                                    detail::Banks<T>::values(nodes),
                                                    detail::Banks<T>::gradients(nodes),
                                                    call.input.data(), winners.data(),
                                                    call.gradient.data(), input_gradient.data()});
    }
    return input_gradient;
  }

  /// Even where it is not fused, a GPU adds the bias and rectifies as it pools.
  [[nodiscard]] bool pooling_rectifies() const { return detail::IsGpu<B> && rectifies_; }

  Features compute(Features input, Pass<B>& pass) const override {
    Features const pooled = pool(input, pass);
    return norm_ ? norm_->forward(pooled, pass) : pooled;
  }

  Features differentiate(Backward<B, T> const& call, Pass<B>& pass) override {
    Backward<B, T> of_pooling = call;
    if (norm_) of_pooling.gradient = norm_->backward(call.output, call.gradient, pass);
    return unpool(of_pooling, pass);
  }

  Features pool(Features input, Pass<B>& pass) const {
    if (is_fused(pass.backend(), input.shape())) {
      ConvBlock const* const alone[] = {this};
      return forward_routed(alone, input, {.samples = input.extent(0)}, pass);
    }
    B& backend = pass.backend();
    Workspace scratch(backend);
    auto const output = pass.template take<T>(output_shape(input.shape()));
    Winners const winners = pass.template take<std::uint8_t>(output.shape());
    if (pooling_rectifies()) {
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
      detail::max_pool(backend, this->convolve(input, scratch), output, winners, {2, 2, 0});
      if (rectifies_) assign(backend, output, map(detail::Rectify{}, output));
    }
    pass.save(winners);
    return output;
  }

  Features unpool(Backward<B, T> const& call, Pass<B>& pass) {
    if (is_fused(pass.backend(), call.input.shape())) {
      ConvBlock* const alone[] = {this};
      return backward_routed(alone, call, {.samples = call.input.extent(0)}, pass);
    }
    Workspace scratch(pass.backend());
    auto const unpooled = scratch.template take<T>(
        detail::conv_output_shape(call.input.extent(0), this->geometry(call.input.shape())));
    Features pooled = call.gradient;
    if (rectifies_ && !pooling_rectifies()) pooled = detail::relu_backward(call, scratch);
    detail::max_pool_backward(pass.backend(), pass.template restore<Winners>(), pooled, unpooled,
                              {2, 2, 0});
    return this->convolve_backward(call.input, unpooled, call.wants_input_gradient, pass);
  }

  bool rectifies_;
  std::unique_ptr<detail::BlockNorm<B, T>> norm_;  ///< Null also if a tree's level has taken it.
};

}  // namespace ccnn
