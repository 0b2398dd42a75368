// Named layers, one after another.
#pragma once

#include <concepts>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "ccnn/nn/layer.hpp"

namespace ccnn {

template <Backend B, Real T = float>
class Sequential final : public Layer<B, T> {
  using Features = In<B, T, 4>;

 public:
  /// Appends a layer. The reference stays valid even if this Sequential is moved.
  template <std::derived_from<Layer<B, T>> Concrete>
  Concrete& add(std::string name, Concrete layer) {
    detail::require(!name.empty() && name.find('.') == std::string::npos,
                    "Sequential: a layer's name must not be empty or hold a dot: \"", name, '"');
    for (auto const& stage : stages_) {
      detail::require(stage.name != name, "Sequential: there is already a layer named \"", name,
                      '"');
    }
    stages_.push_back({std::move(name), std::make_unique<Concrete>(std::move(layer))});
    return static_cast<Concrete&>(*stages_.back().layer);
  }

  [[nodiscard]] Layer<B, T>& operator[](std::string_view name) {
    for (auto const& stage : stages_) {
      if (stage.name == name) return *stage.layer;
    }
    detail::fail("Sequential: there is no layer named \"", name, '"');
  }

  [[nodiscard]] std::string_view kind() const override { return "Sequential"; }

  [[nodiscard]] Shape<4> output_shape(Shape<4> shape) const override {
    for (auto const& stage : stages_) {
      try {
        shape = stage.layer->output_shape(shape);
      } catch (ShapeError const& error) {
        detail::fail<ShapeError>("layer \"", stage.name, "\": ", error.what());
      }
    }
    return shape;
  }

  [[nodiscard]] Index multiply_adds(Shape<4> shape) const override {
    Index count = 0;
    for (auto const& stage : stages_) {
      count += stage.layer->multiply_adds(shape);
      shape = stage.layer->output_shape(shape);
    }
    return count;
  }

 private:
  void set_up(B& backend, Random random) override {
    for (auto const& stage : stages_) stage.layer->initialise(backend, random.fork(stage.name));
  }

  void list_parameters(ParameterList<B, T>& list) override {
    for (auto const& stage : stages_) list.add(stage.name, stage.layer->parameters());
  }

  Features compute(Features features, Pass<B>& pass) const override {
    for (auto const& stage : stages_) features = stage.layer->forward(features, pass);
    return features;
  }

  Features differentiate(Backward<B, T> const& call, Pass<B>& pass) override {
    Features gradient = call.gradient;
    for (std::size_t i = stages_.size(); i-- > 0;) {
      gradient = stages_[i].layer->backward(gradient, pass, i > 0 || call.wants_input_gradient);
    }
    return gradient;
  }

  struct Stage {
    std::string name;
    std::unique_ptr<Layer<B, T>> layer;
  };

  std::vector<Stage> stages_;
};

}  // namespace ccnn
