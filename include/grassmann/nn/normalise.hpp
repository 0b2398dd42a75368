// The two normalisations that follow bilinear pooling. Both have a finite gradient at zero.
#pragma once

#include "ccnn/backend/detail/scaling.hpp"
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

/// A team takes one sample. The scale and the factor are apart, since their product may fit no
/// type.
template <Real T>
struct ToUnitLength {
  T const* input;
  T* output;
  SumOfSquares* lengths;
  Index columns;

  CCNN_HD void operator()(auto& team) const {
    T const* const x = input + team.index() * columns;
    T* const y = output + team.index() * columns;
    SumOfSquares length = sum_squares(team, columns, [=](Index i) { return x[i]; });
    if (length.sum == 0) length = {1, 1};
    auto const scale = static_cast<T>(length.scale);
    auto const factor = static_cast<T>(1 / std::sqrt(length.sum));
    team.each(columns, [=](Index i) { y[i] = x[i] * scale * factor; });
    team.once([&] { lengths[team.index()] = length; });
  }
};

/// (g − y · yᵀg) / ‖x‖. A team takes one sample.
template <Real T>
struct UnitLengthGradient {
  T const* output;
  T const* gradient;
  SumOfSquares const* lengths;
  T* input_gradient;
  Index columns;

  CCNN_HD void operator()(auto& team) const {
    T const* const y = output + team.index() * columns;
    T const* const g = gradient + team.index() * columns;
    T* const result = input_gradient + team.index() * columns;
    SumOfSquares const length = lengths[team.index()];
    double const along = team.sum(columns, [=](Index i) { return double{y[i]} * g[i]; });
    double const factor = 1 / std::sqrt(length.sum);
    team.each(columns, [=](Index i) {
      result[i] = static_cast<T>((g[i] - along * y[i]) * factor * length.scale);
    });
  }
};

}  // namespace detail

/// Replaces each value x by sign(x) · (√(|x| + 1e-8) − 1e-4), a root whose slope at zero is finite.
/// The shape stays the same.
template <Backend B, Real T = float>
class SignedSqrt final : public ccnn::Layer<B, T> {
 public:
  [[nodiscard]] std::string_view kind() const override { return "SignedSqrt"; }
  [[nodiscard]] Shape<4> output_shape(Shape<4> input) const override { return input; }

 private:
  In<B, T, 4> compute(In<B, T, 4> input, ccnn::Pass<B>& pass) const override {
    auto const output = pass.template take<T>(input.shape());
    ccnn::assign(pass.backend(), output, map(detail::SoftRoot{}, input));
    return output;
  }

  In<B, T, 4> differentiate(ccnn::Backward<B, T> const& call, ccnn::Pass<B>& pass) override {
    auto const input_gradient = pass.template take<T>(call.input.shape());
    ccnn::assign(pass.backend(), input_gradient, call.gradient / (2 * (abs(call.output) + 1e-4)));
    return input_gradient;
  }
};

/// Scales each sample to unit length, over all its values. Zeros stay zeros, and the shape stays
/// the same.
template <Backend B, Real T = float>
class L2Normalise final : public ccnn::Layer<B, T> {
 public:
  [[nodiscard]] std::string_view kind() const override { return "L2Normalise"; }
  [[nodiscard]] Shape<4> output_shape(Shape<4> input) const override { return input; }

 private:
  In<B, T, 4> compute(In<B, T, 4> input, ccnn::Pass<B>& pass) const override {
    auto const output = pass.template take<T>(input.shape());
    auto const lengths = pass.template take<detail::SumOfSquares>(input.extent(0));
    pass.backend().for_each_team(
        {input.extent(0), 256}, detail::ToUnitLength<T>{input.data(), output.data(), lengths.data(),
                                                        input.rows().extent(1)});
    pass.save(lengths);
    return output;
  }

  In<B, T, 4> differentiate(ccnn::Backward<B, T> const& call, ccnn::Pass<B>& pass) override {
    auto const lengths = pass.template restore<Out<B, detail::SumOfSquares, 1>>();
    auto const input_gradient = pass.template take<T>(call.input.shape());
    pass.backend().for_each_team(
        {lengths.size(), 256},
        detail::UnitLengthGradient<T>{call.output.data(), call.gradient.data(), lengths.data(),
                                      input_gradient.data(), call.input.rows().extent(1)});
    return input_gradient;
  }
};

}  // namespace grassmann
