// Max pooling over square windows. Windows that would stick out of the padded image are dropped.
#pragma once

#include <algorithm>
#include <cstdint>

#include "ccnn/nn/detail/window_kernels.hpp"
#include "ccnn/nn/layer.hpp"

namespace ccnn {

struct MaxPoolOptions {
  Index window = 2;  ///< At most 15, so that a position in it fits a byte.
  Index stride = 2;
  Index padding = 0;  ///< Positions on every side that never win; at most half a window.

  void fields(auto&& visit) {
    visit("window", window);
    visit("stride", stride);
    visit("padding", padding);
  }
};

namespace detail {

inline Shape<4> pooled_shape(Shape<4> input, MaxPoolOptions options) {
  require(0 < options.window && options.window <= 15 && options.stride > 0 &&
              0 <= options.padding && options.padding <= options.window / 2,
          "max_pool: the window (", options.window, ") must be 1 to 15, the stride (",
          options.stride, ") positive and the padding (", options.padding, ") 0 to half a window");
  Index const reach = std::max<Index>(options.window - 2 * options.padding, 0);
  require<ShapeError>(std::min(input[1], input[2]) >= std::max<Index>(reach, 1),
                      "max_pool: the input of shape ", input, " is smaller than the window of ",
                      options.window);
  require<ShapeError>(input[2] * input[3] <= INT32_MAX, "max_pool: a row of the input of shape ",
                      input, " passes the limit of 2^31 values");
  return {input[0], (input[1] - reach) / options.stride + 1,
          (input[2] - reach) / options.stride + 1, input[3]};
}

template <class... Views>
void require_dense(std::string_view operation, Views const&... views) {
  require<ShapeError>((views.is_dense() && ...), operation,
                      ": the arrays must be dense; assign them to tensors first");
}

}  // namespace detail

/// `winners`, shaped like the output, gets the position of each maximum: the first, on a tie.
template <Backend B, Real T>
void max_pool(B& backend, In<B, T, 4> input, Out<B, T, 4> output, Out<B, std::uint8_t, 4> winners,
              MaxPoolOptions options = {}) {
  auto const shape = detail::pooled_shape(input.shape(), options);
  detail::Windows const windows{options.window, options.stride, options.padding};
  detail::require_shape("max_pool", "the output", output.shape(), shape, "the input",
                        input.shape());
  detail::require_shape("max_pool", "winners", winners.shape(), shape, "the input", input.shape());
  detail::require_dense("max_pool", input, output, winners);
  if (output.empty()) return;
  if constexpr (std::same_as<typename B::Tuning, tuning::Blocks>) {
    backend.for_each(
        shape.with(3, 1).size(), shape[3],
        detail::FindOneWinner<T>{detail::PixelGrid(input.shape()), detail::PixelGrid(shape),
                                 windows, input.data(), output.data(), winners.data()});
  } else {
    backend.for_each_team({shape[0] * shape[1]}, detail::FindWinners<typename B::Space, T>{
                                                     input, output, winners, windows});
  }
}

/// Overwrites the input's gradient, given that of the output and the winners from max_pool().
template <Backend B, Real T>
void max_pool_backward(B& backend, In<B, std::uint8_t, 4> winners, In<B, T, 4> gradient,
                       Out<B, T, 4> input_gradient, MaxPoolOptions options = {}) {
  auto const input = input_gradient.shape();
  auto const shape = detail::pooled_shape(input, options);
  detail::Windows const windows{options.window, options.stride, options.padding};
  detail::require_shape("max_pool_backward", "the gradient", gradient.shape(), shape, "the input",
                        input);
  detail::require_shape("max_pool_backward", "winners", winners.shape(), shape, "the input", input);
  detail::require_dense("max_pool_backward", winners, gradient, input_gradient);
  if (gradient.empty()) return;
  if constexpr (std::same_as<typename B::Tuning, tuning::Blocks>) {
    backend.for_each(
        input.with(3, 1).size(), input[3],
        detail::GatherOneGradient<T>{detail::PixelGrid(input), detail::PixelGrid(shape), windows,
                                     winners.data(), gradient.data(), input_gradient.data()});
  } else {
    backend.for_each_team({input[0] * input[1]}, detail::GatherFromWindows<typename B::Space, T>{
                                                     winners, gradient, input_gradient, windows});
  }
}

/// (n, height, width, c) becomes (n, height′, width′, c), where each side s becomes
/// (s + 2 · padding − window) / stride + 1, rounded down.
template <Backend B, Real T = float>
class MaxPool final : public Layer<B, T> {
  using Features = In<B, T, 4>;
  using Winners = Out<B, std::uint8_t, 4>;

 public:
  using Options = MaxPoolOptions;

  explicit MaxPool(MaxPoolOptions options = {}) : options_(options) {}

  [[nodiscard]] std::string_view kind() const override { return "MaxPool"; }
  [[nodiscard]] Blueprint blueprint() const override { return Blueprint::of(kind(), options_); }
  [[nodiscard]] Shape<4> output_shape(Shape<4> input) const override {
    return detail::pooled_shape(input, options_);
  }

 private:
  [[nodiscard]] bool is_self_contained() const override { return true; }

  Features compute(Features input, Pass<B>& pass) const override {
    auto const output = pass.template take<T>(output_shape(input.shape()));
    Winners const winners = pass.template take<std::uint8_t>(output.shape());
    max_pool(pass.backend(), input, output, winners, options_);
    pass.save(winners);
    return output;
  }

  Features differentiate(Backward<B, T> const& call, Pass<B>& pass) override {
    auto const input_gradient = pass.template take<T>(call.input.shape());
    auto const winners = pass.template restore<Winners>();
    max_pool_backward(pass.backend(), winners, call.gradient, input_gradient, options_);
    detail::give_back(pass, winners);
    return input_gradient;
  }

  MaxPoolOptions options_;
};

}  // namespace ccnn
