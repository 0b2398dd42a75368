// The matrix square root of bilinear pooling, exactly. With X / √hw = P Σ Qᵀ it is Q Σ Qᵀ, and for
// the symmetric part G of its gradient,
//
//   dX = 2 P [QᵀG − (K ⊙ QᵀG Q) Qᵀ] / √hw,   Kᵢⱼ = σⱼ / (σᵢ + σⱼ)
//
// which is bounded, so no ε is added to the matrix. Only the shorter side of X is decomposed.
#pragma once

#include <algorithm>
#include <cmath>

#include "ccnn/nn/detail/positions.hpp"
#include "grassmann/nn/bilinear.hpp"

namespace grassmann {
namespace detail {

/// σ, and 1/σ; both are 0 where σ is only rounding noise.
template <class Space, Real T>
struct TakeRoots {
  View<double const, 2, Space> eigenvalues;
  View<T, 3, Space> roots;
  View<T, 3, Space> inverses;

  CCNN_HD void operator()(Index n, Index j) const {
    double const value = eigenvalues(n, j);
    bool const noise = value <= larger(1e-13 * eigenvalues(n, 0), double{smallest_normal<T>});
    roots(n, 0, j) = noise ? 0 : static_cast<T>(std::sqrt(value));
    inverses(n, 0, j) = noise ? 0 : 1 / roots(n, 0, j);
  }
};

}  // namespace detail

/// The matrix square root of what Bilinear gives, which is improved bilinear pooling in Table 2 of
/// the pooling paper: (n, height, width, c) becomes (n, 1, c, c).
template <Backend B, Real T = float>
class RootBilinear final : public ccnn::Layer<B, T> {
  using Features = In<B, T, 4>;

 public:
  [[nodiscard]] std::string_view kind() const override { return "RootBilinear"; }
  [[nodiscard]] Shape<4> output_shape(Shape<4> input) const override {
    return {input[0], 1, input[3], input[3]};
  }

  /// Three products and about 4 side³ for the eigenvectors.
  [[nodiscard]] Index multiply_adds(Shape<4> input) const override {
    Index const side = std::min(input[3], input[1] * input[2]);
    return side * (2 * input.with(0, 1).size() + input[3] * input[3] + 4 * side * side);
  }

 private:
  struct Factors {
    Out<B, T, 3> p;
    Out<B, T, 3> values;  ///< (n, 1, side)
    Out<B, T, 3> q;
  };

  static Factors decompose(In<B, T, 3> x, ccnn::Pass<B>& pass) {
    B& backend = pass.backend();
    bool const wide = x.extent(1) < x.extent(2);
    auto const shorter = wide ? x : x.transposed();
    Index const count = x.extent(0);
    Index const side = shorter.extent(1);
    double const weight = 1 / static_cast<double>(x.extent(1));
    auto const near = pass.template take<T>(count, side, side);
    auto const far = pass.template take<T>(count, shorter.extent(2), side);
    auto const values = pass.template take<T>(count, 1, side);

    detail::Algebra<B, double> exact(backend);
    auto const rows = exact.value(shorter);
    auto const eigenvalues = exact.blank(values.shape()).rows();
    auto const vectors = exact.blank(near.shape());
    ccnn::top_eigenpairs(backend, exact.product(rows, rows.transposed(), weight), eigenvalues,
                         vectors);
    auto const inverses = pass.template take<T>(values.shape());
    backend.for_each(count, side,
                     detail::TakeRoots<typename B::Space, T>{eigenvalues, values, inverses});
    ccnn::assign(backend, near, vectors * (values * inverses));
    ccnn::assign(backend, far,
                 exact.product(rows.transposed(), vectors, std::sqrt(weight)) * inverses);
    return {wide ? near : far, values, wide ? far : near};
  }

  Features compute(Features input, ccnn::Pass<B>& pass) const override {
    Factors const factors = decompose(detail::as_matrices(input), pass);
    auto const output = pass.template take<T>(output_shape(input.shape()));
    detail::Algebra<B, T> algebra(pass.backend());
    ccnn::matmul(pass.backend(), algebra.value(factors.q * factors.values), factors.q.transposed(),
                 detail::as_matrices(output));
    pass.save(factors);
    return output;
  }

  Features differentiate(ccnn::Backward<B, T> const& call, ccnn::Pass<B>& pass) override {
    auto const [p, values, q] = pass.template restore<Factors>();
    if (!call.wants_input_gradient) return {};
    auto const input_gradient = pass.template take<T>(call.input.shape());
    detail::Algebra<B, T> algebra(pass.backend());
    auto const gradient = detail::as_matrices(call.gradient);
    auto const along = algebra.overlap(q, algebra.value(gradient + gradient.transposed()));
    auto const inner = algebra.value(
        algebra.product(along, q) *
        (values / maximum(values + values.transposed(), T{detail::smallest_normal<T>})));
    ccnn::matmul(pass.backend(), p, algebra.plus_product(along, inner, q.transposed(), -1),
                 detail::as_matrices(input_gradient),
                 {.scale = 1 / std::sqrt(static_cast<double>(p.extent(1)))});
    return input_gradient;
  }
};

}  // namespace grassmann
