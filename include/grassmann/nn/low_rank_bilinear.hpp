// The low-rank bilinear classifier: class i scores ‖X U₊‖² − ‖X U₋‖² + b on positions X (hw × c),
// where U₊ and U₋ have rank/2 columns each. No bilinear feature is formed.
#pragma once

#include "ccnn/nn/detail/positions.hpp"
#include "grassmann/nn/bilinear.hpp"

namespace grassmann {

namespace detail {

/// `energies` is (n · classes, rank).
template <Real T>
struct SubtractEnergies {
  T const* energies;
  T const* biases;
  T* scores;
  Index classes;
  Index rank;

  CCNN_HD void operator()(Index n, Index label) const {
    T const* const own = energies + (n * classes + label) * rank;
    T score = biases[label];
    for (Index j = 0; j < rank; ++j) score += 2 * j < rank ? own[j] : -own[j];
    scores[n * classes + label] = score;
  }
};

template <Real T>
struct SpreadToEnergies {
  T const* gradient;
  T* energies;
  Index rank;

  CCNN_HD void operator()(Index score, Index j) const {
    energies[score * rank + j] = 2 * j < rank ? gradient[score] : -gradient[score];
  }
};

}  // namespace detail

/// Scores feature maps with a matrix for each class that is factored as in Eq. (3) of the pooling
/// paper, and a bias: (n, height, width, channels) becomes (n, 1, 1, classes).
template <Backend B, Real T = float>
class LowRankBilinear final : public ccnn::Layer<B, T> {
 public:
  struct Options {
    Index channels = 0;
    Index rank = 8;  ///< Even.
    Index classes = 0;

    void fields(auto&& visit) { visit("channels", channels, "rank", rank, "classes", classes); }
  };

  explicit LowRankBilinear(Options const& options) : options_(options) {
    detail::require_positive("LowRankBilinear", "channels", options.channels);
    detail::require_positive("LowRankBilinear", "classes", options.classes);
    detail::require(options.rank > 0 && options.rank % 2 == 0,
                    "LowRankBilinear: the rank must be positive and even, not ", options.rank);
  }

  [[nodiscard]] std::string_view kind() const override { return "LowRankBilinear"; }
  [[nodiscard]] ccnn::Blueprint blueprint() const override { return this->blueprint_of(options_); }

  [[nodiscard]] Shape<4> output_shape(Shape<4> input) const override {
    detail::require_shape(kind(), "the input", input, input.with(3, options_.channels),
                          "the weight", weight_shape());
    return {input[0], 1, 1, options_.classes};
  }

  [[nodiscard]] Index multiply_adds(Shape<4> input) const override {
    return input[1] * input[2] * weight_shape().size();
  }

 private:
  [[nodiscard]] Shape<2> weight_shape() const {
    return {options_.channels, options_.classes * options_.rank};
  }

  void set_up(B& backend, ccnn::Random random) override {
    weight_.reset(backend, weight_shape());
    bias_.reset(backend, {options_.classes});
    ccnn::fill_uniform(backend, weight_.value.view(), random.fork("weight"),
                       std::sqrt(3.0 / static_cast<double>(options_.channels)));
  }

  void list_parameters(ccnn::ParameterList<B, T>& list) override {
    list.add("weight", weight_);
    list.add("bias", bias_, ccnn::Role::bias);
  }

  In<B, T, 4> compute(In<B, T, 4> input, ccnn::Pass<B>& pass) const override {
    B& backend = pass.backend();
    auto const responses = pass.template take<T>(input.shape().with(3, weight_shape()[1]));
    auto const scores = pass.template take<T>(output_shape(input.shape()));
    ccnn::matmul(backend, detail::positions_of(input), weight_.value,
                 detail::positions_of(responses));
    detail::Algebra<B, T> algebra(backend);
    auto const x = detail::as_matrices(responses);
    auto const ones = algebra.blank({1, 1, x.extent(1)});
    ccnn::assign(backend, ones, 1);
    auto const energies = algebra.product(ones[0].repeated(x.extent(0)), algebra.value(squared(x)));
    backend.for_each(input.extent(0), options_.classes,
                     detail::SubtractEnergies<T>{energies.data(), bias_.value.data(), scores.data(),
                                                 options_.classes, options_.rank});
    pass.save(responses);
    return scores;
  }

  In<B, T, 4> differentiate(ccnn::Backward<B, T> const& call, ccnn::Pass<B>& pass) override {
    B& backend = pass.backend();
    auto const responses = pass.template restore<Out<B, T, 4>>();
    auto const of_energies = pass.template take<T>(responses.extent(0), 1, 1, responses.extent(3));
    backend.for_each(
        call.gradient.size(), options_.rank,
        detail::SpreadToEnergies<T>{call.gradient.data(), of_energies.data(), options_.rank});
    ccnn::assign(backend, responses, 2 * responses * of_energies);
    detail::add_column_sums(backend, call.gradient.rows(), bias_.gradient.view());
    ccnn::matmul(backend, detail::positions_of(call.input).transposed(),
                 detail::positions_of(responses), weight_.gradient.view(), {.accumulate = true});
    if (!call.wants_input_gradient) return {};
    auto const input_gradient = pass.template take<T>(call.input.shape());
    ccnn::matmul(backend, detail::positions_of(responses), weight_.value.view().transposed(),
                 detail::positions_of(input_gradient));
    return input_gradient;
  }

  Options options_;
  ccnn::Weights<B, T, 2> weight_;
  ccnn::Weights<B, T, 1> bias_;
};

}  // namespace grassmann
