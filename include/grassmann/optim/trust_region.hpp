// The Riemannian trust-region method of Absil, Baker and Gallivan, for a cost of your own. Each
// iteration minimises a quadratic model within a radius, and adapts the radius to how well the
// model predicted the cost.
#pragma once

#include "grassmann/optim/detail/truncated_cg.hpp"

namespace grassmann {

/// When trust_region() stops, and how far it may step. A zero picks the default.
struct TrustRegionOptions {
  Index iterations = 1000;  ///< The most steps to try, whether or not they are taken. May be 0.
  /// On the Riemannian gradient's norm. By default that falls to its own rounding error, whatever
  /// the cost's unit.
  double tolerance = 0;
  Index inner_iterations = 0;  ///< The most Hessian products for a step. By default n · rows · k.
  /// By default √(n · k). The first radius is an eighth of it, but no more than that default.
  double largest_radius = 0;
};

namespace detail {

template <Backend B, Real T, class Cost>
class TrustRegion {
  using Array = Out<B, T, 3>;

 public:
  TrustRegion(B& backend, ccnn::Manifold<B, T> const& manifold, Array points, Cost const& cost,
              TrustRegionOptions const& options, Callback<Minimum> const& callback)
      : backend_(backend),
        manifold_(manifold),
        options_(checked(options)),
        descent_("trust_region", backend, manifold, points, cost, options.iterations,
                 options.tolerance == 0 ? std::nullopt : std::optional(options.tolerance),
                 callback) {}

  [[nodiscard]] In<B, T, 3> euclidean_gradient() const { return descent_.here().euclidean; }

  /// The change of the gradient over a short step along the tangent. Its length weighs the change
  /// of the curvature against the gradient's rounding, which a large normal part adds to. Where the
  /// cost is not finite on either side, the model goes without curvature.
  void difference_of_gradients(Array tangent, Array result) {
    auto const& here = descent_.here();
    double const size = descent_.size();
    steepest_ = std::max(steepest_, here.gradient_norm);
    double const length =
        size *
        std::min(0.01, std::sqrt(epsilon<T> * std::max(1.0, here.euclidean_norm / steepest_)));
    double const forwards = length / norm_of(backend_, tangent);
    for (double const t : {forwards, -forwards}) {
      ccnn::assign(backend_, descent_.step(), t * tangent);
      if (!descent_.try_step()) continue;
      ccnn::assign(backend_, result, (descent_.trial().gradient - here.gradient) / t);
      manifold_.projection(backend_, here.points, result, result);
      steepest_ = std::max(steepest_, norm_of(backend_, result) * (forwards / length * size));
      return;
    }
    ccnn::assign(backend_, result, 0);
  }

  /// hessian(tangent, result) applies the Riemannian Hessian at the current points.
  Minimum run(auto const& hessian) {
    return descent_.run([&] { iterate(hessian); });
  }

 private:
  static TrustRegionOptions checked(TrustRegionOptions const& options) {
    require_not_negative("trust_region", "inner_iterations", options.inner_iterations);
    require_not_negative("trust_region", "largest_radius", options.largest_radius);
    require(std::isfinite(options.largest_radius),
            "trust_region: the option largest_radius is infinite");
    return options;
  }

  void iterate(auto const& hessian) {
    constexpr Index patience = 20;
    auto const& here = descent_.here();
    Workspace memory(backend_);
    auto const step = memory.template take<T>(here.points.shape());
    double const first_norm = here.gradient_norm;
    double const largest = options_.largest_radius > 0 ? options_.largest_radius : descent_.size();
    Index const products = options_.inner_iterations > 0 ? options_.inner_iterations : step.size();
    double radius = std::min(largest / 8, descent_.size());
    while (descent_.goes_on(patience)) {
      auto const model = truncated_cg(backend_, manifold_, here.points, here.gradient, hessian,
                                      {radius, allowed_residual(first_norm), products}, step);
      double const length = norm_of(backend_, step);
      if (!descent_.can_move_by(length)) break;
      ccnn::assign(backend_, descent_.step(), step);
      double const decrease = descent_.try_step() ? descent_.decrease() : 0;
      double const agreement = decrease / model.decrease;
      if (!(agreement >= 0.25)) radius = length / 4;
      if (agreement > 0.75 && model.on_boundary) radius = std::min(2 * radius, largest);
      if (agreement > 0.1) descent_.move_to_trial(decrease);
    }
  }

  /// Falls with the gradient, which makes convergence quadratic, but asks for no more than the
  /// goal needs or rounding allows.
  [[nodiscard]] double allowed_residual(double first_norm) const {
    auto const& here = descent_.here();
    double const enough = std::max(descent_.goal(), epsilon<T> * here.euclidean_norm) / 2;
    return std::min(0.1, std::max({here.gradient_norm / first_norm, enough / here.gradient_norm,
                                   std::sqrt(double{epsilon<T>})}));
  }

  B& backend_;
  ccnn::Manifold<B, T> const& manifold_;
  TrustRegionOptions options_;
  Descent<B, T, Cost> descent_;
  double steepest_ = 0;  ///< The most that the gradient was seen to change across the manifold.
};

}  // namespace detail

/// Minimises over all the matrices of `points` (n, rows, k) together, starting from where they are.
/// cost(points, gradient) returns the cost and writes its Euclidean gradient (n, rows, k). The
/// Hessian comes from differences of that gradient. A step to where either is NaN or infinite is
/// refused, and a shorter one tried. callback(minimum) is called after each iteration, and may
/// return true to stop. Waits.
template <Backend B, Real T, class Cost>
Minimum trust_region(B& backend, ccnn::Manifold<B, T> const& manifold, Out<B, T, 3> points,
                     Cost const& cost, TrustRegionOptions const& options = {},
                     Callback<Minimum> const& callback = {}) {
  detail::TrustRegion<B, T, Cost> method(backend, manifold, points, cost, options, callback);
  return method.run([&](Out<B, T, 3> tangent, Out<B, T, 3> result) {
    method.difference_of_gradients(tangent, result);
  });
}

/// The same with your own Hessian: hessian(points, tangents, result) writes the derivative of the
/// Euclidean gradient along the tangents, all (n, rows, k). The manifold is a Stiefel, a Grassmann,
/// or another that has euclidean_to_riemannian_hessian().
template <Backend B, Real T, std::derived_from<ccnn::Manifold<B, T>> Manifold, class Cost,
          class Hessian>
  requires(!std::same_as<Hessian, TrustRegionOptions>)
Minimum trust_region(B& backend, Manifold const& manifold, Out<B, T, 3> points, Cost const& cost,
                     Hessian const& hessian, TrustRegionOptions const& options = {},
                     Callback<Minimum> const& callback = {}) {
  detail::TrustRegion<B, T, Cost> method(backend, manifold, points, cost, options, callback);
  auto const riemannian = [&](In<B, T, 3> tangent, Out<B, T, 3> result) {
    hessian(In<B, T, 3>(points), tangent, result);
    manifold.euclidean_to_riemannian_hessian(backend, points, method.euclidean_gradient(), result,
                                             tangent, result);
  };
  return method.run(riemannian);
}

}  // namespace grassmann
