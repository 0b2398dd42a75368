// The Riemannian trust-region method of Absil, Baker and Gallivan, for a cost of your own. Each
// iteration minimises a quadratic model within a radius, and adapts the radius to how well the
// model predicted the cost.
#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <utility>

#include "grassmann/optim/detail/truncated_cg.hpp"
#include "grassmann/optim/minimum.hpp"

namespace grassmann {

/// When trust_region() stops, and how far it may step. A zero picks the default.
struct TrustRegionOptions {
  Index iterations = 1000;  ///< The most steps to try, whether or not they are taken. May be 0.
  /// On the Riemannian gradient's norm. By default 1e-6, or 32 roundings of the Euclidean gradient
  /// if that is more, as it often is in float.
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
  TrustRegion(B& backend, ccnn::Manifold<B, T> const& manifold, Array points, Cost const& cost)
      : backend_(backend),
        manifold_(manifold),
        cost_(cost),
        memory_(backend),
        size_(std::sqrt(static_cast<double>(points.extent(0) * points.extent(2)))),
        here_{points, like(points), like(points)},
        trial_{like(points), like(points), like(points)},
        step_(like(points)) {}

  [[nodiscard]] In<B, T, 3> euclidean_gradient() const { return here_.euclidean; }

  /// The change of the gradient over a short step along the tangent. Where the cost is not finite
  /// on either side, the model goes without curvature.
  void difference_of_gradients(Array tangent, Array result) {
    double const forwards = std::sqrt(epsilon<T>) * size_ / norm_of(backend_, tangent);
    for (double const t : {forwards, -forwards}) {
      ccnn::assign(backend_, result, t * tangent);
      if (!try_step(result)) continue;
      ccnn::assign(backend_, result, (trial_.gradient - here_.gradient) / t);
      return manifold_.projection(backend_, here_.points, result, result);
    }
    ccnn::assign(backend_, result, 0);
  }

  /// hessian(tangent, result) applies the Riemannian Hessian at the current points.
  template <class Hessian>
  Minimum run(Hessian const& hessian, TrustRegionOptions const& options) {
    require(options.iterations >= 0 && options.tolerance >= 0 && options.inner_iterations >= 0 &&
                options.largest_radius >= 0 && std::isfinite(options.largest_radius),
            "trust_region: the options must not be negative or NaN, nor the radius infinite");
    require<ccnn::NumericError>(
        evaluate(here_),
        "trust_region: the cost or its gradient is NaN or infinite at the starting point");
    Place const start = here_;
    auto const tolerance = [&] {
      double const rounding = epsilon<T> * std::max(start.euclidean_norm, here_.euclidean_norm);
      return options.tolerance > 0 ? options.tolerance : std::max(1e-6, 32 * rounding);
    };
    double const largest = options.largest_radius > 0 ? options.largest_radius : size_;
    Index const products = options.inner_iterations > 0 ? options.inner_iterations : step_.size();
    double radius = std::min(largest / 8, size_);
    double lowest_norm = here_.gradient_norm;
    Index iteration = 0;
    Index last_progress = 0;
    while (here_.gradient_norm > tolerance() && iteration < options.iterations &&
           iteration - last_progress < patience) {
      ++iteration;
      auto const model =
          truncated_cg(backend_, manifold_, here_.points, here_.gradient, hessian,
                       {radius, allowed_residual(start, tolerance()), products}, step_);
      double const length = norm_of(backend_, step_);
      if (length <= epsilon<T> * size_ / 4) break;  // The points could not hold the difference.
      double const agreement = try_step(step_) ? decrease(model) / model.decrease : 0;
      if (agreement < 0.25) radius = length / 4;
      if (agreement > 0.75 && model.on_boundary) radius = std::min(2 * radius, largest);
      if (agreement <= 0.1) continue;
      if (here_.cost - trial_.cost > cost_noise() || trial_.gradient_norm < 0.9 * lowest_norm) {
        lowest_norm = trial_.gradient_norm;
        last_progress = iteration;
      }
      move_to_trial();
    }
    return {here_.cost, here_.gradient_norm, iteration, here_.gradient_norm <= tolerance()};
  }

 private:
  /// The iterations in a row that may lower neither the cost nor the gradient.
  static constexpr Index patience = 20;

  struct Place {
    Array points;
    Array euclidean;
    Array gradient;
    double cost = 0;
    double euclidean_norm = 0;
    double gradient_norm = 0;
  };

