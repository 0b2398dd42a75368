// The matrix square root of bilinear pooling, exactly. With X / √hw = P Σ Qᵀ it is Q Σ Qᵀ, and for
// the symmetric part G of its gradient,
//
//   dX = 2 P [QᵀG − (K ⊙ QᵀG Q) Qᵀ] / √hw,   Kᵢⱼ = σⱼ / (σᵢ + σⱼ)
//
// which is bounded, so no ε is added to the matrix. Only the shorter side of X is decomposed.
#pragma once

#include "ccnn/nn/detail/positions.hpp"
#include "grassmann/manifold/detail/curves.hpp"
#include "grassmann/nn/bilinear.hpp"

namespace grassmann {
namespace detail {

/// 1/σ, or 0 where σ is only rounding noise beside the largest.
struct InvertAboveNoise {
  double noise;

  CCNN_HD double operator()(double value, double top) const {
    return value <= noise * top ? 0 : 1 / value;
  }
};

/// X = (XV) Vᵀ, for float matrices from the Gram matrix in double, and for double ones by
/// rotations.
template <Real T, Backend B>
ThinSvd<typename B::Space, double> svd_as_precise_as(In<B, double, 3> x, Algebra<B, double>& exact,
                                                     B& backend) {
  if constexpr (std::same_as<T, double>) {
    return exact.svd(x);
  } else {
    auto const values = exact.blank(x.shape().with(1, 1));
    auto const right = exact.blank(x.shape().with(1, x.extent(2)));
    ccnn::top_eigenpairs(backend, exact.overlap(x, x), values.rows(), right);
    ccnn::assign(backend, values, sqrt(maximum(values, 0)));
    return {exact.product(x, right), values, right};
  }
}

}  // namespace detail

/// The matrix square root of what Bilinear gives, which is improved bilinear pooling in Table 2 of
/// the pooling paper: (n, height, width, c) becomes (n, 1, c, c).
template <Backend B, Real T = float>
class RootBilinear final : public ccnn::Layer<B, T> {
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
    auto const tall = wide ? x.transposed() : x;
    Index const count = x.extent(0);
    Index const side = tall.extent(2);
    auto const near = pass.template take<T>(count, side, side);
    auto const far = pass.template take<T>(tall.shape());
    auto const values = pass.template take<T>(count, 1, side);

    detail::Algebra<B, double> exact(backend);
    auto const scaled = exact.value(x);
    auto const scales = exact.unit_scales(scaled);
    ccnn::assign(backend, scaled, scaled * scales);
    auto const svd =
        detail::svd_as_precise_as<T>(wide ? scaled.transposed() : scaled, exact, backend);
    detail::InvertAboveNoise const invert{std::same_as<T, float> ? 3e-7 : 16 * detail::epsilon<T>};
    auto const inverses = exact.value(map(invert, svd.values, svd.values.slice(2, 0, 1)));
    auto const kept = exact.value(svd.values * inverses);  // 1, or 0 for noise.
    ccnn::assign(backend, near, svd.right * kept);
    ccnn::assign(backend, far, svd.scaled_left * inverses);
    ccnn::assign(backend, values,
                 svd.values * kept / std::sqrt(static_cast<double>(x.extent(1))) / scales);
    return {wide ? near : far, values, wide ? far : near};
  }

  In<B, T, 4> compute(In<B, T, 4> input, ccnn::Pass<B>& pass) const override {
    Factors const factors = decompose(detail::as_matrices(input), pass);
    auto const output = pass.template take<T>(output_shape(input.shape()));
    detail::Algebra<B, T> algebra(pass.backend());
    ccnn::matmul(pass.backend(), algebra.value(factors.q * factors.values), factors.q.transposed(),
                 detail::as_matrices(output));
    pass.save(factors);
    return output;
  }

  In<B, T, 4> differentiate(ccnn::Backward<B, T> const& call, ccnn::Pass<B>& pass) override {
    auto const [p, values, q] = pass.template restore<Factors>();
    if (!call.wants_input_gradient) return {};
    auto const input_gradient = pass.template take<T>(call.input.shape());
    detail::Algebra<B, T> algebra(pass.backend());
    auto const gradient = detail::as_matrices(call.gradient);
    auto const along = algebra.overlap(q, algebra.value(gradient + gradient.transposed()));
    auto const inner =
        algebra.value(algebra.product(along, q) *
                      map(detail::OverOrZero{}, values / 2, values / 2 + values.transposed() / 2));
    ccnn::matmul(pass.backend(), p, algebra.plus_product(along, inner, q.transposed(), -1),
                 detail::as_matrices(input_gradient),
                 {.scale = 1 / std::sqrt(static_cast<double>(p.extent(1)))});
    return input_gradient;
  }
};

}  // namespace grassmann
