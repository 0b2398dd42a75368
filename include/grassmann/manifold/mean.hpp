// Means of subspaces.
#pragma once

#include <functional>

#include "grassmann/manifold/manifolds.hpp"
#include "grassmann/manifold/second_moments.hpp"
#include "grassmann/svd/subspace.hpp"

namespace grassmann {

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

namespace detail {

/// The weights of `count` bases, checked and divided by their sum.
inline std::vector<double> shares_of(std::string_view operation, std::vector<double> weights,
                                     Index count) {
  require<ShapeError>(count > 0, operation, ": there are no subspaces");
  require<ShapeError>(std::ssize(weights) == count, operation, ": there are ", weights.size(),
                      " weights for ", count, " bases");
  for (Index n = 0; double const weight : weights) {
    require<ccnn::NumericError>(std::isfinite(weight), operation, ": weights[", n,
                                "] is NaN or infinite");
    require(weight >= 0, operation, ": weights[", n, "] is ", weight, ", but none may be negative");
    ++n;
  }
  double const largest = *std::max_element(weights.begin(), weights.end());
  require(largest > 0, operation, ": the weights are all 0");
  double sum = 0;
  for (double& weight : weights) sum += weight /= largest;
  for (double& weight : weights) weight /= sum;
  return weights;
}

template <Backend B, Real T>
std::vector<double> shares_of(std::string_view operation, B& backend,
                              View<T const, 1, typename B::Space> weights, Index count) {
  auto const here = ccnn::download(backend, weights);
  return shares_of(operation, {here.data(), here.data() + here.size()}, count);
}

/// function(share) for each basis, as a row in the backend's memory.
template <Real T, Backend B>
Out<B, T, 2> row_of(std::span<double const> shares, auto const& function, Workspace<B>& memory) {
  std::vector<T> here(shares.size());
  for (std::size_t n = 0; n < here.size(); ++n) here[n] = static_cast<T>(function(shares[n]));
  return uploaded(here, memory).repeated(1);
}

/// With no `shares`, the bases count equally.
template <Backend B, Real T>
Status find_projection_mean(B& backend, In<B, T, 3> bases, std::span<double const> shares,
                            Out<B, T, 2> mean) {
  require<ShapeError>(bases.extent(0) > 0, "projection_mean: there are no subspaces");
  require_points("projection_mean", bases.shape(), mean.repeated(bases.extent(0)));
  Workspace scratch(backend);
  auto const vectors = stacked<T>(bases, scratch);
  if (!shares.empty()) {
    auto const rows = vectors.reshaped(bases.extent(0), mean.size());
    auto const roots = row_of<T>(shares, [](double share) { return std::sqrt(share); }, scratch);
    ccnn::assign(backend, rows, roots.transposed() * rows);
  }
  return top_subspace(backend, vectors.transposed().repeated(1), mean.repeated(1))[0];
}

template <Backend B, Real T>
KarcherResult find_karcher_mean(B& backend, In<B, T, 3> bases, std::span<double const> shares,
                                Out<B, T, 2> mean, KarcherOptions const& options) {
  find_projection_mean<B, T>(backend, bases, shares, mean);
  double const tolerance = options.tolerance > 0
                               ? options.tolerance
                               : 100 * epsilon<T> * std::sqrt(static_cast<double>(mean.extent(1)));
  auto const& manifold = grassmann_manifold<B, T, Retraction::exp>;
  auto const point = mean.repeated(1);
  Workspace memory(backend);
  auto const velocity = memory.template take<T>(point.shape());
  auto const pull = memory.template take<T>(point.shape());
  auto const logs = memory.template take<T>(bases.shape());
  auto const weights = shares.empty() ? memory.template take<T>(1, bases.extent(0))
                                      : row_of<T>(shares, std::identity(), memory);
  ccnn::assign(backend, velocity, 0);
  if (shares.empty()) ccnn::assign(backend, weights, 1 / static_cast<double>(weights.size()));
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

/// The arrays of a mean, with or without weights.
struct MeanAxes {
  template <class X, class Y, class Z>
  static constexpr Misfit judge() {
    return std::conditional_t<Judged<Z>, Axes<3, 1, 2>, Axes<3, 2>>::template judge<X, Y, Z>();
  }
};

}  // namespace detail

/// The subspace (c, k) with the least summed projection distance to the bases (n, c, k): the top
/// eigenvectors of Σ U Uᵀ. Waits. The status is `tied` where that is not unique.
template <Backend B, Real T>
Status projection_mean(B& backend, In<B, T, 3> bases, Out<B, T, 2> mean) {
  return detail::find_projection_mean<B, T>(backend, bases, {}, mean);
}

/// The same with a weight (n) on each distance. None may be negative, and their sum need not be 1.
template <Backend B, Real T>
Status projection_mean(B& backend, In<B, T, 3> bases, In<B, T, 1> weights, Out<B, T, 2> mean) {
  return detail::find_projection_mean<B, T>(
      backend, bases, detail::shares_of("projection_mean", backend, weights, bases.extent(0)),
      mean);
}

/// A local minimum (c, k) of the summed squared geodesic distance to the bases (n, c, k), by
/// accelerated gradient steps from the projection mean. It is the only one if the subspaces lie
/// within π/4 of some point. Waits.
template <Backend B, Real T>
KarcherResult karcher_mean(B& backend, In<B, T, 3> bases, Out<B, T, 2> mean,
                           KarcherOptions const& options = {}) {
  return detail::find_karcher_mean<B, T>(backend, bases, {}, mean, options);
}

/// The same with a weight (n) on each squared distance.
template <Backend B, Real T>
KarcherResult karcher_mean(B& backend, In<B, T, 3> bases, In<B, T, 1> weights, Out<B, T, 2> mean,
                           KarcherOptions const& options = {}) {
  return detail::find_karcher_mean<B, T>(
      backend, bases, detail::shares_of("karcher_mean", backend, weights, bases.extent(0)), mean,
      options);
}

CCNN_EXPLAIN_MISFITS(projection_mean, "bases (n, c, k), any weights (n) and a mean (c, k)",
                     detail::MeanAxes)
CCNN_EXPLAIN_MISFITS_WITH(karcher_mean, KarcherOptions,
                          "bases (n, c, k), any weights (n) and a mean (c, k)", detail::MeanAxes)

}  // namespace grassmann
