// Max pooling over square windows. Windows that would stick out of the padded image are dropped.
#pragma once

#include <algorithm>
#include <cstdint>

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

/// The windows of a row whose column `dx` lies in the image and not in its padding.
struct WindowRange {
  Index first;
  int count;
  Index column;  ///< Of the first one's.

  CCNN_HD WindowRange(MaxPoolOptions options, Index dx, Index width, Index windows)
      : first(divide_up(larger<Index>(0, options.padding - dx), options.stride)),
        count(static_cast<int>(
            smaller(windows, divide_up(width + options.padding - dx, options.stride)) - first)),
        column(first * options.stride + dx - options.padding) {}
};

/// A team takes one row of the output, and a phase one position of the window.
template <class Space, Real T>
struct FindWinners {
  View<T const, 4, Space> input;
  View<T, 4, Space> output;
  View<std::uint8_t, 4, Space> winners;
  MaxPoolOptions options;

  CCNN_HD void operator()(auto& team) const {
    Index const n = team.index() / output.extent(1);
    Index const y = team.index() % output.extent(1);
    auto const channels = static_cast<int>(output.extent(3));
    Index const step = options.stride * channels;
    team.each(output.extent(2) * channels,
              [best = &output(n, y, 0, 0), winner = &winners(n, y, 0, 0)](Index i) {
                best[i] = -T{HUGE_VALF};
                winner[i] = 0;
              });
    for (Index position = 0; position < square(options.window); ++position) {
      Index const row = y * options.stride + position / options.window - options.padding;
      WindowRange const range(options, position % options.window, input.extent(2),
                              output.extent(2));
      if (row < 0 || row >= input.extent(1) || range.count <= 0) continue;
      T const* const source = &input(n, row, range.column, 0);
      T* const best = &output(n, y, range.first, 0);
      std::uint8_t* const winner = &winners(n, y, range.first, 0);
      team.each(range.count, channels, [=](int x, int channel) {
        Index const at = Index{x} * channels + channel;
        T const value = source[x * step + channel];
        T const held = best[at];
        std::uint8_t const holder = winner[at];
        bool const wins = beats(value, held);
        best[at] = wins ? value : held;
        winner[at] = wins ? static_cast<std::uint8_t>(position) : holder;
      });
    }
  }
};

/// A team takes one row of the input, and gathers from the windows that cover it.
template <class Space, Real T>
struct GatherFromWindows {
  View<std::uint8_t const, 4, Space> winners;
  View<T const, 4, Space> gradient;
  View<T, 4, Space> input_gradient;
  MaxPoolOptions options;

  CCNN_HD void operator()(auto& team) const {
    Index const n = team.index() / input_gradient.extent(1);
    Index const row = team.index() % input_gradient.extent(1) + options.padding;
    auto const channels = static_cast<int>(gradient.extent(3));
    Index const step = options.stride * channels;
    T* const target = &input_gradient(n, row - options.padding, 0, 0);
    team.each(input_gradient.extent(2) * channels, [=](Index i) { target[i] = 0; });
    for (Index dy = row % options.stride; dy < options.window && dy <= row; dy += options.stride) {
      Index const y = (row - dy) / options.stride;
      for (Index dx = 0; dx < options.window && y < gradient.extent(1); ++dx) {
        WindowRange const range(options, dx, input_gradient.extent(2), gradient.extent(2));
        if (range.count <= 0) continue;
        T const* const source = &gradient(n, y, range.first, 0);
        std::uint8_t const* const winner = &winners(n, y, range.first, 0);
        auto const position = static_cast<int>(dy * options.window + dx);
        team.each(range.count, channels, [=](int x, int channel) {
          T const value = source[x * channels + channel];
          target[x * step + range.column * channels + channel] +=
              winner[x * channels + channel] == position ? value : 0;
        });
      }
    }
  }
};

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
  detail::require_shape("max_pool", "the output", output.shape(), shape, "the input",
                        input.shape());
  detail::require_shape("max_pool", "winners", winners.shape(), shape, "the input", input.shape());
  detail::require_dense("max_pool", input, output, winners);
  if (output.empty()) return;
  backend.for_each_team({shape[0] * shape[1]},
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
  detail::require_dense("max_pool_backward", winners, gradient, input_gradient);
  if (gradient.empty()) return;
  backend.for_each_team({input[0] * input[1]}, detail::GatherFromWindows<typename B::Space, T>{
                                                   winners, gradient, input_gradient, options});
}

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
