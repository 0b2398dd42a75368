// What the layers of a vision transformer share.
#pragma once

#include "ccnn/nn/conv2d.hpp"

namespace ccnn::detail {

/// The base of a layer that has no backward pass. Frozen, it may come before layers that learn.
template <Backend B, Real T, class Base = Layer<B, T>>
class InferenceLayer : public Base {
 protected:
  using Base::Base;

 private:
  In<B, T, 4> differentiate(Backward<B, T> const& /*call*/, Pass<B>& /*pass*/) final {
    fail(this->kind(), ": it has no backward pass; freeze() it and all the layers before it");
  }
};

/// A linear map of each token, which is a 1×1 convolution and so has its packed filters.
template <Backend B, Real T>
class TokenLinear final : public InferenceLayer<B, T, FilterLayer<B, T>> {
  using Features = In<B, T, 4>;

 public:
  TokenLinear(Index from, Index to)
      : InferenceLayer<B, T, FilterLayer<B, T>>("TokenLinear",
                                                {.from = from, .to = to, .kernel = 1}) {}

  [[nodiscard]] std::string_view kind() const override { return "TokenLinear"; }

  /// The caller may write to the result.
  Out<B, T, 4> apply(Features input, Pass<B>& pass) const {
    Features const output = compute(input, pass);
    return {const_cast<T*>(output.data()), output.shape()};
  }

  /// base + scales · (W input + b), with a scale for each output channel.
  Features add_to(Features base, In<B, T, 1> scales, Features input, Pass<B>& pass) const {
    if (!this->fuses(pass.backend())) {
      auto const output = apply(input, pass);
      assign(pass.backend(), output, base + scales * output);
      return output;
    }
    return this->convolve_fused(input, base.data(), false, pass,
                                [&](FusedConvCall<T>& call, Workspace<B>& memory) {
                                  auto const biases = memory.template take<T>(scales.shape());
                                  assign(memory.backend(), biases, scales * this->bias_.value);
                                  call.scales = scales.data();
                                  call.biases = biases.data();
                                });
  }

 private:
  Features compute(Features input, Pass<B>& pass) const override {
    if (!this->fuses(pass.backend())) return this->convolve(input, pass);
    return this->convolve_fused(input, nullptr, false, pass,
                                [](auto& /*call*/, auto& /*memory*/) {});
  }
};

}  // namespace ccnn::detail
