// What all optimisers share. A parameter names its manifold, so one optimiser steps a whole model.
#pragma once

#include <initializer_list>

#include "ccnn/backend/detail/element_batch.hpp"
#include "ccnn/nn/parameter.hpp"
#include "ccnn/nn/pass.hpp"

namespace ccnn {

/// The base of Sgd and Adam. Call step() after each backward pass.
template <Backend B, Real T = float>
class Optimiser {
 public:
  Optimiser(Optimiser&&) noexcept = default;
  Optimiser& operator=(Optimiser&&) noexcept = default;
  virtual ~Optimiser() = default;

  /// Moves every parameter that is not frozen, and zeroes its gradient; the schedules are read at
  /// pass.step(). If the pass has a fault, this throws, drops the gradients and moves nothing. With
  /// a collective, the gradients are first summed over the processes. Returns the loss of the whole
  /// batch.
  double step(Pass<B>& pass) {
    for (auto const& parameter : parameters_) {
      detail::require(!parameter.lifetime || !parameter.lifetime->expired(),
                      "step: ", parameter.name, " is gone; after fold(), make a new optimiser");
    }
    try {
      detail::require(pass.step() != last_step_, "step: the last pass was step ", last_step_,
                      " too; count the steps up, or dropout and the schedules stand still");
      pass.check();
    } catch (Error const&) {
      zero_gradients(pass.backend(), parameters_);
      throw;
    }
    double const loss = pass.collective() != nullptr ? sum_across_processes(pass) : pass.loss();
    last_step_ = pass.step();
    ++updates_;
    for (Index* missed = missed_.data(); auto const& parameter : parameters_)
      *missed++ += parameter.is_frozen() ? 1 : 0;
    update_all(pass);
    return loss;
  }

  /// The optimiser's own arrays, named like "head.weight.velocity".
  [[nodiscard]] ParameterList<B, T> state() {
    ParameterList<B, T> list;
    auto state = state_.begin();
    for (auto const& parameter : parameters_) {
      for (auto const& name : state_names_) list.add(parameter.name + '.' + name, *state++);
    }
    return list;
  }

  /// The steps taken so far.
  [[nodiscard]] Index updates() const { return updates_; }
  void set_updates(Index updates) { updates_ = updates; }
  /// For each parameter, how many of those steps passed it over because it was frozen.
  [[nodiscard]] std::span<Index> missed_updates() { return missed_; }

 protected:
  using State = TensorOn<B, T, 3>;

  /// Each parameter gets one array of zeros, shaped like it, for each state name.
  Optimiser(B& backend, ParameterList<B, T> const& parameters,
            std::initializer_list<char const*> state_names)
      : parameters_(parameters), state_names_(state_names.begin(), state_names.end()) {
    // Frozen parameters stay in, since they may thaw.
    std::erase_if(detail::ListInternals::entries(parameters_),
                  [](auto const& parameter) { return parameter.role == Role::statistic; });
    missed_.resize(static_cast<std::size_t>(parameters_.size()));
    for (auto const& parameter : parameters_) {
      for (std::size_t i = 0; i < state_names.size(); ++i)
        state_.push_back(zeros<T>(backend, parameter.value.shape()));
    }
  }

  /// Moves one parameter and zeroes its gradient. `state` has one array for each state name.
  virtual void update(Parameter<B, T> const& parameter, State* state, Pass<B>& pass) = 0;

  /// The steps that have moved the parameter which update() is given, this one included.
  [[nodiscard]] Index updates_of(Parameter<B, T> const& parameter) const {
    return updates_ - missed_.data()[&parameter - &*parameters_.begin()];
  }

  /// Biases do not decay, and shrinking means nothing on a manifold.
  static T decay_of(Parameter<B, T> const& parameter, double decay) {
    bool const decays = parameter.role == Role::weight && parameter.manifold == nullptr;
    return decays ? static_cast<T>(decay * parameter.decay_factor) : 0;
  }

  /// For an optimiser whose step of a parameter on no manifold is the element-wise kernel
  /// make_step(parameter, state). On a GPU, one launch steps many such parameters.
  void update_together(Pass<B>& pass, auto const& make_step) {
    using Step = decltype(make_step(*parameters_.begin(), state_.data()));
    detail::ElementBatch<B, Step> batch(pass.backend());
    for_each_parameter([&](Parameter<B, T> const& parameter, State* state) {
      if (parameter.manifold != nullptr) return update(parameter, state, pass);
      batch.add(parameter.value.size(), make_step(parameter, state));
    });
    batch.run();
  }

 private:
  virtual void update_all(Pass<B>& pass) {
    for_each_parameter(
        [&](auto const& parameter, State* state) { update(parameter, state, pass); });
  }

  void for_each_parameter(auto const& visit) {
    for (State* state = state_.data(); auto const& parameter : parameters_) {
      if (!parameter.is_frozen()) visit(parameter, state);
      state += std::ssize(state_names_);
    }
  }

  /// All gradients and the loss travel in one buffer.
  double sum_across_processes(Pass<B>& pass) {
    B& backend = pass.backend();
    Index count = 1;
    for_each_parameter(
        [&](auto const& parameter, State* /*state*/) { count += parameter.gradient.size(); });
    auto const buffer = pass.template take<T>(count);
    auto const for_each_gradient = [&](auto const& visit) {
      Index first = 1;
      for_each_parameter([&](auto const& parameter, State* /*state*/) {
        visit(parameter.gradient.flat(), buffer.slice(0, first, parameter.gradient.size()));
        first += parameter.gradient.size();
      });
    };
    assign(backend, buffer.slice(0, 0, 1), pass.loss());
    for_each_gradient([&](auto gradient, auto slot) { assign(backend, slot, gradient); });
    pass.collective()->sum(backend, buffer);
    for_each_gradient([&](auto gradient, auto slot) { assign(backend, gradient, slot); });
    T loss = 0;
    backend.download(&loss, buffer.data(), sizeof loss);
    return loss;
  }

  ParameterList<B, T> parameters_;
  std::vector<std::string> state_names_;
  std::vector<State> state_;
  Index updates_ = 0;
  std::vector<Index> missed_;
  Index last_step_ = -1;
};

}  // namespace ccnn
