// A fully connected layer, y = W x + b. It flattens whatever it is given.
#pragma once

#include <cmath>

#include "ccnn/nn/layer.hpp"

namespace ccnn {
namespace detail {
template <Backend B, Real T>
struct RoutedLinear;
}  // namespace detail

/// input (n, from), weight (to, from), bias (to), output (n, to).
template <Backend B, Real T>
void linear(B& backend, In<B, T, 2> input, In<B, T, 2> weight, In<B, T, 1> bias,
            Out<B, T, 2> output) {
  detail::require_shape("linear", "the input", input.shape(), {input.extent(0), weight.extent(1)},
                        "the weight", weight.shape());
  detail::require_shape("linear", "the bias", bias.shape(), {weight.extent(0)}, "the weight",
                        weight.shape());
  detail::require_shape("linear", "the output", output.shape(), {input.extent(0), weight.extent(0)},
                        "the weight", weight.shape());
  assign(backend, output, bias);
  matmul(backend, input, weight.transposed(), output, {.accumulate = true});
}

/// Adds to the gradients of the weight and the bias. The input's is matmul(gradient, weight).
template <Backend B, Real T>
void linear_backward(B& backend, In<B, T, 2> input, In<B, T, 2> gradient,
                     Out<B, T, 2> weight_gradient, Out<B, T, 1> bias_gradient) {
  matmul(backend, gradient.transposed(), input, weight_gradient, {.accumulate = true});
  add_column_sums(backend, gradient, bias_gradient);
}

struct LinearOptions {
  Index from = 0;  ///< The values in a sample of the input.
  Index to = 0;    ///< The values in a sample of the output.

  void fields(auto&& visit) {
    visit("from", from);
    visit("to", to);
  }
};

/// An input with `from` values in each sample becomes (n, 1, 1, to).
template <Backend B, Real T = float>
class Linear final : public Layer<B, T> {
  using Features = In<B, T, 4>;

 public:
  using Options = LinearOptions;

  explicit Linear(LinearOptions options) : options_(options) {
    detail::require_positive("Linear", "from", options.from);
    detail::require_positive("Linear", "to", options.to);
  }

  [[nodiscard]] std::string_view kind() const override { return "Linear"; }
  [[nodiscard]] Blueprint blueprint() const override { return Blueprint::of(kind(), options_); }

  [[nodiscard]] Shape<4> output_shape(Shape<4> input) const override {
    detail::require<ShapeError>(
        input.with(0, 1).size() == options_.from, "Linear: the input of shape ", input, " has ",
        input.with(0, 1).size(), " values in each sample, but the weight of shape ",
        Shape{options_.to, options_.from}, " takes ", options_.from);
    return {input[0], 1, 1, options_.to};
  }

  [[nodiscard]] Index multiply_adds(Shape<4> /*input*/) const override {
    return options_.from * options_.to;
  }

 private:
  friend struct detail::RoutedLinear<B, T>;

  void set_up(B& backend, Random random) override {
    weight_.reset(backend, {options_.to, options_.from});
    bias_.reset(backend, {options_.to});
    fill_uniform(backend, weight_.value.view(), random.fork("weight"),
                 std::sqrt(3.0 / static_cast<double>(options_.from)));
  }

  void list_parameters(ParameterList<B, T>& list) override {
    list.add("weight", weight_);
    list.add("bias", bias_, Role::bias);
  }

  Features compute(Features input, Pass<B>& pass) const override {
    auto const output = pass.template take<T>(output_shape(input.shape()));
    linear(pass.backend(), input.rows(), weight_.value, bias_.value, output.rows());
    return output;
  }

  Features differentiate(Backward<B, T> const& call, Pass<B>& pass) override {
    linear_backward(pass.backend(), call.input.rows(), call.gradient.rows(),
                    weight_.gradient.view(), bias_.gradient.view());
    if (!call.wants_input_gradient) return {};
    auto const input_gradient = pass.template take<T>(call.input.shape());
    matmul(pass.backend(), call.gradient.rows(), weight_.value, input_gradient.rows());
    return input_gradient;
  }

  LinearOptions options_;
  Weights<B, T, 2> weight_;
  Weights<B, T, 1> bias_;
};

}  // namespace ccnn
