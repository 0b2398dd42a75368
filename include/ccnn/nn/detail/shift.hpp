// Adds a fixed number to each channel.
#pragma once

#include "ccnn/nn/layer.hpp"

namespace ccnn::detail {

/// The numbers start at 0, and no optimiser moves them. The shape stays the same.
template <Backend B, Real T = float>
class Shift final : public Layer<B, T> {
 public:
  struct Options {
    Index channels = 0;

    void fields(auto&& visit) { visit("channels", channels); }
  };

  explicit Shift(Options const& options) : options_(options) {
    require_positive("Shift", "channels", options.channels);
  }

  /// Sets the numbers (channels), such as to minus the features' mean.
  void start_from(B& backend, In<B, T, 1> shift) {
    this->require_initialised();
    assign(backend, shift_, shift);
  }

  [[nodiscard]] std::string_view kind() const override { return "Shift"; }
  [[nodiscard]] Blueprint blueprint() const override { return Blueprint::of(kind(), options_); }

  [[nodiscard]] Shape<4> output_shape(Shape<4> input) const override {
    require_shape(kind(), "the input", input, input.with(3, options_.channels), "the shift",
                  Shape{options_.channels});
    return input;
  }

 private:
  void set_up(B& backend, Random /*random*/) override {
    reset_to_zeros(backend, shift_, Shape{options_.channels});
  }

  void list_parameters(ParameterList<B, T>& list) override { list.add("shift", shift_); }

  In<B, T, 4> compute(In<B, T, 4> input, Pass<B>& pass) const override {
    auto const output = pass.template take<T>(input.shape());
    assign(pass.backend(), output, input + shift_);
    return output;
  }

  In<B, T, 4> differentiate(Backward<B, T> const& call, Pass<B>& /*pass*/) override {
    return call.gradient;
  }

  Options options_;
  TensorOn<B, T, 1> shift_;
};

}  // namespace ccnn::detail
