// What the optimisers share: the current and the trial point, and the rule for stopping. Nothing
// here compares a cost or a gradient with a fixed number, or squares one, so the cost may have any
// unit and any offset.
#pragma once

#include <optional>

#include "ccnn/backend/manifold.hpp"
#include "grassmann/optim/callback.hpp"
#include "grassmann/optim/detail/vectors.hpp"
#include "grassmann/optim/minimum.hpp"

namespace grassmann::detail {

void require_not_negative(std::string_view operation, std::string_view option, auto value) {
  require(value >= 0, operation, ": the option ", option, " is ", value,
          ", but must not be negative or NaN");
}

template <Backend B, Real T, class Cost>
class Descent {
  using Array = Out<B, T, 3>;

 public:
  struct Place {
    Array points;
    Array euclidean;
    Array gradient;
    double cost = 0;
    double euclidean_norm = 0;
    double gradient_norm = 0;
  };

  /// Without a tolerance, the gradient is to fall to its own rounding error.
  Descent(std::string_view operation, B& backend, ccnn::Manifold<B, T> const& manifold,
          Array points, Cost const& cost, Index iterations, std::optional<double> tolerance,
          Callback<Minimum> const& callback)
      : backend_(backend),
        manifold_(manifold),
        cost_(cost),
        callback_(callback),
        memory_(backend),
        most_iterations_(iterations),
        tolerance_(tolerance),
        size_(size_of_points(points.shape())),
        here_{points, like(points), like(points)},
        trial_{like(points), like(points), like(points)},
        step_(like(points)) {
    require_not_negative(operation, "iterations", iterations);
    require_not_negative(operation, "tolerance", tolerance.value_or(0));
    require<ccnn::NumericError>(
        evaluate(here_), operation,
        ": the cost or its gradient is NaN or infinite at the starting point");
    start_over();
  }

  [[nodiscard]] Place const& here() const { return here_; }
  [[nodiscard]] Place const& trial() const { return trial_; }
  /// What try_step() tries. The caller writes it.
  [[nodiscard]] Array step() const { return step_; }
  /// The norm of orthonormal points.
  [[nodiscard]] double size() const { return size_; }
  [[nodiscard]] Index iteration() const { return iteration_; }

  /// What a trial must not exceed by more than the noise. Against the last cost alone, a wrong
  /// gradient could lead uphill by many small steps.
  [[nodiscard]] double lowest_cost() const { return lowest_cost_; }

  /// The gradient's norm at which nothing is left to do.
  [[nodiscard]] double goal() const {
    return tolerance_.value_or(epsilon<T> * here_.euclidean_norm);
  }

  /// From rounding the cost, and from rounding the points. Terms that cancel at the minimum show
  /// their size only in the gradient at the start.
  [[nodiscard]] double cost_noise() const {
    return 2 * few_roundings * std::abs(here_.cost) + 2 * few_roundings * size_ * steepness();
  }

  /// Whether the points could hold a step of this length.
  [[nodiscard]] bool can_move_by(double length) const { return length > epsilon<T> * size_ / 4; }

  /// Whether nothing is left to gain, if the minimum is thought to be this far away. It may
  /// overwrite the step and the trial.
  bool has_arrived(double distance) {
    return !tolerance_ && distance <= 2 * epsilon<T> * size_ && is_small_enough();
  }

  /// Starts an iteration, unless it is time to stop. `patience` of them in a row may lower neither
  /// the cost nor the gradient, or a quarter as many once the gradient is near its rounding error.
  bool goes_on(Index patience) {
    if (!tolerance_ && is_near_rounding()) patience /= 4;
    if (is_stopped() || here_.gradient_norm <= goal() || iteration_ >= most_iterations_ ||
        iteration_ - last_progress_ >= patience)
      return false;
    ++iteration_;
    return true;
  }

  /// Returns whether all is finite at the step's end.
  bool try_step() {
    manifold_.retraction(backend_, here_.points, step_, trial_.points);
    return evaluate(trial_);
  }

  /// How far the cost fell at the trial. Where rounding hides that, the trapezoid rule on the two
  /// slopes still shows it, so the gradient can fall to its own rounding and not just to the root.
  double decrease() {
    double const measured = here_.cost - trial_.cost;
    if (std::abs(measured) > cost_noise()) return measured;
    if (trial_.cost > lowest_cost_ + cost_noise()) return lowest_cost_ - trial_.cost;
    double const estimate = -(inner_product_of(backend_, here_.gradient, step_) +
                              inner_product_of(backend_, trial_.gradient, step_)) /
                            2;
    return std::min(estimate, cost_noise());
  }

  void move_to_trial(double decrease) {
    fallen_ += decrease;
    lowest_cost_ = std::min(lowest_cost_, trial_.cost);
    // Among points that differ only by rounding, the slopes can promise a fall for ever.
    if (norm_of(backend_, step_) > few_roundings * size_) fallen_lately_ += decrease;
    if (fallen_lately_ > cost_of_rounding() || trial_.gradient_norm < 0.9 * lowest_norm_) {
      fallen_lately_ = 0;
      lowest_norm_ = trial_.gradient_norm;
      last_progress_ = iteration_;
    }
    ccnn::assign(backend_, here_.points, trial_.points);
    std::swap(here_, trial_);
    std::swap(here_.points, trial_.points);  // The caller's array stays the current one.
  }

