// Max pooling over square windows. Windows that would stick out of the image are dropped.
#pragma once

#include <algorithm>
#include <cstdint>

#include "ccnn/nn/layer.hpp"

namespace ccnn {

struct MaxPoolOptions {
  Index window = 2;  ///< At most 15, so that a position in it fits a byte.
  Index stride = 2;
};

namespace detail {

inline Shape<4> pooled_shape(Shape<4> input, MaxPoolOptions options) {
  require(0 < options.window && options.window <= 15 && options.stride > 0,
          "max_pool: the window (", options.window, ") must be 1 to 15 and the stride (",
          options.stride, ") positive");
  require<ShapeError>(std::min(input[1], input[2]) >= options.window,
                      "max_pool: the input of shape ", input, " is smaller than the window of ",
                      options.window);
  return {input[0], (input[1] - options.window) / options.stride + 1,
          (input[2] - options.window) / options.stride + 1, input[3]};
}

template <class Space, Real T>
struct FindWinners {
  View<T const, 4, Space> input;
  View<T, 4, Space> output;
  View<std::uint8_t, 4, Space> winners;
  MaxPoolOptions options;

  CCNN_HD void operator()(Index cell, Index channel) const {
    auto const at = position_in(output.shape(), cell, channel);
    T best = input(at[0], at[1] * options.stride, at[2] * options.stride, channel);
    Index winner = 0;
    for (Index dy = 0; dy < options.window; ++dy) {
      for (Index dx = 0; dx < options.window; ++dx) {
        T const value =
            input(at[0], at[1] * options.stride + dy, at[2] * options.stride + dx, channel);
        if (beats(value, best)) {
          best = value;
          winner = dy * options.window + dx;
        }
      }
    }
    output(at[0], at[1], at[2], channel) = best;
    winners(at[0], at[1], at[2], channel) = static_cast<std::uint8_t>(winner);
  }
};

/// Each pixel gathers from the windows that it won.
template <class Space, Real T>
struct GatherFromWindows {
  View<std::uint8_t const, 4, Space> winners;
  View<T const, 4, Space> gradient;
  View<T, 4, Space> input_gradient;
  MaxPoolOptions options;

  CCNN_HD void operator()(Index pixel, Index channel) const {
    auto const at = position_in(input_gradient.shape(), pixel, channel);
    T sum = 0;
    for (Index dy = at[1] % options.stride; dy < options.window && dy <= at[1];
         dy += options.stride) {
      for (Index dx = at[2] % options.stride; dx < options.window && dx <= at[2];
           dx += options.stride) {
        Index const y = (at[1] - dy) / options.stride;
        Index const x = (at[2] - dx) / options.stride;
        if (y < gradient.extent(1) && x < gradient.extent(2) &&
            winners(at[0], y, x, channel) == dy * options.window + dx) {
          sum += gradient(at[0], y, x, channel);
        }
      }
    }
    input_gradient(at[0], at[1], at[2], channel) = sum;
  }
};

}  // namespace detail

/// `winners`, shaped like the output, gets the position of each maximum: the first, on a tie.
template <Backend B, Real T>
void max_pool(B& backend, In<B, T, 4> input, Out<B, T, 4> output, Out<B, std::uint8_t, 4> winners,
              MaxPoolOptions options = {}) {
  auto const shape = detail::pooled_shape(input.shape(), options);
  detail::require_shape("max_pool", "the output", output.shape(), shape, "the input",
                        input.shape());
  detail::require_shape("max_pool", "winners", winners.shape(), shape, "the input", input.shape());
  backend.for_each(shape.with(3, 1).size(), shape[3],
                   detail::FindWinners<typename B::Space, T>{input, output, winners, options});
}

template <Backend B, Real T>
void max_pool_backward(B& backend, In<B, std::uint8_t, 4> winners, In<B, T, 4> gradient,
                       Out<B, T, 4> input_gradient, MaxPoolOptions options = {}) {
  auto const input = input_gradient.shape();
  auto const shape = detail::pooled_shape(input, options);
  detail::require_shape("max_pool_backward", "the gradient", gradient.shape(), shape, "the input",
                        input);
  detail::require_shape("max_pool_backward", "winners", winners.shape(), shape, "the input", input);
  backend.for_each(
      input.with(3, 1).size(), input[3],
      detail::GatherFromWindows<typename B::Space, T>{winners, gradient, input_gradient, options});
}

template <Backend B, Real T = float>
class MaxPool final : public Layer<B, T> {
  using Features = In<B, T, 4>;
  using Winners = Out<B, std::uint8_t, 4>;

 public:
  explicit MaxPool(MaxPoolOptions options = {}) : options_(options) {}

  [[nodiscard]] std::string_view kind() const override { return "MaxPool"; }
  [[nodiscard]] Shape<4> output_shape(Shape<4> input) const override {
    return detail::pooled_shape(input, options_);
  }

 private:
  Features compute(Features input, Pass<B>& pass) const override {
    auto const output = pass.template take<T>(output_shape(input.shape()));
    Winners const winners = pass.template take<std::uint8_t>(output.shape());
    max_pool(pass.backend(), input, output, winners, options_);
    pass.save(winners);
    return output;
  }

  Features differentiate(Backward<B, T> const& call, Pass<B>& pass) override {
    auto const input_gradient = pass.template take<T>(call.input.shape());
    max_pool_backward(pass.backend(), pass.template restore<Winners>(), call.gradient,
                      input_gradient, options_);
    return input_gradient;
  }

  MaxPoolOptions options_;
};

}  // namespace ccnn
