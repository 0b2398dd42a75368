// The rectifier, max(x, 0). NaN passes through, so that it reaches the loss and is reported.
#pragma once

#include "ccnn/nn/layer.hpp"

namespace ccnn {
namespace detail {

struct Rectify {
  template <Real T>
  CCNN_HD T operator()(T x) const {
    return x <= 0 ? 0 : x;
  }
};

struct WherePositive {
  template <Real T>
  CCNN_HD T operator()(T output, T gradient) const {
    return output > 0 ? gradient : 0;
  }
};

}  // namespace detail

/// The two arrays have the same shape.
template <Backend B, Real T, int Rank>
void relu(B& backend, In<B, T, Rank + 0> input, Out<B, T, Rank> output) {
  detail::require_shape("relu", "the output", output.shape(), input.shape(), "the input",
                        input.shape());
  assign(backend, output, map(detail::Rectify{}, input));
}

/// Overwrites the input's gradient, given the output of relu() and its gradient.
template <Backend B, Real T, int Rank>
void relu_backward(B& backend, In<B, T, Rank + 0> output, In<B, T, Rank + 0> gradient,
                   Out<B, T, Rank> input_gradient) {
  detail::require_shape("relu_backward", "the gradient", gradient.shape(), output.shape(),
                        "the output", output.shape());
  assign(backend, input_gradient, map(detail::WherePositive{}, output, gradient));
}

template <Backend B, Real T = float>
class Relu final : public Layer<B, T> {
  using Features = In<B, T, 4>;

 public:
  [[nodiscard]] std::string_view kind() const override { return "Relu"; }
  [[nodiscard]] Shape<4> output_shape(Shape<4> input) const override { return input; }

 private:
  [[nodiscard]] bool is_self_contained() const override { return true; }

  Features compute(Features input, Pass<B>& pass) const override {
    auto const output = pass.template take<T>(input.shape());
    relu(pass.backend(), input, output);
    return output;
  }

  Features differentiate(Backward<B, T> const& call, Pass<B>& pass) override {
    auto const input_gradient = pass.template take<T>(call.input.shape());
    relu_backward(pass.backend(), call.output, call.gradient, input_gradient);
    return input_gradient;
  }
};

}  // namespace ccnn
