// Adam with decoupled weight decay (AdamW). On a manifold the gradient, the mean and the step are
// projected onto the tangent space, and the step is a retraction.
#pragma once

#include "ccnn/optim/optimiser.hpp"
#include "ccnn/optim/schedule.hpp"

namespace ccnn {

struct AdamOptions {
  Schedule rate = 1e-3;
  double decay = 0;      ///< Shrinks each weight by rate · decay of itself.
  double beta1 = 0.9;    ///< The momentum of the gradient's mean.
  double beta2 = 0.999;  ///< The momentum of the mean of its square.
  double epsilon = 1e-8;
};

namespace detail {

/// On a manifold the step is left in the gradient.
template <Real T, bool OnManifold>
struct AdamStep {
  T* value;
  T* gradient;
  T* mean;
  T* mean_square;
  T beta1, beta2, epsilon;
  T step_size;         ///< rate / (1 − β₁ᵗ)
  T square_unbiasing;  ///< 1 / (1 − β₂ᵗ)
  T shrinkage;

  /// A gradient whose square would overflow is multiplied by `shrinkage_of_huge` first. The mean of
  /// such squares is stored negated, until it has fallen well into range again.
  static constexpr T huge = static_cast<T>(std::same_as<T, float> ? 0x1p60 : 0x1p508);
  static constexpr T shrinkage_of_huge = 1 / (256 * huge);

  CCNN_HD void operator()(Index i) const {
    T const g = gradient[i];
    T const stored = mean_square[i];
    bool const was_huge = stored < 0;
    bool const is_huge = was_huge | (std::abs(g) > huge);
    T const unit = pick(is_huge, shrinkage_of_huge, 1);
    T const to_unit = pick(was_huge, 1, unit);
    T const squares = beta2 * std::abs(stored) * to_unit * to_unit + (1 - beta2) * square(unit * g);
    bool const stays_huge = is_huge & (squares > T{0x1p-32});
    T const back = pick(is_huge ^ stays_huge, 1 / shrinkage_of_huge, 1);
    mean_square[i] = flushed(pick(stays_huge, -squares, squares * back * back));
    T const average = beta1 * mean[i] + (1 - beta1) * g;
    mean[i] = pick(g == 0, flushed(average), average);
    T const step =
        -step_size * (unit * mean[i]) / (std::sqrt(square_unbiasing * squares) + unit * epsilon);
    gradient[i] = OnManifold ? step : 0;
    if constexpr (!OnManifold) value[i] += step - shrinkage * value[i];
  }

  /// A dead unit's moments decay into denormal numbers, which many processors crawl on.
  CCNN_HD static T flushed(T moment) {
    return pick(std::abs(moment) < T{1e8} * smallest_normal<T>, 0, moment);
  }

  /// By a mask. GCC turns a series of `?:` into branches, and the loop then does not vectorise.
  CCNN_HD static T pick(bool condition, T a, T b) {
    BitsOf<T> const mask = 0 - BitsOf<T>{condition};
    return from_bits<T>((to_bits(a) & mask) | (to_bits(b) & ~mask));
  }
};

/// The t-th update of dense arrays, without decay.
template <bool OnManifold, Real T>
AdamStep<T, OnManifold> adam_step(AdamOptions const& options, double rate, Index t, T* value,
                                  T* gradient, T* mean, T* mean_square) {
  auto const unbiasing = [t](double beta) { return 1 - std::pow(beta, static_cast<double>(t)); };
  return {.value = value,
          .gradient = gradient,
          .mean = mean,
          .mean_square = mean_square,
          .beta1 = static_cast<T>(options.beta1),
          .beta2 = static_cast<T>(options.beta2),
          .epsilon = static_cast<T>(options.epsilon),
          .step_size = static_cast<T>(rate / unbiasing(options.beta1)),
          .square_unbiasing = static_cast<T>(1 / unbiasing(options.beta2)),
          .shrinkage = 0};
}

/// Takes a step whose arrays have this shape, and overwrites the gradient.
template <Backend B, Real T>
void step_on(Manifold<B, T> const& manifold, B& backend, Shape<3> shape,
             AdamStep<T, true> const& step) {
  Out<B, T, 3> const points(step.value, shape);
  Out<B, T, 3> const tangents(step.gradient, shape);
  Out<B, T, 3> const mean(step.mean, shape);
  manifold.projection(backend, points, tangents, tangents);
  manifold.projection(backend, points, mean, mean);
  for_each(backend, shape.size(), step);
  manifold.projection(backend, points, tangents, tangents);
  manifold.retraction(backend, points, tangents, points);
}

}  // namespace detail

template <Backend B, Real T = float>
class Adam final : public Optimiser<B, T> {
 public:
  Adam(B& backend, ParameterList<B, T> const& parameters, AdamOptions const& options)
      : Optimiser<B, T>(backend, parameters, {"mean", "mean_square"}), options_(options) {
    auto const is_share = [](double beta) { return 0 <= beta && beta < 1; };
    detail::require(is_share(options.beta1) && is_share(options.beta2) && options.epsilon > 0 &&
                        options.decay >= 0,
                    "Adam: beta1 and beta2 must be at least 0 and under 1, epsilon positive and "
                    "decay not negative");
  }

 private:
  void update_all(Pass<B>& pass) override {
    this->update_together(pass, [&](Parameter<B, T> const& parameter, TensorOn<B, T, 3>* state) {
      return step_of<false>(parameter, state, pass);
    });
  }

  /// On a manifold.
  void update(Parameter<B, T> const& parameter, TensorOn<B, T, 3>* state, Pass<B>& pass) override {
    detail::step_on(*parameter.manifold, pass.backend(), parameter.value.shape(),
                    step_of<true>(parameter, state, pass));
    assign(pass.backend(), parameter.gradient, 0);
  }

  template <bool OnManifold>
  detail::AdamStep<T, OnManifold> step_of(Parameter<B, T> const& parameter,
                                          TensorOn<B, T, 3>* state, Pass<B> const& pass) const {
    double const rate = options_.rate(pass.step()) * parameter.rate_factor;
    auto step = detail::adam_step<OnManifold>(options_, rate, this->updates_of(parameter),
                                              parameter.value.data(), parameter.gradient.data(),
                                              state[0].data(), state[1].data());
    step.shrinkage = this->decay_of(parameter, rate * options_.decay);
    return step;
  }

  AdamOptions options_;
};

}  // namespace ccnn
