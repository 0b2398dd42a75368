// Means of subspaces.
#pragma once

#include "grassmann/manifold/manifolds.hpp"
#include "grassmann/manifold/second_moments.hpp"
#include "grassmann/svd/subspace.hpp"

namespace grassmann {

/// The subspace (c, k) with the least summed projection distance to the bases (n, c, k): the top
/// eigenvectors of Σ U Uᵀ. Waits. The status is `tied` where that is not unique.
template <Backend B, Real T>
Status projection_mean(B& backend, In<B, T, 3> bases, Out<B, T, 2> mean) {
  detail::require<ShapeError>(bases.extent(0) > 0, "projection_mean: there are no subspaces");
  detail::require_points("projection_mean", bases.shape(), mean.repeated(bases.extent(0)));
  Workspace scratch(backend);
  return top_subspace(backend, detail::stacked<T>(bases, scratch).transposed().repeated(1),
                      mean.repeated(1))[0];
}

/// When karcher_mean() stops.
struct KarcherOptions {
  double tolerance = 0;  ///< On the mean tangent's norm. By default a few hundred roundings.
  Index iterations = 5000;
};

/// How karcher_mean() ended.
struct KarcherResult {
  bool converged = false;
  Index iterations = 0;
  double gradient_norm = 0;
};

/// A local minimum (c, k) of the summed squared geodesic distance to the bases (n, c, k), by
/// accelerated gradient steps from the projection mean. It is the only one if the subspaces lie
/// within π/4 of some point. Waits.
template <Backend B, Real T>
KarcherResult karcher_mean(B& backend, In<B, T, 3> bases, Out<B, T, 2> mean,
                           KarcherOptions const& options = {}) {
  projection_mean(backend, bases, mean);
  double const tolerance =
      options.tolerance > 0
          ? options.tolerance
          : 100 * detail::epsilon<T> * std::sqrt(static_cast<double>(mean.extent(1)));
  auto const& manifold = grassmann_manifold<B, T, Retraction::exp>;
  auto const point = mean.repeated(1);
  Workspace memory(backend);
  auto const velocity = memory.template take<T>(point.shape());
  auto const pull = memory.template take<T>(point.shape());
  auto const logs = memory.template take<T>(bases.shape());
  auto const weights = memory.template take<T>(1, bases.extent(0));
  ccnn::assign(backend, velocity, 0);
  ccnn::assign(backend, weights, 1 / static_cast<double>(weights.size()));
  auto const inner_product = [&, number = memory.template take<T>(1)](In<B, T, 3> a,
                                                                      In<B, T, 3> b) {
    T value = 0;
    manifold.inner_product(backend, a, b, number);
    backend.download(&value, number.data(), sizeof value);
    return double{value};
  };
  double run = 0;  // The steps since the last restart.
  for (Index iteration = 0;; ++iteration) {
    manifold.log(backend, mean.repeated(bases.extent(0)), bases, logs);
    ccnn::matmul(backend, weights, logs.rows(), pull.rows());
    double const norm = std::sqrt(inner_product(pull, pull));
    if (norm <= tolerance || iteration >= options.iterations)
      return {norm <= tolerance, iteration, norm};
    // The curvature is at most 1, so the mean tangent itself is a safe step. Between subspaces far
    // apart it is much less, and Nesterov's momentum then takes the root of as many steps. It
    // restarts where it leads uphill.
    run = inner_product(pull, velocity) < -norm * norm ? 0 : run + 1;
    double const momentum = std::max(0.0, (run - 1) / (run + 2));
    ccnn::assign(backend, velocity, momentum * (velocity + pull));
    ccnn::assign(backend, pull, pull + velocity);
    manifold.retraction(backend, point, pull, point);
    manifold.transport(backend, point, velocity, velocity);
  }
}

CCNN_EXPLAIN_MISFITS(projection_mean, "bases (n, c, k) and a mean (c, k)", detail::Axes<3, 2>)
CCNN_EXPLAIN_MISFITS_WITH(karcher_mean, KarcherOptions, "bases (n, c, k) and a mean (c, k)",
                          detail::Axes<3, 2>)

}  // namespace grassmann
