// k-means of subspaces that are given as a std::vector or another range of Eigen matrices (c × k)
// with orthonormal columns.
#pragma once

#include "grassmann/manifold/detail/ranges_of_bases.hpp"
#include "grassmann/manifold/k_means.hpp"

namespace grassmann {

/// What k_means() makes of n bases.
template <Real T>
struct Clusters {
  std::vector<std::int32_t> labels;        ///< n, each from 0 to one less than the clusters.
  std::vector<Eigen::MatrixX<T>> centres;  ///< c × k: the projection mean of each cluster.
  KMeansResult result;                     ///< The cost, and whether the labels had settled.
};

inline namespace CCNN_ISA {

/// Divides the bases (each c × k) into clusters, none of them empty, with a low sum of projection
/// distances from each basis to its cluster's centre.
template <detail::RangeOfMatrices Range>
[[nodiscard]] Clusters<detail::ScalarInRange<Range>> k_means(Range&& bases, Index clusters,
                                                             KMeansOptions const& options = {}) {
  using T = detail::ScalarInRange<Range>;
  detail::ThreadBackend const backend(detail::Cores::all);
  Workspace memory(backend.get());
  auto const batch = detail::checked_batch("k_means", bases, memory);
  detail::require_clusters(clusters, batch.extent(0));
  auto const centres = memory.template take<T>(clusters, batch.extent(2), batch.extent(1));
  Clusters<T> found;
  found.labels.resize(static_cast<std::size_t>(batch.extent(0)));
  found.result = grassmann::k_means(backend.get(), batch, ccnn::view_of(found.labels),
                                    centres.transposed(), options);
  for (Index j = 0; j < clusters; ++j)
    found.centres.emplace_back(
        Eigen::Map<Eigen::MatrixX<T>>(centres[j].data(), batch.extent(1), batch.extent(2)));
  return found;
}

}  // namespace CCNN_ISA
}  // namespace grassmann
