// A convolution with no bias, batch normalisation, and optionally ReLU. In inference the three
// take one pass where the backend packs its filters, and otherwise a product and a pass.
#pragma once

#include "ccnn/nn/batch_norm.hpp"
#include "ccnn/nn/conv2d.hpp"
#include "ccnn/nn/sequential.hpp"

namespace ccnn::detail {

/// Its shapes are those of Conv2d.
template <Backend B, Real T = float>
class ConvNorm final : public FilterLayer<B, T> {
  using Base = FilterLayer<B, T>;
  using Features = In<B, T, 4>;

 public:
  explicit ConvNorm(ConvOptions const& options)
      : Base("ConvNorm", options), norm_({.channels = options.to}) {
    norm_.rectifies_ = options.relu;
  }

  [[nodiscard]] std::string_view kind() const override { return "ConvNorm"; }

 private:
  friend class Residual<B, T>;

  void set_up(B& backend, Random random) override {
    Base::set_up(backend, random);
    norm_.initialise(backend, random);
  }

  /// The convolution's own bias stays zero.
  void list_parameters(ParameterList<B, T>& list) override {
    list.add("weight", this->weight_);
    list.add("norm", norm_.parameters());
  }

  [[nodiscard]] bool is_self_contained() const override { return true; }
  [[nodiscard]] bool has_lasting_weights() const override { return true; }

  Features compute(Features input, Pass<B>& pass) const override {
    if (!pass.is_training()) return infer(input, nullptr, pass);
    auto const output = multiply(input, pass);
    pass.save(output);
    return norm_.forward(output, pass);
  }

  /// With a shortcut, shaped like the output, this gives relu(output + shortcut).
  Features infer(Features input, T const* shortcut, Pass<B>& pass) const {
    if (this->fuses(pass.backend())) {
      return this->convolve_fused(
          input, {.addend = shortcut, .relu = this->options().relu || shortcut != nullptr}, pass,
          [&](auto& call, auto& memory) { norm_.fold_into(call, memory); });
    }
    auto const output = multiply(input, pass);
    ChannelMap<T> rest = norm_.by_running_moments();
    rest.addend = shortcut;
    rest.relu = rest.relu || shortcut != nullptr;
    map_channels(pass.backend(), rest, output, output);
    return output;
  }

  Out<B, T, 4> multiply(Features input, Pass<B>& pass) const {
    auto const g = this->geometry(input.shape());
    auto const output = pass.template take<T>(conv_output_shape(input.extent(0), g));
    if (has_tuned_convolution<T>(pass.backend())) {
      conv2d(pass.backend(), g, input, this->weight_.value, this->bias_.value, output);
    } else {
      multiply_patches(pass.backend(), g, input, this->weight_.value, output);
    }
    return output;
  }

  Features differentiate(Backward<B, T> const& call, Pass<B>& pass) override {
    Features const of_norm = this->before_relu(call, pass);
    Features const gradient = norm_.backward_to_input(of_norm, pass);
    if (this->options().relu) give_back(pass, of_norm);
    give_back(pass, pass.template restore<Features>());
    add_weight_gradient(pass.backend(), this->geometry(call.input.shape()), call.input, gradient,
                        this->weight_.gradient.view());
    Features const input_gradient = call.wants_input_gradient
                                        ? this->back_to_input(call.input.shape(), gradient, pass)
                                        : Features();
    give_back(pass, gradient);
    return input_gradient;
  }

  BatchNorm<B, T> norm_;
};

}  // namespace ccnn::detail
