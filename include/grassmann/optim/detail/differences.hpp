// A cost's slopes along random tangents, by central differences. Their step is chosen by how well
// they agree with each other, so the cost may have any unit, offset and noise.
#pragma once

#include <array>
#include <numbers>
#include <optional>

#include "ccnn/backend/manifold.hpp"
#include "grassmann/optim/detail/vectors.hpp"

namespace grassmann::detail {

/// One for each tangent.
using Slopes = std::array<double, 8>;

inline double distance_between(Slopes const& a, Slopes const& b) {
  double distance = 0;
  for (std::size_t i = 0; i < a.size(); ++i) distance = std::hypot(distance, a[i] - b[i]);
  return distance;
}

struct MeasuredSlopes {
  Slopes slopes;
  double doubt;  ///< How far they may be from the true ones.

  [[nodiscard]] double norm() const { return distance_between(slopes, {}); }
  [[nodiscard]] bool show_nothing() const { return doubt >= norm(); }

  /// Slopes of exactly 0 agree, but may only mean that the cost is coarser than its type.
  [[nodiscard]] bool replace(MeasuredSlopes const& shorter) const {
    bool const agree = distance_between(slopes, shorter.slopes) <= doubt + shorter.doubt;
    return shorter.norm() == 0 || (doubt < shorter.doubt && (agree || shorter.show_nothing()));
  }
};

/// differences(step) gives the Slopes, or nothing where the cost is not finite. `rounding` is the
/// least error of a cost. The steps grow, so that a short one can rule out a long one that passes
/// over a narrow feature of the cost.
template <Real T>
std::optional<MeasuredSlopes> most_consistent(auto const& differences, double rounding) {
  constexpr double growth = std::numbers::pi;  // By a whole factor, rounded costs could agree.
  std::optional<MeasuredSlopes> best;
  std::optional<Slopes> shorter;
  std::optional<Slopes> previous;
  double step = std::pow(double{epsilon<T>}, 0.75) / growth;
  while ((step *= growth) < 1) {
    auto const longer = differences(step);
    if (!longer) break;
    auto slopes = std::exchange(shorter, longer);
    if (!slopes) continue;
    // Richardson's rule cancels the error that goes with the step's square.
    for (std::size_t i = 0; i < slopes->size(); ++i)
      (*slopes)[i] += ((*slopes)[i] - (*longer)[i]) / (square(growth) - 1);
    auto const before = std::exchange(previous, slopes);
    if (!before) continue;
    MeasuredSlopes const found{*slopes,
                               3 * (distance_between(*slopes, *before) + growth * rounding / step)};
    if (!best || found.replace(*best)) best = found;
    if (best->doubt < std::sqrt(double{epsilon<T>}) * best->norm()) break;
  }
  return best;
}

/// The slopes that a gradient claims, and those that the cost has.
struct ComparedSlopes {
  Slopes claimed;
  MeasuredSlopes measured;
};

/// Each column has a norm of about 1. The lengths vary, so that the tangents' rounding errors
/// differ even on a manifold of one dimension.
template <Backend B, Real T>
void draw_tangent(B& backend, ccnn::Manifold<B, T> const& manifold, Out<B, T, 3> points,
                  ccnn::Random random, double length, Out<B, T, 3> tangent) {
  ccnn::fill_normal(backend, tangent, random);
  ccnn::assign(backend, tangent,
               length / std::sqrt(static_cast<double>(points.extent(1))) * tangent);
  manifold.projection(backend, points, tangent, tangent);
}

/// Gives nothing if the cost or its gradient is not finite at the points, or the cost beside them.
template <Backend B, Real T, class Cost>
std::optional<ComparedSlopes> compare_slopes(B& backend, ccnn::Manifold<B, T> const& manifold,
                                             Out<B, T, 3> points, Cost const& cost) {
  Workspace memory(backend);
  auto const gradient = memory.template take<T>(points.shape());
  auto const tangent = memory.template take<T>(points.shape());
  auto const moved = memory.template take<T>(points.shape());
  auto const draw = [&](std::size_t i, double length) {
    draw_tangent(backend, manifold, points,
                 ccnn::Random().fork("slopes").fork(static_cast<Index>(i)), length, tangent);
  };
  double const value = cost(In<B, T, 3>(points), gradient);
  double const rounding = epsilon<T> * std::abs(value) +
                          epsilon<T> * size_of_points(points.shape()) * norm_of(backend, gradient);
  if (!std::isfinite(rounding)) return std::nullopt;
  Slopes claimed{};
  for (std::size_t i = 0; i < claimed.size(); ++i) {
    draw(i, 1);
    claimed[i] = inner_product_of(backend, gradient, tangent);
  }
  auto const cost_at = [&](std::size_t i, double step) -> double {
    draw(i, step);
    manifold.retraction(backend, points, tangent, moved);
    return cost(In<B, T, 3>(moved), gradient);
  };
  auto const differences = [&](double step) -> std::optional<Slopes> {
    Slopes slopes{};
    for (std::size_t i = 0; i < slopes.size(); ++i) {
      slopes[i] = (cost_at(i, step) - cost_at(i, -step)) / (2 * step);
      if (!std::isfinite(slopes[i])) return std::nullopt;
    }
    return slopes;
  };
  auto const measured = most_consistent<T>(differences, rounding);
  return measured ? std::optional(ComparedSlopes{claimed, *measured}) : std::nullopt;
}

}  // namespace grassmann::detail
