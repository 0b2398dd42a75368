// Angles and distances between subspaces, which are given by bases (n, c, k). The bases must be
// orthonormal, or the results mean nothing: checking can cost as much again, and a wait for the
// backend. orthonormalise() makes them so, and the functions of matrices.hpp do check.
//
//   projection distance   Σ sin² θ = k − ‖AᵀB‖², Eq. (2) of the pooling paper; its root is a metric
//   geodesic distance     √(Σ θ²)
//
// The ranks of a and b may differ. There are then as many angles as the lower rank, which is the k
// above, and a distance is 0 if one subspace lies within the other.
#pragma once

#include "grassmann/manifold/detail/pairs.hpp"

namespace grassmann {

/// The k angles between bases a[i] and b[i] (n, c, k), rising, into (n, k). They come from sines
/// near 0 and from cosines near π/2, so they keep their digits there.
template <Backend B, Real T>
void principal_angles(B& backend, In<B, T, 3> a, In<B, T, 3> b, Out<B, T, 2> angles) {
  Index const k = detail::require_pairs("principal_angles", a.shape(), b.shape());
  detail::require_shape("principal_angles", "angles", angles.shape(), {a.extent(0), k}, "a",
                        a.shape());
  detail::apply_operation(backend, detail::PrincipalAngles{}, detail::as_results(angles), a, b);
}

/// √(Σ θ²) between bases a[i] and b[i] (n, c, k), into (n).
template <Backend B, Real T>
void geodesic_distance(B& backend, In<B, T, 3> a, In<B, T, 3> b, Out<B, T, 1> distances) {
  detail::require_pairs("geodesic_distance", a.shape(), b.shape());
  detail::require_shape("geodesic_distance", "distances", distances.shape(), {a.extent(0)}, "a",
                        a.shape());
  detail::apply_operation(backend, detail::GeodesicDistance{}, detail::as_results(distances), a, b);
}

/// Eq. (2) of the pooling paper between bases a[i] and b[i] (n, c, k), into (n). It is never
/// negative, and keeps its digits when the subspaces are close.
template <Backend B, Real T>
void projection_distance(B& backend, In<B, T, 3> a, In<B, T, 3> b, Out<B, T, 1> distances) {
  detail::require_pairs("projection_distance", a.shape(), b.shape());
  detail::require_shape("projection_distance", "distances", distances.shape(), {a.extent(0)}, "a",
                        a.shape());
  detail::apply_operation(backend, detail::ProjectionDistance{}, detail::as_results(distances), a,
                          b);
}

/// The gradient of Eq. (2) of the pooling paper with respect to a[i], tangent there:
/// −2 (I − AAᵀ) B BᵀA. It has a's shape (n, c, k). Swap the arguments for b's.
template <Backend B, Real T>
void projection_distance_gradient(B& backend, In<B, T, 3> a, In<B, T, 3> b, Out<B, T, 3> gradient) {
  detail::require_pairs("projection_distance_gradient", a.shape(), b.shape());
  detail::require_points("projection_distance_gradient", a.shape(), gradient);
  detail::apply_operation(backend, detail::ProjectionGradient{}, gradient, a, b);
}

/// Eq. (2) of the pooling paper between every basis of a (n, c, k) and of b (m, c, k), into (n, m),
/// as large matrix products. The error is about k · eps, however small the distance.
template <Backend B, Real T>
void pairwise_projection_distances(B& backend, In<B, T, 3> a, In<B, T, 3> b,
                                   Out<B, T, 2> distances) {
  detail::require_all_pairs("pairwise_projection_distances", a.shape(), b.shape(),
                            distances.shape());
  if (!distances.empty()) detail::measure_all_pairs(backend, a, b, distances);
}

/// √(Σ θ²) between every basis of a (n, c, k) and of b (m, c, k), into (n, m).
template <Backend B, Real T>
void pairwise_geodesic_distances(B& backend, In<B, T, 3> a, In<B, T, 3> b, Out<B, T, 2> distances) {
  detail::require_all_pairs("pairwise_geodesic_distances", a.shape(), b.shape(), distances.shape());
  if (a.extent(0) > b.extent(0))
    return pairwise_geodesic_distances(backend, b, a, distances.transposed());
  for (Index i = 0; i < a.extent(0); ++i)
    geodesic_distance(backend, a[i].repeated(b.extent(0)), b, distances[i]);
}

CCNN_EXPLAIN_MISFITS(principal_angles, "bases (n, c, k) and angles (n, k)", detail::Axes<3, 3, 2>)
CCNN_EXPLAIN_MISFITS(geodesic_distance, "bases (n, c, k) and distances (n)", detail::Axes<3, 3, 1>)
CCNN_EXPLAIN_MISFITS(projection_distance, "bases (n, c, k) and distances (n)",
                     detail::Axes<3, 3, 1>)
CCNN_EXPLAIN_MISFITS(projection_distance_gradient, "three arrays (n, c, k)", detail::Axes<3, 3, 3>)
CCNN_EXPLAIN_MISFITS(pairwise_projection_distances,
                     "bases (n, c, k) and (m, c, k), and distances (n, m)", detail::Axes<3, 3, 2>)
CCNN_EXPLAIN_MISFITS(pairwise_geodesic_distances,
                     "bases (n, c, k) and (m, c, k), and distances (n, m)", detail::Axes<3, 3, 2>)

}  // namespace grassmann
