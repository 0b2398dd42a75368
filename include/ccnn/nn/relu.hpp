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

/// The gradient of ReLU's input, given its output and the gradient of that.
template <Backend B, Real T>
Out<B, T, 4> relu_backward(Backward<B, T> const& call, Workspace<B>& memory) {
  auto const gradient = memory.template take<T>(call.output.shape());
  assign(memory.backend(), gradient, map(WherePositive{}, call.output, call.gradient));
  return gradient;
}

}  // namespace detail

template <Backend B, Real T = float>
class Relu final : public Layer<B, T> {
 public:
  [[nodiscard]] std::string_view kind() const override { return "Relu"; }
  [[nodiscard]] Shape<4> output_shape(Shape<4> input) const override { return input; }

 private:
  [[nodiscard]] bool is_self_contained() const override { return true; }

  In<B, T, 4> compute(In<B, T, 4> input, Pass<B>& pass) const override {
    auto const output = pass.template take<T>(input.shape());
    assign(pass.backend(), output, map(detail::Rectify{}, input));
    return output;
  }

  In<B, T, 4> differentiate(Backward<B, T> const& call, Pass<B>& pass) override {
    return detail::relu_backward(call, pass);
  }
};

}  // namespace ccnn
