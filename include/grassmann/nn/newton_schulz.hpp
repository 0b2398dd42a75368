// The approximate matrix square root of iSQRT-COV. From Y = A / tr A and Z = I, each iteration is
//
//   M = (3I − Z Y) / 2,   Y ← Y M,   Z ← M Z
//
// and the result is Y √(tr A). The gradient is that of the iterations, not of the exact root.
#pragma once

#include "ccnn/nn/detail/positions.hpp"
#include "grassmann/manifold/distance.hpp"
#include "grassmann/nn/bilinear.hpp"
#include "grassmann/nn/normalise.hpp"

namespace grassmann {

namespace detail {

/// √(tr A), as the norm of the diagonal's roots, which cannot overflow. It is 1 for a zero matrix.
/// A team takes one.
template <class Space, Real T>
struct RootsOfTraces {
  View<T const, 3, Space> matrices;
  T* roots;

  CCNN_HD void operator()(auto& team) const {
    auto const a = matrices[team.index()];
    double const root = sum_squares(team, a.extent(0), [&](Index i) {
                          return std::sqrt(std::abs(a(i, i)));
                        }).root();
    team.once([&] { roots[team.index()] = root == 0 ? 1 : static_cast<T>(root); });
  }
};

}  // namespace detail

/// Takes positive semidefinite matrices (n, 1, c, c), and gives their approximate square roots in
/// the same shape.
template <Backend B, Real T = float>
class NewtonSchulz final : public ccnn::Layer<B, T> {
  using Matrices = In<B, T, 3>;

 public:
  struct Options {
    Index iterations = 5;  ///< From 1 to 100.

    void fields(auto&& visit) { visit("iterations", iterations); }
  };

  explicit NewtonSchulz(Options options = {}) : options_(options) {
    detail::require(0 < options.iterations && options.iterations <= 100,
                    "NewtonSchulz: iterations must be 1 to 100, not ", options.iterations);
  }

  [[nodiscard]] std::string_view kind() const override { return "NewtonSchulz"; }
  [[nodiscard]] ccnn::Blueprint blueprint() const override { return this->blueprint_of(options_); }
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

  In<B, T, 4> compute(In<B, T, 4> input, ccnn::Pass<B>& pass) const override {
    B& backend = pass.backend();
    auto const a = detail::as_matrices(input);
    auto const blank = [&] { return pass.template take<T>(a.shape()); };
    auto const roots = pass.template take<T>(a.extent(0), 1, 1);
    backend.for_each_team({a.extent(0)},
                          detail::RootsOfTraces<typename B::Space, T>{a, roots.data()});
    auto y = blank();
    auto z = blank();
    ccnn::assign(backend, y, a / roots / roots);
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
    ccnn::assign(backend, y, y * roots);
    pass.save(roots);
    return y.reshaped(input.shape());
  }

  In<B, T, 4> differentiate(ccnn::Backward<B, T> const& call, ccnn::Pass<B>& pass) override {
    constexpr ccnn::Product add{.accumulate = true};
    constexpr ccnn::Product subtract_half{.scale = -0.5, .accumulate = true};
    B& backend = pass.backend();
    auto const roots = pass.template restore<Out<B, T, 3>>();
    auto const of_a = pass.template take<T>(detail::as_matrices(call.input).shape());
    detail::Algebra<B, T> algebra(backend);
    // All gradients lack the factor √(tr A), which at the end cancels against 1 / tr A.
    auto of_y = algebra.value(detail::as_matrices(call.gradient));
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
    auto const outer = algebra.blank(roots.shape());
    auto const inner = algebra.blank(roots.shape());
    ccnn::assign(backend, spare, detail::as_matrices(call.output) / roots);
    detail::apply_operation(backend, detail::InnerProduct{}, outer,
                            detail::as_matrices(call.gradient), spare);
    ccnn::assign(backend, spare, detail::as_matrices(call.input) / roots / roots);
    detail::apply_operation(backend, detail::InnerProduct{}, inner, of_y, spare);
    ccnn::assign(backend, diagonals(of_y), diagonals(of_y) + (outer / 2 - inner));
    ccnn::assign(backend, of_a, of_y / roots);
    return of_a.reshaped(call.input.shape());
  }

  Options options_;
};

}  // namespace grassmann
