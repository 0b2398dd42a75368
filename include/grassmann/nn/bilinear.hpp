// Full bilinear pooling, XᵀX / hw for positions X (hw × c), and a layer that keeps one triangle of
// its symmetric result.
#pragma once

#include <numbers>

#include "ccnn/nn/detail/positions.hpp"
#include "ccnn/nn/layer.hpp"
#include "grassmann/manifold/detail/algebra.hpp"

namespace grassmann {

/// Averages the outer product of each position with itself, which is B in Eq. (1) of the pooling
/// paper divided by the number of positions: (n, height, width, c) becomes (n, 1, c, c).
template <Backend B, Real T = float>
class Bilinear final : public ccnn::Layer<B, T> {
 public:
  struct Options {
    bool centred = false;  ///< Subtracts the mean position, which gives the covariance.

    void fields(auto&& visit) { visit("centred", centred); }
  };

  explicit Bilinear(Options options = {}) : options_(options) {}

  [[nodiscard]] std::string_view kind() const override { return "Bilinear"; }
  [[nodiscard]] ccnn::Blueprint blueprint() const override { return this->blueprint_of(options_); }
  [[nodiscard]] Shape<4> output_shape(Shape<4> input) const override {
    return {input[0], 1, input[3], input[3]};
  }
  [[nodiscard]] Index multiply_adds(Shape<4> input) const override {
    return input.with(0, input[3]).size();
  }

 private:
  In<B, T, 3> positions(In<B, T, 4> input, detail::Algebra<B, T>& algebra, B& backend) const {
    auto const x = detail::as_matrices(input);
    if (!options_.centred) return x;
    // An offset goes first and exactly, so that the mean rounds only as the spread does.
    auto const centred = algebra.value(x - x.slice(1, 0, 1));
    auto const mean = algebra.blank(x.shape().with(1, 1));
    detail::average_positions<B, T>(backend, centred, mean);
    ccnn::assign(backend, centred, centred - mean);
    return centred;
  }

  In<B, T, 4> compute(In<B, T, 4> input, ccnn::Pass<B>& pass) const override {
    auto const output = pass.template take<T>(output_shape(input.shape()));
    detail::Algebra<B, T> algebra(pass.backend());
    auto const x = positions(input, algebra, pass.backend());
    // Most of the division comes first, or a sum could overflow whose mean fits.
    auto const count = static_cast<double>(x.extent(1));
    double const share = detail::scale_for<T>(count) / 2;
    ccnn::matmul(pass.backend(), x.transposed(), algebra.value(share * x),
                 detail::as_matrices(output), {.scale = 1 / (count * share)});
    return output;
  }

  /// With centring the result has mean zero already, so the mean adds no term.
  In<B, T, 4> differentiate(ccnn::Backward<B, T> const& call, ccnn::Pass<B>& pass) override {
    if (!call.wants_input_gradient) return {};
    auto const input_gradient = pass.template take<T>(call.input.shape());
    detail::Algebra<B, T> algebra(pass.backend());
    auto const x = positions(call.input, algebra, pass.backend());
    auto const gradient = detail::as_matrices(call.gradient);
    for (bool const second : {false, true}) {
      ccnn::matmul(pass.backend(), x, second ? gradient.transposed() : gradient,
                   detail::as_matrices(input_gradient),
                   {.scale = 1 / static_cast<double>(x.extent(1)), .accumulate = second});
    }
    return input_gradient;
  }

  Options options_;
};

namespace detail {

/// Packs the lower triangles row by row, or unpacks them with zeros above.
template <Real T, bool Packs>
struct MoveTriangles {
  T const* source;
  T* target;
  Index side;

  CCNN_HD void operator()(Index row, Index j) const {
    Index const i = row % side;
    Index const packed = (row / side * side * (side + 1) + i * (i + 1)) / 2 + j;
    T const weight = i == j ? 1 : std::numbers::sqrt2_v<T>;
    if constexpr (Packs) {
      if (j <= i) target[packed] = weight * source[row * side + j];
    } else {
      target[row * side + j] = j <= i ? weight * source[packed] : 0;
    }
  }
};

inline void require_square(std::string_view layer, Shape<4> input) {
  require<ShapeError>(input[1] == 1 && input[2] == input[3], layer, ": the input has shape ", input,
                      ", but must be square matrices (n, 1, c, c)");
}

}  // namespace detail

/// Keeps the lower triangle of symmetric matrices: (n, 1, c, c) becomes (n, 1, 1, c (c + 1) / 2).
/// Entries off the diagonal are weighted by √2, so inner products are those of the whole matrices.
template <Backend B, Real T = float>
class Triangle final : public ccnn::Layer<B, T> {
 public:
  [[nodiscard]] std::string_view kind() const override { return "Triangle"; }
  [[nodiscard]] Shape<4> output_shape(Shape<4> input) const override {
    detail::require_square(kind(), input);
    return {input[0], 1, 1, input[3] * (input[3] + 1) / 2};
  }

 private:
  In<B, T, 4> compute(In<B, T, 4> input, ccnn::Pass<B>& pass) const override {
    auto const output = pass.template take<T>(output_shape(input.shape()));
    Index const side = input.extent(3);
    pass.backend().for_each(input.extent(0) * side, side,
                            detail::MoveTriangles<T, true>{input.data(), output.data(), side});
    return output;
  }

  In<B, T, 4> differentiate(ccnn::Backward<B, T> const& call, ccnn::Pass<B>& pass) override {
    auto const input_gradient = pass.template take<T>(call.input.shape());
    Index const side = call.input.extent(3);
    pass.backend().for_each(
        call.input.extent(0) * side, side,
        detail::MoveTriangles<T, false>{call.gradient.data(), input_gradient.data(), side});
    return input_gradient;
  }
};

}  // namespace grassmann
