// A fully connected layer, y = W x + b. It flattens whatever it is given.
#pragma once

#include "ccnn/backend/conv_block_call.hpp"
#include "ccnn/nn/layer.hpp"

namespace ccnn {
namespace detail {
template <Backend B, Real T>
struct RoutedLinear;
}  // namespace detail

/// An input with `from` values in each sample becomes (n, 1, 1, to).
template <Backend B, Real T = float>
class Linear final : public Layer<B, T> {
 public:
  struct Options {
    Index from = 0;  ///< The values in a sample of the input.
    Index to = 0;    ///< The values in a sample of the output.

    void fields(auto&& visit) { visit("from", from, "to", to); }
  };

  explicit Linear(Options options) : options_(options) {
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
  friend struct detail::Banks<T>;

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

  In<B, T, 4> compute(In<B, T, 4> input, Pass<B>& pass) const override {
    auto const output = pass.template take<T>(output_shape(input.shape()));
    assign(pass.backend(), output.rows(), bias_.value);
    matmul(pass.backend(), input.rows(), weight_.value.view().transposed(), output.rows(),
           {.accumulate = true});
    return output;
  }

  In<B, T, 4> differentiate(Backward<B, T> const& call, Pass<B>& pass) override {
    matmul(pass.backend(), call.gradient.rows().transposed(), call.input.rows(),
           weight_.gradient.view(), {.accumulate = true});
    detail::add_column_sums(pass.backend(), call.gradient.rows(), bias_.gradient.view());
    if (!call.wants_input_gradient) return {};
    auto const input_gradient = pass.template take<T>(call.input.shape());
    matmul(pass.backend(), call.gradient.rows(), weight_.value, input_gradient.rows());
    return input_gradient;
  }

  Options options_;
  Weights<B, T, 2> weight_;
  Weights<B, T, 1> bias_;
};

}  // namespace ccnn
