// Reduces the channels by a matrix with orthonormal columns. The output depends on that basis and
// not just on its span, so the weight is a Stiefel point.
#pragma once

#include "ccnn/nn/convolution.hpp"
#include "grassmann/manifold/manifolds.hpp"

namespace grassmann {

struct ProjectionOptions {
  Index from = 0;
  Index to = 0;
};

template <Backend B, Real T = float>
class Projection final : public ccnn::Layer<B, T> {
  using Features = In<B, T, 4>;

 public:
  explicit Projection(ProjectionOptions options) : shape_{options.from, options.to} {
    detail::require<ShapeError>(0 < options.to && options.to <= options.from,
                                "Projection: cannot reduce ", options.from, " channels to ",
                                options.to);
  }

  [[nodiscard]] std::string_view kind() const override { return "Projection"; }

  [[nodiscard]] Shape<4> output_shape(Shape<4> input) const override {
    detail::require_shape("Projection", "the input", input, input.with(3, shape_[0]), "the weight",
                          shape_);
    return input.with(3, shape_[1]);
  }

  [[nodiscard]] Index multiply_adds(Shape<4> input) const override {
    return input[1] * input[2] * shape_.size();
  }

 private:
  void set_up(B& backend, ccnn::Random random) override {
    weight_.reset(backend, shape_);
    random_points(backend, weight_.value.view().repeated(1), random.fork("weight"));
  }

  void list_parameters(ccnn::ParameterList<B, T>& list) override {
    list.add("weight", weight_, ccnn::Role::weight, &stiefel_manifold<B, T>);
  }

  Features compute(Features input, ccnn::Pass<B>& pass) const override {
    auto const output = pass.template take<T>(output_shape(input.shape()));
    ccnn::matmul(pass.backend(), detail::positions_of(input), weight_.value,
                 detail::positions_of(output));
    return output;
  }

  Features differentiate(ccnn::Backward<B, T> const& call, ccnn::Pass<B>& pass) override {
    auto const gradient = detail::positions_of(call.gradient);
    ccnn::matmul(pass.backend(), detail::positions_of(call.input).transposed(), gradient,
                 weight_.gradient.view(), {.accumulate = true});
    if (!call.wants_input_gradient) return {};
    auto const input_gradient = pass.template take<T>(call.input.shape());
    ccnn::matmul(pass.backend(), gradient, weight_.value.view().transposed(),
                 detail::positions_of(input_gradient));
    return input_gradient;
  }

  Shape<2> shape_;
  ccnn::Weights<B, T, 2> weight_;
};

}  // namespace grassmann
