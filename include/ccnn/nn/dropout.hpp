// Zeroes a fraction of the activations in training, and scales the rest so that inference need not.
#pragma once

#include "ccnn/nn/layer.hpp"

namespace ccnn {
namespace detail {

/// A team takes one sample.
template <Real T>
struct DropElements {
  T const* input;
  T* output;
  Index columns;
  Samples samples;
  Random random;
  std::uint32_t threshold;  ///< rate · 2³²
  T scale;

  CCNN_HD void operator()(auto& team) const {
    constexpr Index most = Index{1}
                           << 30;  // A counter of 32 bits takes half the lanes of an Index.
    for (Index done = 0; done < columns; done += most) {
      team.each(
          static_cast<int>(smaller(most, columns - done)),
          [*this, first = team.index() * columns + done, counter = static_cast<std::uint32_t>(done),
           draws = random.fork(samples.id(team.index()))](int i) {
            bool const kept = draws.bits32(counter + static_cast<std::uint32_t>(i)) >= threshold;
            output[first + i] = input[first + i] * scale * static_cast<T>(static_cast<int>(kept));
          });
    }
  }
};

inline void require_dropout_rate(std::string_view layer, double rate) {
  require(0 <= rate && rate < 1, layer, ": the dropout rate must be at least 0 and under 1, not ",
          rate);
}

/// The mask follows from the stream, the step, the sample's id and the element, so it is never
/// stored: the backward pass is the same call on the gradient.
template <Backend B, Real T>
In<B, T, 4> drop_out(In<B, T, 4> input, Out<B, T, 4> output, double rate, Random random,
                     Pass<B>& pass) {
  Index const columns = input.rows().extent(1);
  pass.backend().for_each_team(
      {input.extent(0), static_cast<int>(std::min<Index>(columns, 256))},
      DropElements<T>{input.data(), output.data(), columns, pass.samples(),
                      random.fork(pass.step()), static_cast<std::uint32_t>(rate * 0x1p32),
                      static_cast<T>(1 / (1 - rate))});
  return output;
}

}  // namespace detail

template <Backend B, Real T = float>
class Dropout final : public Layer<B, T> {
 public:
  struct Options {
    double rate = 0.5;  ///< The fraction that is zeroed.

    void fields(auto&& visit) { visit("rate", rate); }
  };

  explicit Dropout(Options options) : rate_(options.rate) {
    detail::require_dropout_rate("Dropout", rate_);
  }

  [[nodiscard]] std::string_view kind() const override { return "Dropout"; }
  [[nodiscard]] Blueprint blueprint() const override {
    return Blueprint::of(kind(), Options{rate_});
  }
  [[nodiscard]] Shape<4> output_shape(Shape<4> input) const override { return input; }

 private:
  void set_up(B& /*backend*/, Random random) override { random_ = random; }

  In<B, T, 4> compute(In<B, T, 4> input, Pass<B>& pass) const override {
    if (!pass.is_learning() || rate_ == 0) return input;
    return detail::drop_out(input, pass.template take<T>(input.shape()), rate_, random_, pass);
  }

  In<B, T, 4> differentiate(Backward<B, T> const& call, Pass<B>& pass) override {
    return compute(call.gradient, pass);
  }

  double rate_;
  Random random_;
};

}  // namespace ccnn