  /// iterate() runs a method's loop. A start where the gradient vanishes may be a saddle or a
  /// maximum, as coordinate axes often are, so the loop then runs from a point beside it.
  Minimum run(auto const& iterate) {
    if (tolerance_ || most_iterations_ <= 0 || !is_near_rounding()) {
      descend(iterate);
      return outcome();
    }
    Minimum at_start = outcome();
    Array const start = like(step_);
    ccnn::assign(backend_, start, here_.points);
    ccnn::fill_normal(backend_, step_, ccnn::Random().fork("beside the start"));
    double const length = std::pow(double{epsilon<T>}, 0.25) * size_;
    ccnn::assign(backend_, step_, length / norm_of(backend_, step_) * step_);
    manifold_.projection(backend_, here_.points, step_, step_);
    if (try_step()) {
      double const first = decrease();
      move_to_trial(first);
      descend(iterate);
      if (stopped_ || fallen_ > 2 * std::abs(first) + cost_of_rounding()) return outcome();
      ccnn::assign(backend_, here_.points, start);
    }
    at_start.cost_calls = cost_calls_;
    return at_start;
  }

 private:
  static constexpr double few_roundings = 32 * epsilon<T>;

  Array like(Array array) { return memory_.template take<T>(array.shape()); }

  void start_over() {
    first_euclidean_norm_ = here_.euclidean_norm;
    lowest_cost_ = here_.cost;
    lowest_norm_ = here_.gradient_norm;
    last_progress_ = iteration_;
  }

  /// Where the cost has become far less steep, as an exponential does, the steepness at the start
  /// may overstate the rounding. So the loop runs again, as if it had started there.
  void descend(auto const& iterate) {
    do {
      start_over();
      iterate();
    } while (!is_stopped() &&
             here_.gradient_norm > tolerance_.value_or(few_roundings * here_.euclidean_norm) &&
             16 * here_.euclidean_norm < first_euclidean_norm_ && iteration_ < most_iterations_ &&
             (tolerance_ || !is_only_noise()));
  }

  /// Shows the callback the last iteration, unless it has seen it.
  bool is_stopped() {
    if (std::exchange(last_shown_, iteration_) < iteration_)
      stopped_ = callback_.stops_at(minimum(StopReason::stopped_by_callback));
    return stopped_;
  }

  bool evaluate(Place& place) {
    ++cost_calls_;
    place.cost = cost_(In<B, T, 3>(place.points), place.euclidean);
    manifold_.projection(backend_, place.points, place.euclidean, place.gradient);
    // Near a minimum, the rounding that one projection leaves is as large as the tangent part.
    manifold_.projection(backend_, place.points, place.gradient, place.gradient);
    place.euclidean_norm = norm_of(backend_, place.euclidean);
    place.gradient_norm = norm_of(backend_, place.gradient);
    return std::isfinite(place.cost) && std::isfinite(place.euclidean_norm);
  }

  [[nodiscard]] double cost_of_rounding() const {
    return epsilon<T> * size_ * here_.euclidean_norm;
  }

  [[nodiscard]] double steepness() const {
    return std::max(first_euclidean_norm_, here_.euclidean_norm);
  }

  [[nodiscard]] bool is_near_rounding() const {
    return here_.gradient_norm <= few_roundings * steepness();
  }

  /// Whether moving the points by a few roundings changes the gradient by about its size, as it
  /// does where the Euclidean gradient vanishes too, or is noisy. A kink does so on one side only.
  bool is_only_noise() {
    for (double const length : {few_roundings * size_, -few_roundings * size_}) {
      ccnn::assign(backend_, step_, here_.gradient / here_.gradient_norm * length);
      if (!try_step()) return false;
      ccnn::assign(backend_, step_, trial_.gradient - here_.gradient);
      if (norm_of(backend_, step_) < here_.gradient_norm / 4) return false;
    }
    return true;
  }

  bool is_small_enough() {
    return tolerance_ ? here_.gradient_norm <= *tolerance_ : is_near_rounding() || is_only_noise();
  }

  [[nodiscard]] Minimum minimum(StopReason reason) const {
    bool const converged = reason == StopReason::converged;
    return {here_.cost, here_.gradient_norm, iteration_, converged, cost_calls_, reason};
  }

  Minimum outcome() {
    if (stopped_) return minimum(StopReason::stopped_by_callback);
    if (is_small_enough()) return minimum(StopReason::converged);
    return minimum(iteration_ < most_iterations_ ? StopReason::stalled
                                                 : StopReason::out_of_iterations);
  }

  B& backend_;
  ccnn::Manifold<B, T> const& manifold_;
  Cost const& cost_;
  Callback<Minimum> const& callback_;
  Workspace<B> memory_;
  Index most_iterations_;
  std::optional<double> tolerance_;
  double size_;
  Place here_;
  Place trial_;
  Array step_;
  double first_euclidean_norm_ = 0;
  double lowest_cost_ = 0;
  double lowest_norm_ = 0;
  double fallen_ = 0;
  double fallen_lately_ = 0;  ///< Since the last progress.
  Index iteration_ = 0;
  Index last_progress_ = 0;
  Index last_shown_ = 0;
  Index cost_calls_ = 0;
  bool stopped_ = false;
};

}  // namespace grassmann::detail
