// Turns colour pixels in −1 … 1 into what a pretrained network expects.
#pragma once

#include "ccnn/nn/layer.hpp"

namespace ccnn::detail {

template <Real T>
struct ScaleColours {
  T const* source;
  T* target;
  T scale[3];
  T shift[3];

  CCNN_HD void operator()(Index pixel) const {
    for (int c = 0; c < 3; ++c) target[3 * pixel + c] = source[3 * pixel + c] * scale[c] + shift[c];
  }
};

/// Gives ((x + 1) / 2 − mean) / deviation for each channel of images (n, height, width, 3).
template <Backend B, Real T = float>
class Standardise final : public Layer<B, T> {
  using Features = In<B, T, 4>;

 public:
  /// Of red, green and blue on a scale of 0 to 1. The defaults are ImageNet's.
  struct Options {
    std::array<double, 3> mean{0.485, 0.456, 0.406};
    std::array<double, 3> deviation{0.229, 0.224, 0.225};

    void fields(auto&& visit) { visit("mean", mean, "deviation", deviation); }
  };

  explicit Standardise(Options const& options = {}) : options_(options) {
    for (double const deviation : options.deviation)
      require(deviation > 0, "Standardise: a deviation must be positive, not ", deviation);
  }

  [[nodiscard]] std::string_view kind() const override { return "Standardise"; }
  [[nodiscard]] Blueprint blueprint() const override { return Blueprint::of(kind(), options_); }

  [[nodiscard]] Shape<4> output_shape(Shape<4> input) const override {
    require<ShapeError>(input[3] == 3, "Standardise: the input of shape ", input,
                        " must have 3 channels; read the images in colour");
    return input;
  }

 private:
  Features apply(Features source, bool shifted, Pass<B>& pass) const {
    auto const target = pass.template take<T>(source.shape());
    ScaleColours<T> kernel{source.data(), target.data(), {}, {}};
    for (std::size_t c = 0; c < 3; ++c) {
      kernel.scale[c] = static_cast<T>(0.5 / options_.deviation[c]);
      if (shifted)
        kernel.shift[c] = static_cast<T>((0.5 - options_.mean[c]) / options_.deviation[c]);
    }
    for_each(pass.backend(), source.size() / 3, kernel);
    return target;
  }

  [[nodiscard]] bool is_self_contained() const override { return true; }

  Features compute(Features input, Pass<B>& pass) const override {
    return apply(input, true, pass);
  }

  Features differentiate(Backward<B, T> const& call, Pass<B>& pass) override {
    return call.wants_input_gradient ? apply(call.gradient, false, pass) : Features();
  }

  Options options_;
};

}  // namespace ccnn::detail
