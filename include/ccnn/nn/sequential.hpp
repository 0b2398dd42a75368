// Named layers, one after another.
#pragma once

#include <typeinfo>

#include "ccnn/nn/factory.hpp"

namespace ccnn {

template <Backend B, Real T>
class Residual;
template <Backend B, Real T>
class PreparedLayer;

template <Backend B, Real T = float>
class Sequential : public Layer<B, T> {
  using Features = In<B, T, 4>;

 public:
  /// Appends a layer. The reference stays valid even if this Sequential is moved.
  template <std::derived_from<Layer<B, T>> Concrete>
  Concrete& add(std::string name, Concrete layer) {  // NOLINT(performance-unnecessary-value-param)
    return static_cast<Concrete&>(
        add(std::move(name), std::make_unique<Concrete>(std::move(layer))));
  }

  Layer<B, T>& add(std::string name, std::unique_ptr<Layer<B, T>> layer) {
    detail::require(layer != nullptr, "Sequential: the layer \"", name, "\" is null");
    detail::require(!name.empty() && name.find('.') == std::string::npos,
                    "Sequential: a layer's name must not be empty or hold a dot: \"", name, '"');
    for (auto const& stage : stages_) {
      detail::require(stage.name != name, "Sequential: there is already a layer named \"", name,
                      '"');
    }
    stages_.push_back({std::move(name), detail::boxed(std::move(layer))});
    detail::LayerInternals::extend(*this);
    return *stages_.back().layer;
  }

  /// For a LayerFactory.
  static Sequential rebuild(Blueprint const& blueprint, LayerFactory<B, T> const& factory) {
    Sequential net;
    for (auto const& part : blueprint.parts) net.add(part.name, factory.build(part));
    return net;
  }

  /// Drops the layers after this one.
  void end_at(std::string_view name) {
    stages_.erase(stages_.begin() + position_of(name) + 1, stages_.end());
  }

  /// The layers from `first` to `last` of an initialised network. They are shared, not copied.
  [[nodiscard]] Sequential part(std::string_view first, std::string_view last) {
    this->require_initialised();
    detail::require(position_of(first) <= position_of(last), "Sequential: \"", first,
                    "\" comes after \"", last, '"');
    Sequential shared;
    shared.stages_.assign(stages_.begin() + position_of(first),
                          stages_.begin() + position_of(last) + 1);
    shared.adopt_weights();
    return shared;
  }

  [[nodiscard]] std::vector<std::string> names() const {
    std::vector<std::string> all;
    all.reserve(stages_.size());
    for (auto const& stage : stages_) all.push_back(stage.name);
    return all;
  }

  [[nodiscard]] Layer<B, T>& operator[](std::string_view name) {
    return *stages_.data()[position_of(name)].layer;
  }
  [[nodiscard]] Layer<B, T> const& operator[](std::string_view name) const {
    return *stages_.data()[position_of(name)].layer;
  }

  [[nodiscard]] std::string_view kind() const override { return "Sequential"; }

  [[nodiscard]] Blueprint blueprint() const override {
    Blueprint whole{"Sequential"};
    for (auto const& stage : stages_) whole.add_part(stage.name, stage.layer->blueprint());
    return whole;
  }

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
  friend class Residual<B, T>;
  friend class PreparedLayer<B, T>;

  [[nodiscard]] Index position_of(std::string_view name) const {
    for (Index i = 0; i < std::ssize(stages_); ++i) {
      if (stages_.data()[i].name == name) return i;
    }
    std::string all;
    for (auto const& stage : stages_) all += (all.empty() ? "" : ", ") + stage.name;
    detail::fail("there is no layer named \"", name, "\"; the layers are ", all);
  }

  void set_up(B& backend, Random random) override {
    for (auto const& stage : stages_) stage.layer->initialise(backend, random.fork(stage.name));
  }

  void list_parameters(ParameterList<B, T>& list) override {
    for (auto const& stage : stages_) list.add(stage.name, stage.layer->parameters());
  }

