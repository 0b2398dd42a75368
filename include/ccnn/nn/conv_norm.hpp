// A convolution with no bias, batch normalisation, and optionally ReLU. Inference folds the
// normalisation into the weights, so the three take one pass.
#pragma once

#include "ccnn/nn/batch_norm.hpp"
#include "ccnn/nn/conv2d.hpp"

namespace ccnn {

template <Backend B, Real T = float>
class ConvNorm final : public detail::FilterLayer<B, T> {
  using Base = detail::FilterLayer<B, T>;
  using Features = In<B, T, 4>;

 public:
  explicit ConvNorm(ConvOptions const& options)
      : Base("ConvNorm", options), norm_({.channels = options.to}) {}

  [[nodiscard]] std::string_view kind() const override { return "ConvNorm"; }

 private:
  void set_up(B& backend, Random random) override {
    Base::set_up(backend, random);
    norm_.initialise(backend, random);
  }

  /// The convolution's own bias stays zero.
  void list_parameters(ParameterList<B, T>& list) override {
    list.add("weight", this->weight_);
    list.add("norm", norm_.parameters());
  }

  Features compute(Features input, Pass<B>& pass) const override {
    auto const output = pass.template take<T>(this->output_shape(input.shape()));
    bool const rectified = this->options().relu;
    if (pass.is_training()) {
      conv2d(pass.backend(), input, this->weight_.value, this->bias_.value, output, this->step());
      Features const normalised = norm_.forward(output, pass);
      if (!rectified) return normalised;
      auto const positive = pass.template take<T>(output.shape());
      relu(pass.backend(), normalised, positive);
      return positive;
    }
    Workspace scratch(pass.backend());
    auto const map = norm_.inference_map(scratch);
    auto const folded = scratch.template take<T>(this->weight_.value.shape());
    Index const taps = folded[0].size();
    pass.backend().for_each(
        folded.extent(0), taps,
        detail::ScaleRows<T>{this->weight_.value.data(), map.scale.data(), folded.data(), taps});
    conv2d(pass.backend(), input, folded, map.shift, output, this->step(), rectified);
    return output;
  }

  Features differentiate(Backward<B, T> const& call, Pass<B>& pass) override {
    Features const gradient = norm_.backward_to_input(this->before_relu(call, pass), pass);
    return this->convolve_backward(call.input, gradient, call.wants_input_gradient, pass);
  }

  BatchNorm<B, T> norm_;
};

}  // namespace ccnn
