// A residual block: relu(branch(x) + shortcut(x)).
#pragma once

#include "ccnn/nn/detail/conv_norm.hpp"

namespace ccnn {

/// The branch and the shortcut must give the same shape.
template <Backend B, Real T = float>
class Residual final : public Layer<B, T> {
  using Features = In<B, T, 4>;

 public:
  /// An empty shortcut is the identity.
  explicit Residual(Sequential<B, T> branch, Sequential<B, T> shortcut = {})
      : branch_(std::move(branch)), shortcut_(std::move(shortcut)) {
    for (auto* const part : {&branch_, &shortcut_}) detail::LayerInternals::join_network(*part);
  }

  /// For a LayerFactory.
  static Residual rebuild(Blueprint const& blueprint, LayerFactory<B, T> const& factory) {
    detail::require(blueprint.parts.size() == 2, "Residual: needs a branch and a shortcut");
    return Residual(Sequential<B, T>::rebuild(blueprint.parts[0], factory),
                    Sequential<B, T>::rebuild(blueprint.parts[1], factory));
  }

  [[nodiscard]] std::string_view kind() const override { return "Residual"; }

  [[nodiscard]] Blueprint blueprint() const override {
    Blueprint whole{"Residual"};
    whole.add_part("branch", branch_.blueprint());
    whole.add_part("shortcut", shortcut_.blueprint());
    return whole;
  }

  [[nodiscard]] Shape<4> output_shape(Shape<4> input) const override {
    Shape<4> const output = branch_.output_shape(input);
    detail::require_shape("Residual", "the shortcut's output", shortcut_.output_shape(input),
                          output, "the branch's", output);
    return output;
  }

  [[nodiscard]] Index multiply_adds(Shape<4> input) const override {
    return branch_.multiply_adds(input) + shortcut_.multiply_adds(input);
  }

 private:
  void set_up(B& backend, Random random) override {
    branch_.initialise(backend, random.fork("branch"));
    shortcut_.initialise(backend, random.fork("shortcut"));
  }

  void list_parameters(ParameterList<B, T>& list) override {
    list.add("branch", branch_.parameters());
    list.add("shortcut", shortcut_.parameters());
  }

  /// A path's last layer, if it is a convolution with no ReLU. That can add the shortcut and
  /// rectify in its own pass, and its backward pass does not read its output.
  static detail::ConvNorm<B, T> const* closing_convolution(Sequential<B, T> const& path) {
    if (path.stages_.empty()) return nullptr;
    auto const* const last = dynamic_cast<detail::ConvNorm<B, T>*>(path.stages_.back().layer.get());
    return last != nullptr && !last->options().relu ? last : nullptr;
  }

  [[nodiscard]] bool projects() const { return !shortcut_.stages_.empty(); }

  [[nodiscard]] bool is_self_contained() const override {
    auto const is_plain = [](Sequential<B, T> const& path) {
      return path.is_self_contained() && closing_convolution(path) != nullptr;
    };
    return is_plain(branch_) && (!projects() || is_plain(shortcut_));
  }

  [[nodiscard]] bool has_lasting_weights() const override { return true; }

  /// Memory for the sum of the two paths' arrays: the branch's own, if no one else can see it.
  Out<B, T, 4> room_for_sum(Features of_branch, Pass<B>& pass) const {
    if (!is_self_contained()) return pass.template take<T>(of_branch.shape());
    return {const_cast<T*>(of_branch.data()), of_branch.shape()};
  }

  Features compute(Features input, Pass<B>& pass) const override {
    if (auto const* const last = closing_convolution(branch_);
        last != nullptr && !pass.is_training()) {
      Features const inner = branch_.infer(input, branch_.stages_.size() - 1, pass);
      return last->infer(inner, shortcut_.forward(input, pass).data(), pass);
    }
    Features const change = branch_.forward(input, pass);
    Features const base = shortcut_.forward(input, pass);
    auto const output = room_for_sum(change, pass);
    assign(pass.backend(), output, map(detail::Rectify{}, base + change));
    if (projects() && is_self_contained()) detail::give_back(pass, base);
    return output;
  }

  Features differentiate(Backward<B, T> const& call, Pass<B>& pass) override {
    auto const gradient = detail::relu_backward(call, pass);
    Features const of_shortcut = shortcut_.backward(gradient, pass, call.wants_input_gradient);
    Features const of_branch = branch_.backward(gradient, pass, call.wants_input_gradient);
    Out<B, T, 4> input_gradient;
    if (call.wants_input_gradient) {
      input_gradient = room_for_sum(of_branch, pass);
      assign(pass.backend(), input_gradient, of_shortcut + of_branch);
    }
    if (is_self_contained()) {
      detail::give_back(pass, gradient);
      if (projects()) detail::give_back(pass, of_shortcut);
    }
    return input_gradient;
  }

  Sequential<B, T> branch_;
  Sequential<B, T> shortcut_;
};

}  // namespace ccnn
