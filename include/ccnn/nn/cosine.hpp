// A classifier and a loss that see only the direction of an embedding, which is all that a gallery
// sees.
#pragma once

#include "ccnn/nn/cross_entropy.hpp"
#include "ccnn/nn/layer.hpp"

namespace ccnn {
namespace detail {

/// A team takes one row x, and writes length · x / ‖x‖. Given the gradient g of that, it writes the
/// gradient of x instead: the part of g across x, times length / ‖x‖. A row of zeros gives zeros.
template <Real T>
struct ScaleRows {
  T const* rows;
  T const* gradient;
  T* target;
  Index columns;
  double length;

  CCNN_HD void operator()(auto& team) const {
    T const* const x = rows + team.index() * columns;
    T* const y = target + team.index() * columns;
    double const norm = sum_squares(team, columns, [=](Index i) { return x[i]; }).root();
    auto const inverse = static_cast<T>(norm < smallest_normal<T> ? 0 : 1 / norm);
    auto const scale = static_cast<T>(length);
    if (gradient == nullptr)
      return team.each(columns, [=](Index i) { y[i] = x[i] * inverse * scale; });
    T const* const g = gradient + team.index() * columns;
    T const along = team.sum(columns, [=](Index i) { return x[i] * inverse * g[i]; });
    team.each(columns, [=](Index i) { y[i] = (g[i] - x[i] * inverse * along) * inverse * scale; });
  }
};

/// The matrices are dense. `gradient` may be null.
template <Backend B, Real T>
Out<B, T, 2> scale_rows(In<B, T, 2> rows, T const* gradient, double length, Workspace<B>& memory) {
  auto const target = memory.template take<T>(rows.shape());
  memory.backend().for_each_team(
      {rows.extent(0), 64},
      ScaleRows<T>{rows.data(), gradient, target.data(), rows.extent(1), length});
  return target;
}

template <Real T>
struct LowerOwnLogit {
  T* logits;
  std::int32_t const* labels;
  Index classes;
  T margin;

  CCNN_HD void operator()(Index n, Index j) const {
    logits[n * classes + j] -= j == labels[n] ? margin : 0;
  }
};

}  // namespace detail

/// A classifier with one direction for each class. An input with `from` values in each sample
/// becomes (n, 1, 1, to): `scale` times the sample's cosine to each direction, plus a bias that
/// starts at 0 and that no optimiser moves.
template <Backend B, Real T = float>
class CosineLogits final : public Layer<B, T> {
  using Features = In<B, T, 4>;

 public:
  struct Options {
    Index from = 0;     ///< The values in a sample of the input.
    Index to = 0;       ///< The classes.
    double scale = 16;  ///< Cosines alone span too little for a softmax to be sure.

    void fields(auto&& visit) { visit("from", from, "to", to, "scale", scale); }
  };

  explicit CosineLogits(Options const& options) : options_(options) {
    detail::require_positive(kind(), "from", options.from);
    detail::require_positive(kind(), "to", options.to);
    detail::require(options.scale > 0 && std::isfinite(options.scale),
                    "CosineLogits: scale must be finite and positive, not ", options.scale);
  }

  [[nodiscard]] std::string_view kind() const override { return "CosineLogits"; }
  [[nodiscard]] Blueprint blueprint() const override { return this->blueprint_of(options_); }

  [[nodiscard]] Shape<4> output_shape(Shape<4> input) const override {
    detail::require<ShapeError>(
        input.with(0, 1).size() == options_.from, "CosineLogits: the input of shape ", input,
        " does not fit the weight of shape ", Shape{options_.to, options_.from});
    return {input[0], 1, 1, options_.to};
  }

  [[nodiscard]] Index multiply_adds(Shape<4> /*input*/) const override {
    return options_.from * options_.to;
  }

 private:
  struct Directions {
    In<B, T, 2> samples;
    In<B, T, 2> classes;
  };

  void set_up(B& backend, Random random) override {
    weight_.reset(backend, {options_.to, options_.from});
    detail::reset_to_zeros(backend, bias_, Shape{options_.to});
    fill_uniform(backend, weight_.value.view(), random.fork("weight"),
                 std::sqrt(3.0 / static_cast<double>(options_.from)));
  }

  void list_parameters(ParameterList<B, T>& list) override {
    list.add("weight", weight_);
    list.add("bias", bias_);
  }

  Features compute(Features input, Pass<B>& pass) const override {
    Directions const unit{detail::scale_rows<B, T>(input.rows(), nullptr, options_.scale, pass),
                          detail::scale_rows<B, T>(weight_.value, nullptr, 1, pass)};
    auto const output = pass.template take<T>(output_shape(input.shape()));
    assign(pass.backend(), output.rows(), bias_);
    matmul(pass.backend(), unit.samples, unit.classes.transposed(), output.rows(),
           {.accumulate = true});
    pass.save(unit);
    return output;
  }

  Features differentiate(Backward<B, T> const& call, Pass<B>& pass) override {
    B& backend = pass.backend();
    auto const unit = pass.template restore<Directions>();
    Workspace scratch(backend);
    auto const of_classes = scratch.template take<T>(unit.classes.shape());
    matmul(backend, call.gradient.rows().transposed(), unit.samples, of_classes);
    assign(
        backend, weight_.gradient,
        weight_.gradient + detail::scale_rows<B, T>(weight_.value, of_classes.data(), 1, scratch));
    if (!call.wants_input_gradient) return {};
    auto const of_samples = scratch.template take<T>(unit.samples.shape());
    matmul(backend, call.gradient.rows(), unit.classes, of_samples);
    return detail::scale_rows<B, T>(call.input.rows(), of_samples.data(), options_.scale, pass)
        .reshaped(call.input.shape());
  }

  Options options_;
  Weights<B, T, 2> weight_;
  TensorOn<B, T, 1> bias_;
};

/// cross_entropy(), with `margin` taken off each sample's logit for its own class, which must so
/// lead by that much. After CosineLogits, with the scale times a margin of cosines, this is the
/// loss of CosFace (Wang et al., 2018).
template <Backend B, class Logit, Real T = std::remove_const_t<Logit>>
[[nodiscard]] In<B, T, 4> margin_cross_entropy(Out<B, Logit, 4> logits,
                                               In<B, std::int32_t, 1> labels, double margin,
                                               Pass<B>& pass) {
  detail::require_shape("margin_cross_entropy", "labels", labels.shape(), {logits.extent(0)},
                        "logits", logits.shape());
  Workspace scratch(pass.backend());
  auto const lowered = scratch.template take<T>(logits.shape());
  assign(pass.backend(), lowered, logits);
  pass.backend().for_each(
      logits.extent(0), lowered.rows().extent(1),
      detail::LowerOwnLogit<T>{lowered.data(), labels.flat().data(), lowered.rows().extent(1),
                               static_cast<T>(margin)});
  return detail::add_class_loss<detail::SoftmaxLoss, T>("margin_cross_entropy", lowered, labels,
                                                        pass);
}

}  // namespace ccnn
