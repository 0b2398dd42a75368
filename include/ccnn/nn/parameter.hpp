// Weights, and the named references to them that optimisers and checks work on.
#pragma once

#include <functional>
#include <map>
#include <optional>

#include "ccnn/backend/manifold.hpp"
#include "ccnn/backend/operations.hpp"
#include "ccnn/nn/detail/layer_state.hpp"

namespace ccnn {

/// Only weights decay, and only statistics have no gradient.
enum class Role { weight, bias, statistic };

namespace detail {

/// While it lives, the layers that this thread initialises may allocate only so many values.
/// That stops a model file from claiming a huge architecture.
class WeightBudget {
 public:
  explicit WeightBudget(Index values) : outer_(std::exchange(left(), values)) {}
  WeightBudget(WeightBudget const&) = delete;
  WeightBudget& operator=(WeightBudget const&) = delete;
  ~WeightBudget() { left() = outer_; }

  static void spend(Index values) {
    require(!left() || (*left() -= values) >= 0,
            "its layers need more weights than the file holds");
  }

 private:
  static std::optional<Index>& left() {
    thread_local std::optional<Index> values;
    return values;
  }

  std::optional<Index> outer_;
};

template <Backend B, class T, int Rank>
void reset_to_zeros(B& backend, TensorOn<B, T, Rank>& tensor, Shape<Rank> shape) {
  if (tensor.shape() != shape) {
    WeightBudget::spend(checked_bytes(shape, 1));
    tensor = TensorOn<B, T, Rank>(backend, shape);
  }
  assign(backend, tensor, 0);
}

struct ListInternals;

}  // namespace detail

/// A layer's array of numbers, with the gradient that backward passes add to.
template <Backend B, Real T, int Rank>
struct Weights {
  TensorOn<B, T, Rank> value;
  TensorOn<B, T, Rank> gradient;

  Weights() = default;
  Weights(B& backend, Shape<Rank> shape) { reset(backend, shape); }

  /// Zeroes both. Memory of the right shape is kept, so that an optimiser's references stay valid.
  void reset(B& backend, Shape<Rank> shape) {
    for (auto* const tensor : {&value, &gradient}) detail::reset_to_zeros(backend, *tensor, shape);
  }
};

/// Refers to a layer's memory, until the layer is destroyed.
template <Backend B, Real T>
struct Parameter {
  std::string name;  ///< The path through the model, such as "tree.level1.node0.weight".
  std::vector<Index> shape;
  Out<B, T, 3> value;  ///< Dense; for a parameter on a manifold, its matrices.
  Out<B, T, 3> gradient;
  Role role = Role::weight;
  Manifold<B, T> const* manifold = nullptr;
  detail::LayerState<B, T>* owner = nullptr;  ///< Internal.
  double rate_factor = 1;                     ///< An optimiser multiplies its rate by this.
  double decay_factor = 1;                    ///< An optimiser multiplies its weight decay by this.
  /// Internal. It expires with an array that may go before its layer does.
  std::optional<std::weak_ptr<void const>> lifetime{};

  [[nodiscard]] bool is_frozen() const { return owner != nullptr && owner->mode.frozen; }
};

/// The parameters of a model, by name. Layer::parameters() gives one, and an optimiser takes it.
template <Backend B, Real T>
class ParameterList {
 public:
  template <int Rank>
  void add(std::string_view name, Weights<B, T, Rank>& weights, Role role = Role::weight,
           Manifold<B, T> const* manifold = nullptr) {
    add(name, weights.value);
    Parameter<B, T>& added = entries_.back();
    added.gradient = weights.gradient.view().reshaped(added.value.shape());
    added.role = role;
    added.manifold = manifold;
  }

  /// A statistic, which is part of the model but which no optimiser moves.
  template <int Rank>
  void add(std::string_view name, TensorOn<B, T, Rank>& statistic) {
    std::vector<Index> shape;
    Shape<3> matrices{1, 1, 1};
    for (int axis = 0; axis < Rank; ++axis) {
      shape.push_back(statistic.extent(axis));
      matrices[detail::larger(0, axis + 3 - Rank)] *= statistic.extent(axis);
    }
    entries_.push_back(
        {std::string(name), shape, statistic.view().reshaped(matrices), {}, Role::statistic});
  }

