// Stochastic gradient descent with momentum and L2 decay. On a manifold it is Riemannian SGD: the
// velocity is kept in the tangent space, and the step is a retraction.
#pragma once

#include "ccnn/optim/optimiser.hpp"
#include "ccnn/optim/schedule.hpp"

namespace ccnn {

struct SgdOptions {
  Schedule rate = 0.01;
  Schedule momentum = 0.0;  ///< velocity ← momentum · velocity + gradient
  double decay = 0;         ///< Adds decay · weight to the gradient.
};

namespace detail {

template <Real T>
struct SgdStep {
  T* value;
  T* gradient;
  T* velocity;
  T rate, momentum, decay;

  CCNN_HD void operator()(Index i) const {
    velocity[i] = momentum * velocity[i] + gradient[i] + decay * value[i];
    value[i] -= rate * velocity[i];
    gradient[i] = 0;
  }
};

/// Takes a step whose arrays have this shape, without its decay, and overwrites the gradient.
template <Backend B, Real T>
void step_on(Manifold<B, T> const& manifold, B& backend, Shape<3> shape, SgdStep<T> const& step) {
  Out<B, T, 3> const points(step.value, shape);
  Out<B, T, 3> const tangents(step.gradient, shape);
  Out<B, T, 3> const velocity(step.velocity, shape);
  // One projection serves as the Riemannian gradient and as the old velocity's transport.
  assign(backend, velocity, step.momentum * velocity + tangents);
  manifold.projection(backend, points, velocity, velocity);
  assign(backend, tangents, -step.rate * velocity);
  manifold.retraction(backend, points, tangents, points);
}

}  // namespace detail

template <Backend B, Real T = float>
class Sgd final : public Optimiser<B, T> {
 public:
  Sgd(B& backend, ParameterList<B, T> const& parameters, SgdOptions const& options)
      : Optimiser<B, T>(backend, parameters, {"velocity"}), options_(options) {
    detail::require(options.decay >= 0, "Sgd: decay must not be negative, not ", options.decay);
  }

 private:
  void update_all(Pass<B>& pass) override {
    auto const rate = static_cast<T>(options_.rate(pass.step()));
    auto const momentum = static_cast<T>(options_.momentum(pass.step()));
    this->update_together(pass, [&](Parameter<B, T> const& parameter, TensorOn<B, T, 3>* state) {
      return detail::SgdStep<T>{parameter.value.data(),
                                parameter.gradient.data(),
                                state->data(),
                                rate * static_cast<T>(parameter.rate_factor),
                                momentum,
                                this->decay_of(parameter, options_.decay)};
    });
  }

  /// On a manifold.
  void update(Parameter<B, T> const& parameter, TensorOn<B, T, 3>* state, Pass<B>& pass) override {
    B& backend = pass.backend();
    auto const rate = static_cast<T>(options_.rate(pass.step()) * parameter.rate_factor);
    auto const momentum = static_cast<T>(options_.momentum(pass.step()));
    detail::step_on(*parameter.manifold, backend, parameter.value.shape(),
                    detail::SgdStep<T>{parameter.value.data(), parameter.gradient.data(),
                                       state->data(), rate, momentum, 0});
    assign(backend, parameter.gradient, 0);
  }

  SgdOptions options_;
};

}  // namespace ccnn
