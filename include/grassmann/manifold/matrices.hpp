// Angles and distances between two subspaces that are given as Eigen matrices (c × k) with
// orthonormal columns. Unlike the batched functions, these check that they are.
#pragma once

#include "grassmann/manifold/detail/checked_matrices.hpp"

namespace grassmann::inline CCNN_ISA {

/// Σ sin² θ over the principal angles of two bases (c × k), from 0 to k.
template <class A, class Other>
[[nodiscard]] detail::ScalarOf<A, Other> projection_distance(Eigen::EigenBase<A> const& a,
                                                             Eigen::EigenBase<Other> const& b) {
  auto const [first, second] = detail::checked_bases("projection_distance", a, b);
  auto backend = detail::one_thread();
  detail::ScalarOf<A, Other> distance = 0;
  grassmann::projection_distance(backend, detail::batch_of_one(first), detail::batch_of_one(second),
                                 View<decltype(distance), 1>(&distance, {1}));
  return distance;
}

/// The gradient (c × k) of projection_distance(a, b) with respect to `a`, which is tangent there.
template <class A, class Other>
[[nodiscard]] detail::MatrixOf<A, Other> projection_distance_gradient(
    Eigen::EigenBase<A> const& a, Eigen::EigenBase<Other> const& b) {
  auto const [first, second] = detail::checked_bases("projection_distance_gradient", a, b);
  return detail::matrix_from(
      grassmann::projection_distance_gradient<ccnn::Cpu, detail::ScalarOf<A, Other>>, first,
      second);
}

/// √(Σ θ²) over the principal angles of two bases (c × k): the length of a shortest path.
template <class A, class Other>
[[nodiscard]] detail::ScalarOf<A, Other> geodesic_distance(Eigen::EigenBase<A> const& a,
                                                           Eigen::EigenBase<Other> const& b) {
  auto const [first, second] = detail::checked_bases("geodesic_distance", a, b);
  auto backend = detail::one_thread();
  detail::ScalarOf<A, Other> distance = 0;
  grassmann::geodesic_distance(backend, detail::batch_of_one(first), detail::batch_of_one(second),
                               View<decltype(distance), 1>(&distance, {1}));
  return distance;
}

/// The k principal angles θ between two bases (c × k), in radians and rising.
template <class A, class Other>
[[nodiscard]] detail::VectorOf<A, Other> principal_angles(Eigen::EigenBase<A> const& a,
                                                          Eigen::EigenBase<Other> const& b) {
  auto const [first, second] = detail::checked_bases("principal_angles", a, b);
  auto backend = detail::one_thread();
  detail::VectorOf<A, Other> angles(first.cols());
  grassmann::principal_angles(backend, detail::batch_of_one(first), detail::batch_of_one(second),
                              ccnn::view_of(angles).transposed());
  return angles;
}

}  // namespace grassmann::inline CCNN_ISA
