// Marks the features that describe a sample, such as a face, apart from any set of classes.
#pragma once

#include "ccnn/nn/layer.hpp"

namespace ccnn {

namespace detail {

template <Backend B>
Tensor<float, 2> download_floats(B& backend, auto rows) {
  Workspace scratch(backend);
  auto const floats = scratch.template take<float>(rows.shape());
  assign(backend, floats, rows);
  return download(backend, floats);
}

}  // namespace detail

/// Passes its input on, and adds it to the pass's Trace if there is one.
template <Backend B, Real T = float>
class Embedding final : public Layer<B, T> {
  using Features = In<B, T, 4>;

 public:
  [[nodiscard]] std::string_view kind() const override { return "Embedding"; }
  [[nodiscard]] Shape<4> output_shape(Shape<4> input) const override { return input; }

 private:
  Features compute(Features input, Pass<B>& pass) const override {
    if (Trace* const trace = pass.trace())
      trace->embeddings.push_back(detail::download_floats(pass.backend(), input.rows()));
    return input;
  }

  Features differentiate(Backward<B, T> const& call, Pass<B>& /*pass*/) override {
    return call.gradient;
  }
};

}  // namespace ccnn
