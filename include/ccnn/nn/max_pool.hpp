// Max pooling over square windows. Windows that would stick out of the padded image are dropped.
#pragma once

#include "ccnn/nn/detail/window_kernels.hpp"
#include "ccnn/nn/layer.hpp"

namespace ccnn {

namespace detail {

/// `winners`, shaped like the output, gets the position of each maximum: the first, on a tie.
template <Backend B, Real T>
void max_pool(B& backend, In<B, T, 4> input, Out<B, T, 4> output, Out<B, std::uint8_t, 4> winners,
              Windows windows) {
  if (output.empty()) return;
  auto const shape = output.shape();
  if constexpr (IsGpu<B>) {
    backend.for_each(shape.with(3, 1).size(), shape[3],
                     FindOneWinner<T>{PixelGrid(input.shape()), PixelGrid(shape), windows,
                                      input.data(), output.data(), winners.data()});
  } else {
    backend.for_each_team({shape[0] * shape[1]},
                          FindWinners<typename B::Space, T>{input, output, winners, windows});
  }
}

/// Overwrites the input's gradient, given that of the output and the winners from max_pool().
template <Backend B, Real T>
void max_pool_backward(B& backend, In<B, std::uint8_t, 4> winners, In<B, T, 4> gradient,
                       Out<B, T, 4> input_gradient, Windows windows) {
  if (gradient.empty()) return;
  auto const input = input_gradient.shape();
  if constexpr (IsGpu<B>) {
    backend.for_each(input.with(3, 1).size(), input[3],
                     GatherOneGradient<T>{PixelGrid(input), PixelGrid(gradient.shape()), windows,
                                          winners.data(), gradient.data(), input_gradient.data()});
  } else {
    backend.for_each_team({input[0] * input[1]}, GatherFromWindows<typename B::Space, T>{
                                                     winners, gradient, input_gradient, windows});
  }
}

}  // namespace detail

/// (n, height, width, c) becomes (n, height′, width′, c), where each side s becomes
/// (s + 2 · padding − window) / stride + 1, rounded down.
template <Backend B, Real T = float>
class MaxPool final : public Layer<B, T> {
  using Winners = Out<B, std::uint8_t, 4>;

 public:
  struct Options {
    Index window = 2;  ///< At most 15, so that a position in it fits a byte.
    Index stride = 2;
    Index padding = 0;  ///< Positions on every side that never win; at most half a window.

    void fields(auto&& visit) { visit("window", window, "stride", stride, "padding", padding); }
  };

  explicit MaxPool(Options options = {}) : options_(options) {}

  [[nodiscard]] std::string_view kind() const override { return "MaxPool"; }
  [[nodiscard]] Blueprint blueprint() const override { return Blueprint::of(kind(), options_); }
  [[nodiscard]] Shape<4> output_shape(Shape<4> input) const override {
    auto const [window, stride, padding] = options_;
    detail::require(
        0 < window && window <= 15 && stride > 0 && 0 <= padding && padding <= window / 2,
        "MaxPool: the window (", window, ") must be 1 to 15, the stride (", stride,
        ") positive and the padding (", padding, ") 0 to half a window");
    Index const reach = std::max<Index>(window - 2 * padding, 0);
    detail::require<ShapeError>(std::min(input[1], input[2]) >= std::max<Index>(reach, 1),
                                "MaxPool: the input of shape ", input,
                                " is smaller than the window of ", window);
    detail::require<ShapeError>(input[2] * input[3] <= INT32_MAX,
                                "MaxPool: a row of the input of shape ", input,
                                " passes the limit of 2^31 values");
    return {input[0], (input[1] - reach) / stride + 1, (input[2] - reach) / stride + 1, input[3]};
  }

 private:
  detail::Windows windows() const { return {options_.window, options_.stride, options_.padding}; }
  [[nodiscard]] bool is_self_contained() const override { return true; }

  In<B, T, 4> compute(In<B, T, 4> input, Pass<B>& pass) const override {
    auto const output = pass.template take<T>(output_shape(input.shape()));
    Winners const winners = pass.template take<std::uint8_t>(output.shape());
    detail::max_pool(pass.backend(), input, output, winners, windows());
    pass.save(winners);
    return output;
  }

  In<B, T, 4> differentiate(Backward<B, T> const& call, Pass<B>& pass) override {
    auto const input_gradient = pass.template take<T>(call.input.shape());
    auto const winners = pass.template restore<Winners>();
    detail::max_pool_backward(pass.backend(), winners, call.gradient, input_gradient, windows());
    detail::give_back(pass, winners);
    return input_gradient;
  }

  Options options_;
};

}  // namespace ccnn
