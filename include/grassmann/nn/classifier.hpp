// Scores a subspace U against one learnt subspace Wᵢ for each class: scale · ‖WᵢᵀU‖², which is
// scale · (rank − projection distance) by Eq. (2) of the pooling paper. All classes and samples
// make one matrix product.
#pragma once

#include "grassmann/nn/detail/orthonormal_weight.hpp"
#include "grassmann/nn/pooling.hpp"

namespace grassmann {

/// Scores each subspace by its closeness to each class's own, as in Section 3.3 of the pooling
/// paper: bases (n, 1, channels, rank) become logits (n, 1, 1, classes).
template <Backend B, Real T = float>
class Classifier final : public ccnn::Layer<B, T> {
 public:
  struct Options {
    Index channels = 0;
    Index rank = 0;
    Index classes = 0;
    double scale = 8;  ///< ‖WᵢᵀU‖² lies in 0 … rank, too narrow a range for a softmax.
    bool through_svd = false;  ///< Learn free matrices and use their singular vectors.

    void fields(auto&& visit) {
      visit("channels", channels, "rank", rank, "classes", classes, "scale", scale, "through_svd",
            through_svd);
    }
  };

  explicit Classifier(Options const& options)
      : options_(options),
        shape_{options.classes, options.channels, options.rank},
        scale_(static_cast<T>(options.scale)),
        weight_(shape_, /*basis_matters=*/false, options.through_svd) {
    detail::require_positive("Classifier", "classes", options.classes);
    detail::require<ShapeError>(0 < options.rank && options.rank <= options.channels,
                                "Classifier: the rank ", options.rank, " must be from 1 to the ",
                                options.channels, " channels");
    detail::require(scale_ > 0 && std::isfinite(scale_), "Classifier: scale must be positive, not ",
                    options.scale);
  }

  /// Replaces the random start by bases (classes, channels, rank), such as the classes' means.
  void start_from(B& backend, In<B, T, 3> bases) {
    this->require_initialised();
    weight_.start_from(backend, bases);
  }

  [[nodiscard]] std::string_view kind() const override { return "Classifier"; }
  [[nodiscard]] ccnn::Blueprint blueprint() const override { return this->blueprint_of(options_); }

  [[nodiscard]] Shape<4> output_shape(Shape<4> input) const override {
    detail::require_shape("Classifier", "the input", input, {input[0], 1, shape_[1], shape_[2]},
                          "the weight", shape_);
    return {input[0], 1, 1, shape_[0]};
  }

  [[nodiscard]] Index multiply_adds(Shape<4> /*input*/) const override {
    return shape_.size() * shape_[2];
  }

 private:
  /// The basis vectors of all samples, those of all classes, and their products.
  struct Record {
    In<B, T, 2> samples;
    In<B, T, 2> classes;
    Out<B, T, 2> cosines;
  };

  void set_up(B& backend, ccnn::Random random) override {
    weight_.draw(backend, random.fork("weight"));
  }

  void list_parameters(ccnn::ParameterList<B, T>& list) override { weight_.list(list); }

  /// The product of `left` and stacked vectors, as bases (count, c, k) again.
  In<B, T, 3> multiplied(In<B, T, 2> left, In<B, T, 2> vectors, ccnn::Pass<B>& pass) const {
    auto const rows = pass.template take<T>(left.extent(0), shape_[1]);
    ccnn::matmul(pass.backend(), left, vectors, rows, {.scale = 2 * scale_});
    return rows.reshaped(left.extent(0) / shape_[2], shape_[2], shape_[1]).transposed();
  }

  In<B, T, 4> compute(In<B, T, 4> input, ccnn::Pass<B>& pass) const override {
    Index const k = shape_[2];
    Record const record{detail::stacked<T>(detail::as_matrices(input), pass),
                        detail::stacked<T>(weight_.forward(pass), pass),
                        pass.template take<T>(input.extent(0) * k, shape_[0] * k)};
    auto const scores = pass.template take<T>(output_shape(input.shape()));
    ccnn::matmul(pass.backend(), record.samples, record.classes.transposed(), record.cosines);
    pass.backend().for_each(
        input.extent(0), shape_[0],
        detail::SumBlockSquares<typename B::Space, T>{record.cosines, scores.rows(), k, k, scale_});
    pass.save(record);
    return scores;
  }

  In<B, T, 4> differentiate(ccnn::Backward<B, T> const& call, ccnn::Pass<B>& pass) override {
    B& backend = pass.backend();
    auto const record = pass.template restore<Record>();
    Index const count = call.input.extent(0);
    auto const blocks = record.cosines.reshaped(count, shape_[2], shape_[0], shape_[2]);
    ccnn::assign(backend, blocks, blocks * call.gradient.reshaped(count, 1, shape_[0], 1));
    weight_.backward(multiplied(record.cosines.transposed(), record.samples, pass), pass);
    if (!call.wants_input_gradient) return {};
    auto const input_gradient = pass.template take<T>(call.input.shape());
    ccnn::assign(backend, detail::as_matrices(input_gradient),
                 multiplied(record.cosines, record.classes, pass));
    return input_gradient;
  }

  Options options_;
  Shape<3> shape_;  ///< (classes, channels, rank)
  T scale_;
  detail::OrthonormalWeight<B, T> weight_;
};

}  // namespace grassmann