  /// Adds the parameters of a part of the layer, under its name.
  void add(std::string_view part, ParameterList const& parameters) {
    for (auto const& parameter : parameters) {
      entries_.push_back(parameter);
      entries_.back().name = detail::text(part, '.', parameter.name);
    }
    for (auto const& [name, value] : parameters.switches_)
      switches_[detail::text(part, '.', name)] = value;
    folds_.insert(folds_.end(), parameters.folds_.begin(), parameters.folds_.end());
    layers_.insert(layers_.end(), parameters.layers_.begin(), parameters.layers_.end());
  }

  [[nodiscard]] auto begin() const { return entries_.begin(); }
  [[nodiscard]] auto end() const { return entries_.end(); }
  [[nodiscard]] Index size() const { return std::ssize(entries_); }

  [[nodiscard]] Parameter<B, T> const& operator[](std::string_view name) const {
    for (auto const& parameter : entries_) {
      if (parameter.name == name) return parameter;
    }
    detail::fail("there is no parameter named \"", name, '"');
  }

  /// Those that have a gradient and are not frozen.
  [[nodiscard]] ParameterList trainable() const {
    return only(
        [](auto const& entry) { return entry.role != Role::statistic && !entry.is_frozen(); });
  }

  /// Those whose path ends in this name, such as "bias".
  [[nodiscard]] ParameterList named(std::string const& name) const {
    return only([&](auto const& entry) { return ('.' + entry.name).ends_with('.' + name); });
  }

  /// Makes an optimiser that is given this list move a part, such as "features", at a multiple of
  /// its rate.
  void scale_rate(std::string const& part, double factor) {
    bool found = false;
    for (auto& entry : entries_) {
      if (!(entry.name + '.').starts_with(part + '.')) continue;
      entry.rate_factor = factor;
      found = true;
    }
    detail::require(found, "scale_rate: no parameter is in a part named \"", part, '"');
    detail::require(factor >= 0 && detail::is_finite(factor),
                    "scale_rate: the factor must be finite and not negative, not ", factor);
  }

  /// The numbers in all of them.
  [[nodiscard]] Index element_count() const {
    Index count = 0;
    for (auto const& parameter : entries_) count += parameter.value.size();
    return count;
  }

 private:
  friend struct detail::ListInternals;

  [[nodiscard]] ParameterList only(auto const& is_kept) const {
    ParameterList kept;
    kept.layers_ = layers_;
    for (auto const& entry : entries_) {
      if (is_kept(entry)) kept.entries_.push_back(entry);
    }
    return kept;
  }

  std::vector<Parameter<B, T>> entries_;
  std::map<std::string, bool*> switches_;
  std::vector<std::function<void(B&)>> folds_;
  std::vector<std::shared_ptr<detail::LayerState<B, T>>> layers_;
};

namespace detail {

struct ListInternals {
  static auto& entries(auto& list) { return list.entries_; }
  /// By name, the settings that change what a layer computes, and that a model file so must keep.
  static auto& switches(auto& list) { return list.switches_; }
  /// What Layer::fold() runs, in order.
  static auto& folds(auto& list) { return list.folds_; }
  /// The outermost layers that the parameters are from.
  static auto& layers(auto& list) { return list.layers_; }
};

/// Copies values between two models of the same structure.
template <Backend B, Real T>
void copy_parameters(B& backend, ParameterList<B, T> const& source,
                     ParameterList<B, T> const& target) {
  require<ShapeError>(source.size() == target.size(), "copy_parameters: the source has ",
                      source.size(), " parameters and the target ", target.size());
  for (auto const& parameter : target) {
    require_shape("copy_parameters", parameter.name, parameter.value.shape(),
                  source[parameter.name].value.shape(), "its source",
                  source[parameter.name].value.shape());
  }
  for (auto const& parameter : target)
    assign(backend, parameter.value, source[parameter.name].value);
}

}  // namespace detail

template <Backend B, Real T>
void zero_gradients(B& backend, ParameterList<B, T> const& parameters) {
  for (auto const& parameter : parameters) assign(backend, parameter.gradient, 0);
}

}  // namespace ccnn
