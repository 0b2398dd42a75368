// k-means of subspaces, under the projection distance. That is a squared Euclidean distance between
// projectors, and the projection mean minimises its sum, so each of Lloyd's steps lowers the cost.
#pragma once

#include "grassmann/manifold/detail/lloyd.hpp"

namespace grassmann {

/// How k_means() searches.
struct KMeansOptions {
  std::uint64_t seed = 0;
  Index restarts = 10;     ///< The starts by k-means++. The one that ends lowest is kept.
  Index iterations = 300;  ///< The most rounds of each.
};

/// How the best start of k_means() ended.
struct KMeansResult {
  double cost = 0;  ///< The summed projection distance from each basis to its centre.
  Index iterations = 0;
  bool converged = false;  ///< Whether the last round changed no label.
};

namespace detail {

inline void require_clusters(Index clusters, Index bases) {
  require<ShapeError>(bases > 0, "k_means: there are no bases");
  require<ShapeError>(0 < clusters && clusters <= bases, "k_means: clusters is ", clusters,
                      ", but must be from 1 to the number of bases, ", bases);
}

}  // namespace detail

/// Divides bases (n, c, k) into clusters, none of them empty. It writes each basis's cluster to
/// `labels` (n), and their projection means to `centres` (clusters, c, k). The clusters are
/// numbered in the order of their first members. Waits.
template <Backend B, Real T>
KMeansResult k_means(B& backend, In<B, T, 3> bases, Out<B, std::int32_t, 1> labels,
                     Out<B, T, 3> centres, KMeansOptions const& options = {}) {
  auto const shape = bases.shape();
  detail::require_clusters(centres.extent(0), shape[0]);
  detail::require_points("k_means", shape);
  detail::require_shape("k_means", "labels", labels.shape(), {shape[0]}, "bases", shape);
  detail::require_shape("k_means", "centres", centres.shape(), shape.with(0, centres.extent(0)),
                        "bases", shape);
  detail::require(options.restarts > 0, "k_means: restarts is ", options.restarts,
                  ", but must be at least 1");
  detail::require(options.iterations > 0, "k_means: iterations is ", options.iterations,
                  ", but must be at least 1");
  detail::Lloyd<B, T> lloyd(backend, bases, centres.extent(0));
  KMeansResult best{.cost = HUGE_VAL};
  for (Index start = 0; start < options.restarts; ++start) {
    lloyd.start(ccnn::Random(options.seed).fork(start));
    KMeansResult run;
    while (!run.converged && run.iterations < options.iterations) {
      run.converged = lloyd.step(/*is_last=*/++run.iterations == options.iterations);
    }
    run.cost = lloyd.cost();
    if (run.cost >= best.cost) continue;
    best = run;
    lloyd.write(labels, centres);
  }
  return best;
}

}  // namespace grassmann
