// The convolution layer.
#pragma once

#include "ccnn/nn/detail/convolution.hpp"

namespace ccnn {

struct ConvOptions {
  Index from = 0;    ///< Input channels.
  Index to = 0;      ///< Filters.
  Index kernel = 3;  ///< The side of a square filter.
  Index stride = 1;
  Index padding = 0;  ///< Zeros on every side.
  bool relu = false;  ///< Applies ReLU in the same pass. A ConvBlock always does.

  void fields(auto&& visit) {
    visit("from", from, "to", to, "kernel", kernel, "stride", stride, "padding", padding, "relu",
          relu);
  }

  friend bool operator==(ConvOptions const&, ConvOptions const&) = default;
};

namespace detail {

/// What the convolution layers share: the options, the filters and their gradients.
template <Backend B, Real T>
class FilterLayer : public Layer<B, T> {
 public:
  using Options = ConvOptions;

  [[nodiscard]] ConvOptions const& options() const { return options_; }
  [[nodiscard]] Blueprint blueprint() const override { return this->blueprint_of(options_); }

  [[nodiscard]] Shape<4> output_shape(Shape<4> input) const override {
    return conv_output_shape(input[0], geometry(input));
  }

  [[nodiscard]] Index multiply_adds(Shape<4> input) const override {
    auto const g = geometry(input);
    return conv_output_shape(1, g).size() * g.taps();
  }

 protected:
  FilterLayer(std::string_view kind, ConvOptions const& options) : options_(options) {
    require_positive(kind, "from", options.from);
    require_positive(kind, "to", options.to);
    require_positive(kind, "kernel", options.kernel);
    require_positive(kind, "stride", options.stride);
    require(options.padding >= 0, kind, ": padding must not be negative, not ", options.padding);
  }

  [[nodiscard]] ConvGeometry geometry(Shape<4> input) const {
    return conv_geometry(this->kind(), input, weight_shape(), options_.stride, options_.padding);
  }

  In<B, T, 4> convolve(In<B, T, 4> input, Workspace<B>& memory) const {
    auto const g = geometry(input.shape());
    auto const output = memory.template take<T>(conv_output_shape(input.extent(0), g));
    conv2d(memory.backend(), g, input, weight_.value, bias_.value, output, options_.relu);
    return output;
  }

  /// Whether convolve_fused() may be called.
  static bool fuses(B& backend) { return PacksFilters<B, T> && has_tuned_convolution<T>(backend); }

  /// What follows a fused convolution, in this order.
  struct Finish {
    T const* addend = nullptr;
    bool relu = false;
    bool gelu = false;
  };

  /// finish(scale · convolution + shift) in one pass. fold(call, memory) sets the call's
  /// scales and biases, and is not asked where the pass has the packed filters already.
  In<B, T, 4> convolve_fused(In<B, T, 4> input, Finish finish, Pass<B>& pass,
                             [[maybe_unused]] auto const& fold) const {
    auto const g = geometry(input.shape());
    auto const output = pass.template take<T>(conv_output_shape(input.extent(0), g));
    [[maybe_unused]] FusedConvCall<T> call{{g, input.extent(0), input.data(), weight_.value.data(),
                                            bias_.value.data(), output.data(), finish.relu}};
    call.addend = finish.addend;
    call.gelu = finish.gelu;
    if constexpr (PacksFilters<B, T>) {
      if (output.empty()) return output;
      B& backend = pass.backend();
      Workspace scratch(backend);
      if (auto* const kept = KeepingFilters<B>::in(pass); kept != nullptr) {
        call.packed = kept->template of<T>(this, packed_layout(backend, call), backend, [&](T* to) {
          fold(call, scratch);
          pack_filters(backend, call, to);
        });
      } else {
        fold(call, scratch);
      }
      fused_convolution(backend, call);
    }
    return output;
  }

  /// The layer's own convolution, by packed filters where the backend has them.
  In<B, T, 4> convolve_packed(In<B, T, 4> input, Pass<B>& pass) const {
    if (!fuses(pass.backend())) return convolve(input, pass);
    return convolve_fused(input, {.relu = options_.relu}, pass, [](auto&... /*call*/) {});
  }

  /// The gradient of what the ReLU was given, if there is one.
  In<B, T, 4> before_relu(Backward<B, T> const& call, Pass<B>& pass) const {
    return options_.relu ? In<B, T, 4>(relu_backward(call, pass)) : call.gradient;
  }

  In<B, T, 4> convolve_backward(In<B, T, 4> input, In<B, T, 4> gradient, bool wants_input_gradient,
                                Pass<B>& pass) {
    add_weight_gradient(pass.backend(), geometry(input.shape()), input, gradient,
                        weight_.gradient.view());
    add_column_sums(pass.backend(), positions_of(gradient), bias_.gradient.view());
    if (!wants_input_gradient) return {};
    return back_to_input(input.shape(), gradient, pass);
  }

  In<B, T, 4> back_to_input(Shape<4> input, In<B, T, 4> gradient, Pass<B>& pass) const {
    auto const input_gradient = pass.template take<T>(input);
    conv2d_backward_to_input(pass.backend(), geometry(input), weight_.value, gradient,
                             input_gradient);
    return input_gradient;
  }

  [[nodiscard]] Shape<4> weight_shape() const {
    return {options_.to, options_.kernel, options_.kernel, options_.from};
  }

  /// He's variance of 2 / taps keeps the activations' scale through a ReLU.
  void set_up(B& backend, Random random) override {
    weight_.reset(backend, weight_shape());
    bias_.reset(backend, {options_.to});
    auto const taps = static_cast<double>(weight_shape().with(0, 1).size());
    fill_uniform(backend, weight_.value.view(), random.fork("weight"), std::sqrt(6 / taps));
  }

  void list_parameters(ParameterList<B, T>& list) override {
    list.add("weight", weight_);
    list.add("bias", bias_, Role::bias);
  }

  Weights<B, T, 4> weight_;
  Weights<B, T, 1> bias_;

 private:
  ConvOptions options_;
};

}  // namespace detail

/// (n, height, width, from) becomes (n, height′, width′, to), where each side s becomes
/// (s + 2 · padding − kernel) / stride + 1, rounded down.
template <Backend B, Real T = float>
class Conv2d final : public detail::FilterLayer<B, T> {
  using Features = In<B, T, 4>;

 public:
  explicit Conv2d(ConvOptions const& options) : detail::FilterLayer<B, T>("Conv2d", options) {}

  [[nodiscard]] std::string_view kind() const override { return "Conv2d"; }

 private:
  [[nodiscard]] bool is_self_contained() const override { return true; }
  [[nodiscard]] bool has_lasting_weights() const override { return true; }

  Features compute(Features input, Pass<B>& pass) const override {
    return this->convolve_packed(input, pass);
  }

  Features differentiate(Backward<B, T> const& call, Pass<B>& pass) override {
    Features const gradient = this->before_relu(call, pass);
    Features const input_gradient =
        this->convolve_backward(call.input, gradient, call.wants_input_gradient, pass);
    if (this->options().relu) detail::give_back(pass, gradient);
    return input_gradient;
  }
};

}  // namespace ccnn
