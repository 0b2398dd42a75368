// Marks the subspace that describes a sample.
#pragma once

#include "ccnn/nn/embedding.hpp"
#include "grassmann/nn/pooling.hpp"

namespace grassmann {

/// Passes bases U (n, 1, c, rank) on unchanged, and adds to the pass's Trace an embedding of each:
/// the c (c + 1) / 2 entries of the symmetric matrix U Uᵀ that lie on and below its diagonal.
template <Backend B, Real T = float>
class SubspaceEmbedding final : public ccnn::Layer<B, T> {
  using Features = In<B, T, 4>;

 public:
  [[nodiscard]] std::string_view kind() const override { return "SubspaceEmbedding"; }

  [[nodiscard]] Shape<4> output_shape(Shape<4> input) const override {
    detail::require<ShapeError>(input[1] == 1, kind(), ": the input of shape ", input,
                                " is not bases (n, 1, channels, rank)");
    return input;
  }

 private:
  Features compute(Features input, ccnn::Pass<B>& pass) const override {
    if (ccnn::Trace* const trace = pass.trace())
      trace->embeddings.push_back(
          detail::projector_halves<T>(pass.backend(), detail::as_matrices(input)));
    return input;
  }

  Features differentiate(ccnn::Backward<B, T> const& call, ccnn::Pass<B>& /*pass*/) override {
    return call.gradient;
  }
};

}  // namespace grassmann
