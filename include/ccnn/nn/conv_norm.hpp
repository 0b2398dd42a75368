// A convolution with no bias, batch normalisation, and optionally ReLU. In inference the three
// take one pass where the backend has a convolution of its own, and otherwise a product and a pass.
#pragma once

#include "ccnn/nn/batch_norm.hpp"
#include "ccnn/nn/conv2d.hpp"

namespace ccnn {

template <Backend B, Real T>
class Residual;

/// Its shapes are those of Conv2d.
template <Backend B, Real T = float>
class ConvNorm final : public detail::FilterLayer<B, T> {
  using Base = detail::FilterLayer<B, T>;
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
    B& backend = pass.backend();
    auto const output = pass.template take<T>(this->output_shape(input.shape()));
    if (detail::has_tuned_convolution<T>(backend)) {
      conv2d(backend, input, this->weight_.value, this->bias_.value, output, this->step());
    } else {
      multiply(backend, input, output);
    }
    pass.save(output);
    return norm_.forward(output, pass);
  }

  /// With a shortcut, shaped like the output, this gives relu(output + shortcut).
  Features infer(Features input, T const* shortcut, Pass<B>& pass) const {
    B& backend = pass.backend();
    if (this->fuses(backend)) {
      return this->convolve_fused(input, shortcut, this->options().relu || shortcut != nullptr,
                                  pass, [&](detail::FusedConvCall<T>& call, Workspace<B>& memory) {
                                    auto const map = norm_.inference_map(memory);
                                    call.scales = map.scale.data();
                                    call.biases = map.shift.data();
                                  });
    }
    auto const output = pass.template take<T>(this->output_shape(input.shape()));
    detail::ChannelMap<T> rest;
    if (detail::has_tuned_convolution<T>(backend)) {
      convolve_folded(backend, input, output);
      if (shortcut == nullptr) return output;
    } else {
      multiply(backend, input, output);
      rest = norm_.by_running_moments();
    }
    rest.addend = shortcut;
    rest.relu = rest.relu || shortcut != nullptr;
    detail::map_channels(backend, rest, output, output);
    return output;
  }

  void multiply(B& backend, Features input, Out<B, T, 4> output) const {
    detail::multiply_patches(backend, this->geometry(input.shape()), input, this->weight_.value,
                             output);
  }

  void convolve_folded(B& backend, Features input, Out<B, T, 4> output) const {
    Workspace scratch(backend);
    auto const map = norm_.inference_map(scratch);
    auto const folded = scratch.template take<T>(this->weight_.value.shape());
    Index const taps = folded[0].size();
    backend.for_each(
        folded.extent(0), taps,
        detail::ScaleRows<T>{this->weight_.value.data(), map.scale.data(), folded.data(), taps});
    conv2d(backend, input, folded, map.shift, output, this->step(), this->options().relu);
  }

  Features differentiate(Backward<B, T> const& call, Pass<B>& pass) override {
    Features const of_norm = this->before_relu(call, pass);
    Features const gradient = norm_.backward_to_input(of_norm, pass);
    if (this->options().relu) detail::give_back(pass, of_norm);
    detail::give_back(pass, pass.template restore<Features>());
    detail::add_weight_gradient(pass.backend(), this->geometry(call.input.shape()), call.input,
                                gradient, this->weight_.gradient.view());
    Features const input_gradient = call.wants_input_gradient
                                        ? this->back_to_input(call.input.shape(), gradient, pass)
                                        : Features();
    detail::give_back(pass, gradient);
    return input_gradient;
  }

  BatchNorm<B, T> norm_;
};

}  // namespace ccnn
