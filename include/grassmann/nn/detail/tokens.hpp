// Layers that prepare a transformer's tokens (n, 1, 1 + patches, channels) for a head. The first
// token is the class token.
#pragma once

#include "ccnn/backend/detail/scaling.hpp"
#include "ccnn/nn/layer.hpp"
#include "grassmann/common.hpp"

namespace grassmann::detail {

/// Keeps the class token alone: (n, 1, 1, channels).
template <Backend B, Real T = float>
class ClassToken final : public ccnn::Layer<B, T> {
 public:
  [[nodiscard]] std::string_view kind() const override { return "ClassToken"; }

  [[nodiscard]] Shape<4> output_shape(Shape<4> input) const override {
    require<ShapeError>(input[1] == 1 && input[2] > 0, kind(), ": the input of shape ", input,
                        " is not tokens (n, 1, 1 + patches, channels)");
    return input.with(2, 1);
  }

 private:
  In<B, T, 4> compute(In<B, T, 4> input, ccnn::Pass<B>& pass) const override {
    auto const output = pass.template take<T>(output_shape(input.shape()));
    ccnn::assign(pass.backend(), output, input.slice(2, 0, 1));
    return output;
  }

  In<B, T, 4> differentiate(ccnn::Backward<B, T> const& call, ccnn::Pass<B>& pass) override {
    if (!call.wants_input_gradient) return {};
    auto const input_gradient = pass.template take<T>(call.input.shape());
    ccnn::assign(pass.backend(), input_gradient, 0);
    ccnn::assign(pass.backend(), input_gradient.slice(2, 0, 1), call.gradient);
    return input_gradient;
  }
};

/// A team takes one token.
template <Real T>
struct WeighByLikeness {
  T const* tokens;
  T* weighed;
  Index count;  ///< Of one image's tokens.
  Index channels;
  T class_weight;

  CCNN_HD void operator()(auto& team) const {
    T const* const first = tokens + team.index() / count * count * channels;
    T const* const own = tokens + team.index() * channels;
    SumOfSquares const a = sum_squares(team, channels, [=](Index c) { return own[c]; });
    SumOfSquares const b = sum_squares(team, channels, [=](Index c) { return first[c]; });
    auto const own_scale = static_cast<T>(a.scale);
    auto const first_scale = static_cast<T>(b.scale);
    double const dot = team.sum(
        channels, [=](Index c) { return (own_scale * own[c]) * (first_scale * first[c]); });
    auto const likeness = static_cast<T>(dot == 0 ? 0 : square(dot) / (a.sum * b.sum));
    T const weight = own == first ? class_weight : likeness;
    T* const result = weighed + team.index() * channels;
    team.each(channels, [=](Index c) { result[c] = weight * own[c]; });
  }
};

/// Multiplies each patch by its squared cosine to the class token, so that the background counts
/// for little in a pooling, and the class token by `class_weight`. The shape stays the same. It
/// gives its input no gradient, so what comes before it must be frozen.
template <Backend B, Real T = float>
class WeighTokens final : public ccnn::Layer<B, T> {
 public:
  struct Options {
    double class_weight = 8;

    void fields(auto&& visit) { visit("class_weight", class_weight); }
  };

  explicit WeighTokens(Options const& options = {}) : options_(options) {
    require(std::isfinite(options.class_weight), "WeighTokens: the weight must be finite");
  }

  [[nodiscard]] std::string_view kind() const override { return "WeighTokens"; }
  [[nodiscard]] ccnn::Blueprint blueprint() const override { return this->blueprint_of(options_); }
  [[nodiscard]] Shape<4> output_shape(Shape<4> input) const override { return input; }

 private:
  In<B, T, 4> compute(In<B, T, 4> input, ccnn::Pass<B>& pass) const override {
    auto const output = pass.template take<T>(input.shape());
    if (output.empty()) return output;
    Index const count = input.extent(1) * input.extent(2);
    pass.backend().for_each_team(
        {input.extent(0) * count},
        WeighByLikeness<T>{input.data(), output.data(), count, input.extent(3),
                           static_cast<T>(options_.class_weight)});
    return output;
  }

  In<B, T, 4> differentiate(ccnn::Backward<B, T> const& call, ccnn::Pass<B>& /*pass*/) override {
    require(!call.wants_input_gradient,
            "WeighTokens: it gives its input no gradient; freeze() the layers before it");
    return {};
  }

  Options options_;
};

}  // namespace grassmann::detail
