// Riemannian L-BFGS for a cost of your own. It learns the curvature from its last few steps, so
// most iterations take one call of the cost.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "grassmann/optim/detail/line_search.hpp"

namespace grassmann {

/// When lbfgs() stops, and how much it remembers.
struct LbfgsOptions {
  Index iterations = 5000;
  /// On the Riemannian gradient's norm. By default that falls to its own rounding error, whatever
  /// the cost's unit.
  std::optional<double> tolerance{};
  Index memory = 10;  ///< The most steps to remember. Each takes two arrays like the points.
};

namespace detail {

/// The inverse Hessian that the last steps, and the changes of the gradient over them, imply. Both
/// are kept at norm 1, so that no product holds the cost's unit. They are not carried to each new
/// point: that would take two projections apiece, and saves no calls of the cost.
template <Backend B, Real T>
class InverseHessian {
  using Array = Out<B, T, 3>;

 public:
  InverseHessian(B& backend, Index most) : backend_(backend), memory_(backend), most_(most) {}

  [[nodiscard]] bool empty() const { return known_ == 0; }
  void forget() { known_ = 0; }

  void learn(Array step, Array change) {
    double const length = norm_of(backend_, step);
    double const norm = norm_of(backend_, change);
    double const cosine = inner_product_of(backend_, step / length, change / norm);
    if (!(cosine > epsilon<T>)) return;  // It would not stay positive definite.
    if (known_ == most_) {
      std::rotate(pairs_.begin(), pairs_.begin() + 1, pairs_.end());
    } else if (++known_ > std::ssize(pairs_)) {
      pairs_.push_back(
          {memory_.template take<T>(step.shape()), memory_.template take<T>(step.shape())});
    }
    Pair& last = known().back();
    last = {last.step, last.change, length, norm, cosine};
    ccnn::assign(backend_, last.step, step / length);
    ccnn::assign(backend_, last.change, change / norm);
  }

  /// Replaces v by the product with scale · v, by the two-loop recursion. If empty, it leaves v.
  void apply(Array v, double scale) {
    if (empty()) return;
    auto const pairs = known();
    for (auto pair = pairs.rbegin(); pair != pairs.rend(); ++pair) {
      pair->weight = inner_product_of(backend_, pair->step, v) / pair->cosine;
      ccnn::assign(backend_, v, v - pair->weight * pair->change);
    }
    Pair const& last = pairs.back();
    ccnn::assign(backend_, v, last.cosine * last.length * (scale / last.norm) * v);
    for (Pair const& pair : pairs) {
      double const along = pair.weight * pair.length * (scale / pair.norm) -
                           inner_product_of(backend_, pair.change, v) / pair.cosine;
      ccnn::assign(backend_, v, v + along * pair.step);
    }
  }

 private:
  struct Pair {
    Array step;
    Array change;
    double length = 0;  ///< That the step had.
    double norm = 0;    ///< That the change had.
    double cosine = 0;
    double weight = 0;  ///< From the first loop, for the second.
  };

  std::span<Pair> known() { return {pairs_.data(), static_cast<std::size_t>(known_)}; }

  B& backend_;
  Workspace<B> memory_;
  Index most_;
  Index known_ = 0;
  std::vector<Pair> pairs_;  ///< The oldest first. Those past the known ones are free.
};

template <Backend B, Real T, class Cost>
void follow_quasi_newton_directions(B& backend, ccnn::Manifold<B, T> const& manifold,
                                    Descent<B, T, Cost>& descent, Index most_pairs) {
  auto const& here = descent.here();
  Workspace memory(backend);
  auto const direction = memory.template take<T>(here.points.shape());
  auto const change = memory.template take<T>(here.points.shape());
  InverseHessian<B, T> inverse(backend, most_pairs);
  while (descent.goes_on(patience_after(descent.iteration()))) {
    ccnn::assign(backend, direction, -here.gradient / here.gradient_norm);
    inverse.apply(direction, here.gradient_norm);
    manifold.projection(backend, here.points, direction, direction);
    double const length = norm_of(backend, direction);
    if (descent.has_arrived(length)) break;
    ccnn::assign(backend, direction, direction / length);  // Or a short one's slope may underflow.
    double const slope = inner_product_of(backend, here.gradient, direction);
    double const step = std::min(length, descent.size());
    if (slope < 0 && move_along(backend, descent, direction, slope, step, Wolfe::weak)) {
      ccnn::assign(backend, change, here.gradient - descent.trial().gradient);
      inverse.learn(descent.step(), change);
    } else {
      if (inverse.empty()) break;
      inverse.forget();
    }
  }
}

}  // namespace detail

/// Minimises over all the matrices of `points` (n, rows, k) together, starting from where they are.
/// cost(points, gradient) returns the cost and writes its Euclidean gradient (n, rows, k). A step
/// to where either is NaN or infinite is refused, and a shorter one tried. callback(minimum) is
/// called after each iteration, and may return true to stop. Waits.
template <Backend B, Real T, class Cost>
Minimum lbfgs(B& backend, ccnn::Manifold<B, T> const& manifold, Out<B, T, 3> points,
              Cost const& cost, LbfgsOptions const& options = {},
              Callback<Minimum> const& callback = {}) {
  detail::require(options.memory > 0, "lbfgs: the option memory is ", options.memory,
                  ", but must be at least 1");
  detail::Descent<B, T, Cost> descent("lbfgs", backend, manifold, points, cost, options.iterations,
                                      options.tolerance, callback);
  return descent.run(
      [&] { detail::follow_quasi_newton_directions(backend, manifold, descent, options.memory); });
}

}  // namespace grassmann
