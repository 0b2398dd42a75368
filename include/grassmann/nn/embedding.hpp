// Marks the subspace that describes a sample. A basis U is not unique, so what is recorded is the
// distinct half of U Uᵀ, weighted so that the cosine of two samples is ‖AᵀB‖² / rank.
#pragma once

#include "ccnn/nn/embedding.hpp"
#include "grassmann/nn/bilinear.hpp"
#include "grassmann/nn/pooling.hpp"

namespace grassmann {

/// Passes bases (n, 1, c, rank) on, and adds c (c + 1) / 2 values each to the pass's Trace.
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
    if (pass.trace() == nullptr) return input;
    auto const bases = as_bases(input);
    Index const count = bases.extent(0);
    Index const side = bases.extent(1);
    auto const projectors = pass.template take<T>(count, side, side);
    ccnn::matmul(pass.backend(), bases, bases.transposed(), projectors);
    auto const halves = pass.template take<T>(count, side * (side + 1) / 2);
    pass.backend().for_each(count * side, side,
                            detail::MoveTriangles<T, true>{projectors.data(), halves.data(), side});
    pass.trace()->embeddings.push_back(ccnn::detail::download_floats(pass.backend(), halves));
    return input;
  }

  Features differentiate(ccnn::Backward<B, T> const& call, ccnn::Pass<B>& /*pass*/) override {
    return call.gradient;
  }
};

}  // namespace grassmann
