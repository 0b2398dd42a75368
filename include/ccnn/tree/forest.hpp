// Several networks that score the same classes. Train each on its own, as forest.tree(i).
#pragma once

#include "ccnn/nn/factory.hpp"

namespace ccnn {

namespace detail {

/// The weight that each tree has in a sample's logits.
template <Real T>
struct WeighTrees {
  T const* logits;  ///< (trees, samples, classes)
  T* weights;       ///< (samples, trees)
  Shape<3> shape;
  bool maximum;

  [[nodiscard]] CCNN_HD T margin(Index tree, Index n) const {
    T const* const row = logits + (tree * shape[1] + n) * shape[2];
    return row[shape[2] - 1] - row[0];
  }

  CCNN_HD void operator()(Index n, Index tree) const {
    Index best = 0;
    for (Index other = 1; other < shape[0]; ++other) {
      if (margin(other, n) > margin(best, n)) best = other;
    }
    weights[n * shape[0] + tree] =
        maximum ? static_cast<T>(tree == best ? 1 : 0) : 1 / static_cast<T>(shape[0]);
  }
};

}  // namespace detail

/// Gives the same images (n, height, width, channels) to each of its trees, and combines their
/// logits into one set, (n, 1, 1, classes).
template <Backend B, Real T = float>
class Forest final : public Layer<B, T> {
 public:
  struct Options {
    /// The logits are the trees' mean; or with this, those of the tree that most favours the last
    /// class over the first, which is the tree paper's rule for verification (its Table 2).
    bool maximum = false;

    void fields(auto&& visit) { visit("maximum", maximum); }
  };

  explicit Forest(Options const& options = {}) : options_(options) {}

  /// Takes a layer, or a unique_ptr to one.
  void add(auto tree) {
    detail::require(!this->is_initialised(), "Forest: add every tree before initialise()");
    trees_.push_back(detail::boxed(std::move(tree)));
  }

  static Forest rebuild(Blueprint const& blueprint, LayerFactory<B, T> const& factory) {
    Forest forest(blueprint.read<Options>());
    for (auto const& part : blueprint.parts) forest.add(factory.build(part));
    return forest;
  }

  [[nodiscard]] Index size() const { return std::ssize(trees_); }
  [[nodiscard]] Layer<B, T>& tree(Index index) const {
    detail::require(0 <= index && index < size(), "Forest: there are ", size(),
                    " trees, so none has the index ", index);
    return *trees_.data()[index];
  }

  [[nodiscard]] std::string_view kind() const override { return "Forest"; }

  [[nodiscard]] Blueprint blueprint() const override {
    auto whole = Blueprint::of(kind(), options_);
    for (Index i = 0; i < size(); ++i) whole.add_part(name_of(i), tree(i).blueprint());
    return whole;
  }

  [[nodiscard]] Shape<4> output_shape(Shape<4> input) const override {
    Shape<4> const output = tree(0).output_shape(input);
    for (auto const& other : trees_) {
      detail::require_shape(kind(), "a tree's output", other->output_shape(input),
                            {output[0], 1, 1, output[3]}, "the first's", output);
    }
    return output;
  }

  [[nodiscard]] Index multiply_adds(Shape<4> input) const override {
    Index count = 0;
    for (auto const& member : trees_) count += member->multiply_adds(input);
    return count;
  }

 private:
  static std::string name_of(Index index) { return detail::text("tree", index); }

  void set_up(B& backend, Random random) override {
    for (Index i = 0; i < size(); ++i) tree(i).initialise(backend, random.fork(name_of(i)));
  }

  void list_parameters(ParameterList<B, T>& list) override {
    for (Index i = 0; i < size(); ++i) list.add(name_of(i), tree(i).parameters());
  }

  In<B, T, 4> compute(In<B, T, 4> input, Pass<B>& pass) const override {
    auto const output = pass.template take<T>(output_shape(input.shape()));
    Index const count = output.extent(0);
    auto const logits = pass.template take<T>(size(), count, output.extent(3));
    for (Index i = 0; i < size(); ++i)
      assign(pass.backend(), logits[i], tree(i).forward(input, pass).rows());
    auto const weights = pass.template take<T>(count, 1, size());
    pass.backend().for_each(
        count, size(),
        detail::WeighTrees<T>{logits.data(), weights.data(), logits.shape(), options_.maximum});
    matmul(pass.backend(), weights, logits.transposed(0, 1),
           output.reshaped(count, 1, output.extent(3)));
    pass.save(weights);
    return output;
  }

  In<B, T, 4> differentiate(Backward<B, T> const& call, Pass<B>& pass) override {
    auto const weights = pass.template restore<Out<B, T, 3>>().rows();
    auto const sum = pass.template take<T>(
        call.input.shape().with(0, call.wants_input_gradient ? call.input.extent(0) : 0));
    assign(pass.backend(), sum, 0);
    for (Index i = size() - 1; i >= 0; --i) {
      auto const share = pass.template take<T>(call.gradient.shape());
      assign(pass.backend(), share.rows(), call.gradient.rows() * weights.slice(1, i, 1));
      auto const gradient = tree(i).backward(share, pass, call.wants_input_gradient);
      if (call.wants_input_gradient) assign(pass.backend(), sum, sum + gradient);
    }
    return sum;
  }

  Options options_;
  std::vector<std::unique_ptr<Layer<B, T>>> trees_;
};

}  // namespace ccnn
