// Grassmann pooling as a layer.
#pragma once

#include "ccnn/nn/embedding.hpp"
#include "ccnn/nn/sequential.hpp"
#include "grassmann/nn/bilinear.hpp"
#include "grassmann/svd/gradient.hpp"

namespace grassmann {

namespace detail {

struct ReportNonFinite {
  Status const* status;
  detail::Samples samples;
  CCNN_HD void operator()(Index n) const {
    if (status[n] == Status::non_finite) samples.report(n, detail::Fault::non_finite_features);
  }
};

/// Bases (n, c, k) as embeddings (n, c (c + 1) / 2) on the host. U is not unique, but U Uᵀ is: its
/// lower triangle is weighted so that the cosine of A and B is ‖AᵀB‖² / k, by the paper's Eq. (2).
template <Real T, Backend B>
ccnn::Tensor<float, 2> projector_halves(B& backend, In<B, T, 3> bases) {
  Workspace scratch(backend);
  Index const count = bases.extent(0);
  Index const side = bases.extent(1);
  auto const projectors = scratch.template take<T>(count, side, side);
  ccnn::matmul(backend, bases, bases.transposed(), projectors);
  auto const halves = scratch.template take<T>(count, side * (side + 1) / 2);
  backend.for_each(count * side, side,
                   MoveTriangles<T, true>{projectors.data(), halves.data(), side});
  return ccnn::detail::download_floats(backend, halves);
}

/// Channels-last features as matrices (n, c, hw).
template <class T, class Space>
View<T, 3, Space> as_maps(View<T, 4, Space> features) {
  return detail::as_matrices(features).transposed();
}

}  // namespace detail

/// Replaces each feature map by its top left singular vectors, Definition 1 of the pooling paper:
/// (n, height, width, c) becomes (n, 1, c, rank). The solver is not saved with a model.
template <Backend B, Real T = float, class Solver = detail::DefaultSolver<B>>
class Pooling final : public ccnn::Layer<B, T> {
  using Features = In<B, T, 4>;

 public:
  struct Options {
    Index rank = 0;  ///< From 1 to the smaller of the channels and the positions.

    void fields(auto&& visit) { visit("rank", rank); }
  };

  explicit Pooling(Options options) : rank_(options.rank) {
    detail::require_positive("Pooling", "rank", rank_);
  }

  [[nodiscard]] std::string_view kind() const override { return "Pooling"; }
  [[nodiscard]] ccnn::Blueprint blueprint() const override {
    return this->blueprint_of(Options{rank_});
  }

  [[nodiscard]] Shape<4> output_shape(Shape<4> input) const override {
    detail::require_rank("Pooling", rank_, input[3], input[1] * input[2]);
    return {input[0], 1, input[3], rank_};
  }

  /// Half a Gram matrix and its tridiagonalisation.
  [[nodiscard]] Index multiply_adds(Shape<4> input) const override {
    Index const side = std::min(input[3], input[1] * input[2]);
    return side * input.with(0, 1).size() / 2 + 2 * side * side * side / 3;
  }

 private:
  Features compute(Features input, ccnn::Pass<B>& pass) const override {
    auto const output = pass.template take<T>(output_shape(input.shape()));
    auto const decomposition = top_subspace<Solver>(pass.backend(), detail::as_maps(input),
                                                    detail::as_matrices(output), pass);
    ccnn::for_each(pass.backend(), input.extent(0),
                   detail::ReportNonFinite{decomposition.status.data(), pass.samples()});
    pass.save(decomposition);
    if (ccnn::Trace* const trace = pass.trace()) {
      auto const bases = std::make_shared<ccnn::TensorOn<B, T, 3>>(
          detail::evaluate(pass.backend(), detail::as_matrices(output)));
      trace->pooled.emplace_back([backend = &pass.backend(), bases] {
        return detail::projector_halves<T>(*backend, bases->view());
      });
    }
    return output;
  }

  Features differentiate(ccnn::Backward<B, T> const& call, ccnn::Pass<B>& pass) override {
    auto const decomposition = pass.template restore<Decomposition<B, T, Solver>>();
    if (!call.wants_input_gradient) return {};
    auto const input_gradient = pass.template take<T>(call.input.shape());
    top_subspace_backward(pass.backend(), decomposition, detail::as_matrices(call.gradient),
                          detail::as_maps(input_gradient));
    return input_gradient;
  }

  Index rank_;
};

/// Drops the layers after the first Pooling, whatever it is named and however deep in Sequentials
/// it lies, so that the network gives subspaces. If there is none, it returns false and drops none.
template <Backend B, Real T>
[[nodiscard]] bool end_at_pooling(ccnn::Sequential<B, T>& net) {
  for (auto const& name : net.names()) {
    auto* const inner = dynamic_cast<ccnn::Sequential<B, T>*>(&net[name]);
    if (inner != nullptr ? !end_at_pooling(*inner) : net[name].kind() != "Pooling") continue;
    net.end_at(name);
    return true;
  }
  return false;
}

}  // namespace grassmann
