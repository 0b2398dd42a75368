// Reduces the channels by a matrix with orthonormal columns. The output depends on that basis and
// not just on its span, so the weight is a Stiefel point.
#pragma once

#include "ccnn/nn/detail/positions.hpp"
#include "ccnn/nn/layer.hpp"
#include "grassmann/nn/detail/orthonormal_weight.hpp"

namespace grassmann {

/// Multiplies each position by a learnt orthonormal basis, as in Section 3.4 of the pooling paper:
/// (n, height, width, from) becomes (n, height, width, to).
template <Backend B, Real T = float>
class Projection final : public ccnn::Layer<B, T> {
 public:
  struct Options {
    Index from = 0;
    Index to = 0;
    bool through_svd = false;  ///< Learn a free matrix and use its singular vectors.

    void fields(auto&& visit) { visit("from", from, "to", to, "through_svd", through_svd); }
  };

  explicit Projection(Options const& options)
      : options_(options),
        weight_({1, options.from, options.to}, /*basis_matters=*/true, options.through_svd) {
    detail::require<ShapeError>(0 < options.to && options.to <= options.from,
                                "Projection: cannot reduce ", options.from, " channels to ",
                                options.to);
  }

  /// Replaces the random start by a basis (1, from, to), such as the principal directions.
  void start_from(B& backend, In<B, T, 3> basis) {
    this->require_initialised();
    weight_.start_from(backend, basis);
  }

  [[nodiscard]] std::string_view kind() const override { return "Projection"; }
  [[nodiscard]] ccnn::Blueprint blueprint() const override { return this->blueprint_of(options_); }

  [[nodiscard]] Shape<4> output_shape(Shape<4> input) const override {
    detail::require_shape("Projection", "the input", input, input.with(3, options_.from),
                          "the weight", Shape{options_.from, options_.to});
    return input.with(3, options_.to);
  }

  [[nodiscard]] Index multiply_adds(Shape<4> input) const override {
    return input[1] * input[2] * options_.from * options_.to;
  }

 private:
  void set_up(B& backend, ccnn::Random random) override {
    weight_.draw(backend, random.fork("weight"));
  }

  void list_parameters(ccnn::ParameterList<B, T>& list) override { weight_.list(list); }

  In<B, T, 4> compute(In<B, T, 4> input, ccnn::Pass<B>& pass) const override {
    In<B, T, 2> const basis = weight_.forward(pass)[0];
    auto const output = pass.template take<T>(output_shape(input.shape()));
    ccnn::matmul(pass.backend(), detail::positions_of(input), basis, detail::positions_of(output));
    pass.save(basis);
    return output;
  }

  In<B, T, 4> differentiate(ccnn::Backward<B, T> const& call, ccnn::Pass<B>& pass) override {
    auto const basis = pass.template restore<In<B, T, 2>>();
    auto const gradient = detail::positions_of(call.gradient);
    auto const of_basis = pass.template take<T>(basis.shape());
    ccnn::matmul(pass.backend(), detail::positions_of(call.input).transposed(), gradient, of_basis);
    weight_.backward(of_basis.repeated(1), pass);
    if (!call.wants_input_gradient) return {};
    auto const input_gradient = pass.template take<T>(call.input.shape());
    ccnn::matmul(pass.backend(), gradient, basis.transposed(),
                 detail::positions_of(input_gradient));
    return input_gradient;
  }

  Options options_;
  detail::OrthonormalWeight<B, T> weight_;
};

}  // namespace grassmann
