// The two normalisations that follow bilinear pooling. Both have a finite gradient at zero.
#pragma once

#include <cmath>

#include "ccnn/nn/layer.hpp"
#include "grassmann/common.hpp"

namespace grassmann {
namespace detail {

/// sign(x) · (√(|x| + ε) − √ε), with ε = 1e-8.
struct SoftRoot {
  template <Real T>
  CCNN_HD T operator()(T x) const {
    return x / (std::sqrt(std::abs(x) + T(1e-8)) + T(1e-4));
  }
};

/// Σ a·b over each sample.
template <Real T>
struct DotRows {
  T const* a;
  T const* b;
  Index columns;
  double* sums;

  [[nodiscard]] CCNN_HD double term(Index n, Index i) const {
    return double{a[n * columns + i]} * b[n * columns + i];
  }
  CCNN_HD void store(Index n, double sum) const { sums[n] = sum; }
};

/// (n, 1), for dense arrays.
template <Real T, Backend B>
Out<B, double, 2> dot_rows(In<B, T, 2> a, In<B, T, 2> b, Workspace<B>& memory) {
  auto const sums = memory.template take<double>(a.extent(0), 1);
  memory.backend().reduce(a.extent(0), a.extent(1),
                          DotRows<T>{a.data(), b.data(), a.extent(1), sums.data()});
  return sums;
}

}  // namespace detail

/// Replaces each value x by sign(x) · √|x|, smoothed near zero. The shape stays the same.
template <Backend B, Real T = float>
class SignedSqrt final : public ccnn::Layer<B, T> {
  using Features = In<B, T, 4>;

 public:
  [[nodiscard]] std::string_view kind() const override { return "SignedSqrt"; }
  [[nodiscard]] Shape<4> output_shape(Shape<4> input) const override { return input; }

 private:
  Features compute(Features input, ccnn::Pass<B>& pass) const override {
    auto const output = pass.template take<T>(input.shape());
    ccnn::assign(pass.backend(), output, map(detail::SoftRoot{}, input));
    return output;
  }

  Features differentiate(ccnn::Backward<B, T> const& call, ccnn::Pass<B>& pass) override {
    auto const input_gradient = pass.template take<T>(call.input.shape());
    ccnn::assign(pass.backend(), input_gradient, call.gradient / (2 * (abs(call.output) + 1e-4)));
    return input_gradient;
  }
};

/// Scales each sample to unit length, over all its values. Zeros stay zeros, and the shape stays
/// the same.
template <Backend B, Real T = float>
class L2Normalise final : public ccnn::Layer<B, T> {
  using Features = In<B, T, 4>;

 public:
  [[nodiscard]] std::string_view kind() const override { return "L2Normalise"; }
  [[nodiscard]] Shape<4> output_shape(Shape<4> input) const override { return input; }

 private:
  Features compute(Features input, ccnn::Pass<B>& pass) const override {
    auto const output = pass.template take<T>(input.shape());
    auto const factors = pass.template take<T>(input.extent(0), 1);
    ccnn::assign(pass.backend(), factors,
                 1 / sqrt(detail::dot_rows<T>(input.rows(), input.rows(), pass) + 1e-24));
    ccnn::assign(pass.backend(), output.rows(), input.rows() * factors);
    pass.save(factors);
    return output;
  }

  Features differentiate(ccnn::Backward<B, T> const& call, ccnn::Pass<B>& pass) override {
    auto const factors = pass.template restore<Out<B, T, 2>>();
    auto const along = detail::dot_rows<T>(call.output.rows(), call.gradient.rows(), pass);
    auto const input_gradient = pass.template take<T>(call.input.shape());
    ccnn::assign(pass.backend(), input_gradient.rows(),
                 factors * (call.gradient.rows() - along * call.output.rows()));
    return input_gradient;
  }
};

}  // namespace grassmann