  /// A derived class may compute in another way.
  [[nodiscard]] bool is_plain() const { return typeid(*this) == typeid(Sequential); }

  [[nodiscard]] bool has_lasting_weights() const override { return is_plain(); }

  /// Whether another Sequential holds some of its layers, through part().
  [[nodiscard]] bool shares_layers() const {
    return std::any_of(stages_.begin(), stages_.end(), [](Stage const& stage) {
      auto const* const inner = dynamic_cast<Sequential const*>(stage.layer.get());
      return stage.layer.use_count() > 1 || (inner != nullptr && inner->shares_layers());
    });
  }

  [[nodiscard]] bool is_self_contained() const override {
    return is_plain() && !stages_.empty() &&
           std::all_of(stages_.begin(), stages_.end(), [](Stage const& stage) {
             return detail::LayerInternals::is_self_contained(*stage.layer);
           });
  }

  /// Whether no one else can see a stage's output and the gradient of that.
  [[nodiscard]] bool hides_output_of(std::size_t stage) const {
    return is_plain() && stage + 1 < stages_.size() &&
           detail::LayerInternals::is_self_contained(*stages_[stage].layer) &&
           detail::LayerInternals::is_self_contained(*stages_[stage + 1].layer);
  }

  Features compute(Features features, Pass<B>& pass) const override {
    if (!pass.is_training() && stages_.size() > 1) return infer(features, stages_.size(), pass);
    for (std::size_t i = 0; i < stages_.size(); ++i) {
      features = stages_[i].layer->forward(features, pass);
      if (hides_output_of(i)) pass.save(features);
    }
    return features;
  }

  /// Through the first `count` layers. Inference needs only one layer's input and output at a time,
  /// so two workspaces take turns.
  Features infer(Features features, std::size_t count, Pass<B>& pass) const {
    std::optional<Workspace<B>> turns[2];
    int turn = 0;
    for (auto const& stage : std::span(stages_).first(count)) {
      bool const last = &stage == &stages_[count - 1];
      Workspace<B>& memory = last ? pass : turns[turn].emplace(pass.backend());
      Loan const loan(pass, memory);
      Features const input = features;
      features = stage.layer->forward(input, pass);
      bool const passed_through = detail::Footprint(features).overlaps(detail::Footprint(input));
      if (!passed_through) turn = 1 - turn;
      if (!passed_through || !last) continue;
      auto const copy = pass.template take<T>(features.shape());
      assign(pass.backend(), copy, features);
      features = copy;
    }
    return features;
  }

  /// While it lives, the pass hands out the workspace's memory.
  struct Loan {
    Loan(Pass<B>& borrower, Workspace<B>& lender) : pass(borrower), memory(lender) {
      pass.swap(memory);
    }
    Loan(Loan const&) = delete;
    Loan& operator=(Loan const&) = delete;
    ~Loan() { pass.swap(memory); }
    Pass<B>& pass;
    Workspace<B>& memory;
  };

  Features differentiate(Backward<B, T> const& call, Pass<B>& pass) override {
    Features gradient = call.gradient;
    std::size_t first_to_learn = 0;
    while (first_to_learn < stages_.size() &&
           !detail::LayerInternals::learns(*stages_[first_to_learn].layer))
      ++first_to_learn;
    for (std::size_t i = stages_.size(); i-- > 0;) {
      bool const hidden = hides_output_of(i);
      Features const output = hidden ? pass.template restore<Features>() : Features();
      Features const output_gradient = gradient;
      gradient = stages_[i].layer->backward(output_gradient, pass,
                                            i > first_to_learn || call.wants_input_gradient);
      if (!hidden) continue;
      detail::give_back(pass, output);
      detail::give_back(pass, output_gradient);
    }
    return gradient;
  }

  struct Stage {
    std::string name;
    std::shared_ptr<Layer<B, T>> layer;
  };

  std::vector<Stage> stages_;
};

}  // namespace ccnn