  Array like(Array array) { return memory_.template take<T>(array.shape()); }

  /// Returns whether all is finite there.
  bool evaluate(Place& place) {
    place.cost = cost_(In<B, T, 3>(place.points), place.euclidean);
    manifold_.projection(backend_, place.points, place.euclidean, place.gradient);
    // Near a minimum, the rounding that one projection leaves is as large as the tangent part.
    manifold_.projection(backend_, place.points, place.gradient, place.gradient);
    place.euclidean_norm = norm_of(backend_, place.euclidean);
    place.gradient_norm = norm_of(backend_, place.gradient);
    return std::isfinite(place.cost + place.euclidean_norm);
  }

  bool try_step(Array step) {
    manifold_.retraction(backend_, here_.points, step, trial_.points);
    return evaluate(trial_);
  }

  void move_to_trial() {
    ccnn::assign(backend_, here_.points, trial_.points);
    std::swap(here_, trial_);
    std::swap(here_.points, trial_.points);  // The caller's array stays the current one.
  }

  /// Falls with the gradient, which makes convergence quadratic, but asks for no more than the
  /// tolerance needs or rounding allows.
  [[nodiscard]] double allowed_residual(Place const& start, double tolerance) const {
    double const enough = std::max(tolerance / 2, epsilon<T> * here_.euclidean_norm);
    return std::min(0.1, std::max({here_.gradient_norm / start.gradient_norm,
                                   enough / here_.gradient_norm, std::sqrt(double{epsilon<T>})}));
  }

  /// From rounding the cost, and from rounding the points.
  [[nodiscard]] double cost_noise() const {
    return 64 * epsilon<T> * (std::abs(here_.cost) + size_ * here_.euclidean_norm);
  }

  /// How far the cost fell at the trial. Where rounding hides that, the trapezoid rule on the two
  /// slopes still shows it, so the gradient can fall to its own rounding and not just to the root.
  double decrease(ModelStep const& model) {
    double const measured = here_.cost - trial_.cost;
    if (std::max(std::abs(measured), model.decrease) > cost_noise()) return measured;
    return -(inner_product_of(backend_, here_.gradient, step_) +
             inner_product_of(backend_, trial_.gradient, step_)) /
           2;
  }

  B& backend_;
  ccnn::Manifold<B, T> const& manifold_;
  Cost const& cost_;
  Workspace<B> memory_;
  double size_;  ///< The norm of orthonormal points.
  Place here_;
  Place trial_;
  Array step_;
};

}  // namespace detail

/// Minimises over all the matrices of `points` (n, rows, k) together, starting from where they are.
/// cost(points, gradient) returns the cost and writes its Euclidean gradient (n, rows, k). The
/// Hessian comes from differences of that gradient. A step to where either is NaN or infinite is
/// refused, and a shorter one tried. Waits.
template <Backend B, Real T, class Cost>
Minimum trust_region(B& backend, ccnn::Manifold<B, T> const& manifold, Out<B, T, 3> points,
                     Cost const& cost, TrustRegionOptions const& options = {}) {
  detail::TrustRegion<B, T, Cost> method(backend, manifold, points, cost);
  return method.run([&](Out<B, T, 3> tangent,
                        Out<B, T, 3> result) { method.difference_of_gradients(tangent, result); },
                    options);
}

/// The same with your own Hessian: hessian(points, tangents, result) writes the derivative of the
/// Euclidean gradient along the tangents, all (n, rows, k). The manifold is a Stiefel, a Grassmann,
/// or another that has euclidean_to_riemannian_hessian().
template <Backend B, Real T, std::derived_from<ccnn::Manifold<B, T>> Manifold, class Cost,
          class Hessian>
  requires(!std::same_as<Hessian, TrustRegionOptions>)
Minimum trust_region(B& backend, Manifold const& manifold, Out<B, T, 3> points, Cost const& cost,
                     Hessian const& hessian, TrustRegionOptions const& options = {}) {
  detail::TrustRegion<B, T, Cost> method(backend, manifold, points, cost);
  auto const riemannian = [&](In<B, T, 3> tangent, Out<B, T, 3> result) {
    hessian(In<B, T, 3>(points), tangent, result);
    manifold.euclidean_to_riemannian_hessian(backend, points, method.euclidean_gradient(), result,
                                             tangent, result);
  };
  return method.run(riemannian, options);
}

}  // namespace grassmann
