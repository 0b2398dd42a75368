// The approximate matrix square root of iSQRT-COV. From Y = A / tr A and Z = I, each iteration is
//
//   M = (3I − Z Y) / 2,   Y ← Y M,   Z ← M Z
//
// and the result is Y √(tr A). The gradient is that of the iterations, not of the exact root.
#pragma once

#include "ccnn/nn/detail/positions.hpp"
#include "grassmann/nn/bilinear.hpp"
#include "grassmann/nn/normalise.hpp"

namespace grassmann {

/// How many iterations NewtonSchulz takes, from 1 to 100.
struct NewtonSchulzOptions {
  Index iterations = 5;

  void fields(auto&& visit) { visit("iterations", iterations); }
};

/// Takes positive semidefinite matrices (n, 1, c, c), and gives their approximate square roots in
/// the same shape.
template <Backend B, Real T = float>
class NewtonSchulz final : public ccnn::Layer<B, T> {
  using Features = In<B, T, 4>;
  using Matrices = In<B, T, 3>;

 public:
  using Options = NewtonSchulzOptions;

  explicit NewtonSchulz(Options options = {}) : options_(options) {
    detail::require(0 < options.iterations && options.iterations <= 100,
                    "NewtonSchulz: iterations must be 1 to 100, not ", options.iterations);
  }

  [[nodiscard]] std::string_view kind() const override { return "NewtonSchulz"; }
  [[nodiscard]] ccnn::Blueprint blueprint() const override {
    return ccnn::Blueprint::of(kind(), options_);
  }
  [[nodiscard]] Shape<4> output_shape(Shape<4> input) const override {
    detail::require_square(kind(), input);
    return input;
  }
  [[nodiscard]] Index multiply_adds(Shape<4> input) const override {
    return (3 * options_.iterations - 1) * input.with(0, input[3]).size();
  }

 private:
  struct Iteration {
    Matrices y;
    Matrices z;
    Matrices m;
  };

  template <class Value>
  static View<Value, 3, typename B::Space> diagonals(View<Value, 3, typename B::Space> matrices) {
    return {matrices.data(),
            matrices.shape().with(1, 1),
            {matrices.stride(0), 0, matrices.extent(2) + 1}};
  }

  Features compute(Features input, ccnn::Pass<B>& pass) const override {
    B& backend = pass.backend();
    auto const a = detail::as_matrices(input);
    auto const blank = [&] { return pass.template take<T>(a.shape()); };
    auto const traces = pass.template take<T>(a.extent(0), 1, 1);
    ccnn::assign(backend, traces, maximum(ccnn::sum<2>(diagonals(a)), 1e-20));
    auto y = blank();
    auto z = blank();
    ccnn::assign(backend, y, a / traces);
    ccnn::assign(backend, z, 0);
    ccnn::assign(backend, diagonals(z), 1);
    for (Index i = 1; i <= options_.iterations; ++i) {
      Iteration const before{y, z, [&] {
                               auto const m = blank();
                               ccnn::matmul(backend, z, y, m, {.scale = -0.5});
                               ccnn::assign(backend, diagonals(m), diagonals(m) + 1.5);
                               return m;
                             }()};
      ccnn::matmul(backend, before.y, before.m, y = blank());
      if (i < options_.iterations) ccnn::matmul(backend, before.m, before.z, z = blank());
      pass.save(before);
    }
    ccnn::assign(backend, y, y * sqrt(traces));
    pass.save(traces);
    return y.reshaped(input.shape());
  }

  Features differentiate(ccnn::Backward<B, T> const& call, ccnn::Pass<B>& pass) override {
    constexpr ccnn::Product add{.accumulate = true};
    constexpr ccnn::Product subtract_half{.scale = -0.5, .accumulate = true};
    B& backend = pass.backend();
    auto const traces = pass.template restore<Out<B, T, 3>>();
    auto const of_a = pass.template take<T>(detail::as_matrices(call.input).shape());
    detail::Algebra<B, T> algebra(backend);
    auto of_y = algebra.value(detail::as_matrices(call.gradient) * sqrt(traces));
    auto of_z = algebra.value(0 * of_y);
    auto spare = algebra.blank(of_y.shape());
    auto const of_m = of_a;
    for (Index i = 0; i < options_.iterations; ++i) {
      auto const [y, z, m] = pass.template restore<Iteration>();
      ccnn::matmul(backend, y.transposed(), of_y, of_m);
      ccnn::matmul(backend, of_z, z.transposed(), of_m, add);
      ccnn::matmul(backend, of_y, m.transposed(), spare);
      ccnn::matmul(backend, z.transposed(), of_m, spare, subtract_half);
      std::swap(of_y, spare);
      ccnn::matmul(backend, m.transposed(), of_z, spare);
      ccnn::matmul(backend, of_m, y.transposed(), spare, subtract_half);
      std::swap(of_z, spare);
    }
    // The trace enters twice: it scales the output, and it divides A.
    auto const outer = detail::dot_rows<T>(call.gradient.rows(), call.output.rows(), pass);
    auto const inner = detail::dot_rows<T>(of_y.rows(), call.input.rows(), pass);
    auto const of_trace = algebra.value(
        (outer.reshaped(traces.shape()) / 2 - inner.reshaped(traces.shape()) / traces) / traces);
    ccnn::assign(backend, of_a, of_y / traces);
    ccnn::assign(backend, diagonals(of_a), diagonals(of_a) + of_trace);
    return of_a.reshaped(call.input.shape());
  }

  Options options_;
};

}  // namespace grassmann
