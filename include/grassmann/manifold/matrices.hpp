// Angles and distances between two subspaces that are given as Eigen matrices (c × k) with
// orthonormal columns. Unlike the batched functions, these check that they are. Their ranks may
// differ, and there are then as many angles as the lower rank.
#pragma once

#include "grassmann/manifold/detail/ranges_of_bases.hpp"

namespace grassmann::inline CCNN_ISA {

/// Σ sin² θ over the principal angles of two bases (c × k), from 0 to k.
template <class A, class Other>
[[nodiscard]] detail::ScalarOf<A, Other> projection_distance(Eigen::EigenBase<A> const& a,
                                                             Eigen::EigenBase<Other> const& b) {
  return detail::checked_result<detail::ScalarOf<A, Other>>(
      detail::of_two_bases("projection_distance", detail::ProjectionDistance{}), a, b);
}

/// The gradient (c × k) of projection_distance(a, b) with respect to `a`, which is tangent there.
template <class A, class Other>
[[nodiscard]] detail::MatrixOf<A, Other> projection_distance_gradient(
    Eigen::EigenBase<A> const& a, Eigen::EigenBase<Other> const& b) {
  return detail::checked_result<detail::MatrixOf<A, Other>>(
      detail::of_two_bases("projection_distance_gradient", detail::ProjectionGradient{}), a, b);
}

/// √(Σ θ²) over the principal angles of two bases (c × k): the length of a shortest path.
template <class A, class Other>
[[nodiscard]] detail::ScalarOf<A, Other> geodesic_distance(Eigen::EigenBase<A> const& a,
                                                           Eigen::EigenBase<Other> const& b) {
  return detail::checked_result<detail::ScalarOf<A, Other>>(
      detail::of_two_bases("geodesic_distance", detail::GeodesicDistance{}), a, b);
}

/// The k principal angles θ between two bases (c × k), in radians and rising.
template <class A, class Other>
[[nodiscard]] detail::VectorOf<A, Other> principal_angles(Eigen::EigenBase<A> const& a,
                                                          Eigen::EigenBase<Other> const& b) {
  return detail::checked_result<detail::VectorOf<A, Other>>(
      detail::of_two_bases("principal_angles", detail::PrincipalAngles{}), a, b);
}

/// The projection distance (n × m) between every basis of two ranges of n and of m, such as
/// std::vectors, on all cores. Its error is about k · eps, however small the distance.
template <detail::RangeOfMatrices A, detail::RangeOfMatrices Other>
[[nodiscard]] detail::MatrixIn<A, Other> pairwise_projection_distances(A&& a, Other&& b) {
  return detail::between_all_pairs("pairwise_projection_distances", a, b,
                                   [](ccnn::Cpu& backend, auto... arrays) {
                                     grassmann::pairwise_projection_distances(backend, arrays...);
                                   });
}

/// The geodesic distance (n × m) between every basis of two ranges of n and of m, on all cores.
template <detail::RangeOfMatrices A, detail::RangeOfMatrices Other>
[[nodiscard]] detail::MatrixIn<A, Other> pairwise_geodesic_distances(A&& a, Other&& b) {
  return detail::between_all_pairs("pairwise_geodesic_distances", a, b,
                                   [](ccnn::Cpu& backend, auto... arrays) {
                                     grassmann::pairwise_geodesic_distances(backend, arrays...);
                                   });
}

}  // namespace grassmann::inline CCNN_ISA
