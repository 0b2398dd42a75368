// Means of subspaces.
#pragma once

#include <cmath>
#include <cstdint>

#include "ccnn/backend/collective.hpp"
#include "grassmann/manifold/manifolds.hpp"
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
  Index iterations = 500;
};

/// How karcher_mean() ended.
struct KarcherResult {
  bool converged = false;
  Index iterations = 0;
  double gradient_norm = 0;
};

/// A local minimum (c, k) of the summed squared geodesic distance to the bases (n, c, k), by
/// gradient steps from the projection mean. It is the only one if the subspaces lie within π/4 of
/// some point. Waits.
template <Backend B, Real T>
KarcherResult karcher_mean(B& backend, In<B, T, 3> bases, Out<B, T, 2> mean,
                           KarcherOptions const& options = {}) {
  projection_mean(backend, bases, mean);
  double const tolerance =
      options.tolerance > 0
          ? options.tolerance
          : 100 * detail::epsilon<T> * std::sqrt(static_cast<double>(mean.extent(1)));
  for (Index iteration = 0;; ++iteration) {
    detail::Curves<B, T> curves(backend);
    auto const step =
        curves.value(ccnn::mean<0>(curves.grassmann_log(mean.repeated(bases.extent(0)), bases)));
    double const norm = std::sqrt(ccnn::total(backend, squared(step)));
    if (norm <= tolerance || iteration >= options.iterations)
      return {norm <= tolerance, iteration, norm};
    grassmann_manifold<B, T, Retraction::exp>.retraction(backend, mean.repeated(1), step,
                                                         mean.repeated(1));
  }
}

CCNN_EXPLAIN_MISFITS(projection_mean, "bases (n, c, k) and a mean (c, k)", detail::Axes<3, 2>)
CCNN_EXPLAIN_MISFITS_WITH(karcher_mean, KarcherOptions, "bases (n, c, k) and a mean (c, k)",
                          detail::Axes<3, 2>)

namespace detail {

template <Real T>
struct AddToGroups {
  T const* terms;
  std::int32_t const* groups;
  Index count;
  Index size;
  Index group_count;
  T* sums;

  CCNN_HD void operator()(Index i) const {
    for (Index n = 0; n < count; ++n) {
      if (0 <= groups[n] && groups[n] < group_count)
        sums[groups[n] * size + i] += terms[n * size + i];
    }
  }
};

}  // namespace detail

/// Sums A Aᵀ over batches of matrices A (c × anything), for each of several groups, and gives each
/// sum's top subspace. For feature maps that is PCA about the origin, and for bases it is the
/// projection mean.
template <Backend B, Real T = float>
class SecondMoments {
 public:
  SecondMoments(B& backend, Index channels, Index groups = 1)
      : backend_(backend), sums_(ccnn::zeros<T>(backend, Shape{groups, channels, channels})) {}

  /// Adds matrices (n, c, m) to the first group.
  void add(In<B, T, 3> matrices) {
    for (Index n = 0; n < matrices.extent(0); ++n) {
      ccnn::matmul(backend_, matrices[n], matrices[n].transposed(), sums_.view()[0],
                   {.accumulate = true});
    }
  }

  /// Adds each matrix to its own group. One whose group does not exist is left out.
  void add(In<B, T, 3> matrices, In<B, std::int32_t, 1> groups) {
    detail::require_shape("SecondMoments", "groups", groups.shape(), {matrices.extent(0)},
                          "matrices", matrices.shape());
    Workspace scratch(backend_);
    auto const terms = scratch.template take<T>(sums_.shape().with(0, matrices.extent(0)));
    ccnn::matmul(backend_, matrices, matrices.transposed(), terms);
    Index const size = detail::square(sums_.extent(1));
    ccnn::for_each(backend_, size,
                   detail::AddToGroups<T>{terms.data(), groups.flat().data(), groups.size(), size,
                                          sums_.extent(0), sums_.data()});
  }

  /// (groups, c, rank). With a collective, over what all processes have added. Waits.
  [[nodiscard]] ccnn::TensorOn<B, T, 3> top(Index rank,
                                            ccnn::Collective<B>* collective = nullptr) const {
    auto sums = ccnn::evaluate(backend_, sums_);
    if (collective != nullptr) collective->sum(backend_, sums.view().flat());
    ccnn::TensorOn<B, T, 3> subspaces(backend_, sums_.shape().with(2, rank));
    top_subspace(backend_, sums, subspaces.view());
    return subspaces;
  }

 private:
  B& backend_;
  ccnn::TensorOn<B, T, 3> sums_;
};

}  // namespace grassmann
