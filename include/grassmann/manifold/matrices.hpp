// Angles and distances between two subspaces that are given as Eigen matrices (c × k) with
// orthonormal columns. Unlike the batched functions, these check that they are.
#pragma once

#include "grassmann/manifold/detail/checked_matrices.hpp"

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

}  // namespace grassmann::inline CCNN_ISA
