// The mean over all positions: (n, height, width, c) becomes (n, 1, 1, c).
#pragma once

#include "ccnn/nn/detail/positions.hpp"
#include "ccnn/nn/layer.hpp"

namespace ccnn {

template <Backend B, Real T = float>
class AveragePool final : public Layer<B, T> {
 public:
  [[nodiscard]] std::string_view kind() const override { return "AveragePool"; }
  [[nodiscard]] Shape<4> output_shape(Shape<4> input) const override {
    return {input[0], 1, 1, input[3]};
  }

 private:
  In<B, T, 4> compute(In<B, T, 4> input, Pass<B>& pass) const override {
    auto const output = pass.template take<T>(output_shape(input.shape()));
    detail::average_positions(pass.backend(), detail::as_matrices(input),
                              detail::as_matrices(output));
    return output;
  }

  In<B, T, 4> differentiate(Backward<B, T> const& call, Pass<B>& pass) override {
    auto const input_gradient = pass.template take<T>(call.input.shape());
    assign(pass.backend(), input_gradient,
           call.gradient / (call.input.extent(1) * call.input.extent(2)));
    return input_gradient;
  }
};

}  // namespace ccnn
