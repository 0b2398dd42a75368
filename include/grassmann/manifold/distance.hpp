// Angles and distances between subspaces, which are given by bases (n, c, k). The bases must be
// orthonormal, or the results mean nothing: checking would cost as much again, and a wait for the
// backend. orthonormalise() makes them so, and the functions of matrices.hpp do check.
//
//   projection distance   Σ sin² θ = k − ‖AᵀB‖², Eq. (2) of the pooling paper; its root is a metric
//   geodesic distance     √(Σ θ²)
#pragma once

#include "grassmann/manifold/detail/apply.hpp"

#if !defined(__CUDACC__)
#include "grassmann/manifold/detail/cpu/pairs.hpp"
#endif

namespace grassmann {
namespace detail {

/// scores(i, j) = offset + scale · the squared norm of the k × k block (i, j) of `cosines`. With
/// an offset of k and a scale of −1, that is Eq. (2) of the pooling paper.
template <class Space, Real T>
struct SumBlockSquares {
  View<T const, 2, Space> cosines;
  View<T, 2, Space> scores;
  Index k;
  T scale;
  T offset = 0;

  CCNN_HD void operator()(Index row, Index column) const {
    constexpr int lanes = 8;  // Separate sums, which vectorise.
    T sums[lanes]{};
    for (Index i = 0; i < k; ++i) {
      T const* const block_row = &cosines(row * k + i, column * k);
      Index j = 0;
      for (; j + lanes <= k; j += lanes) {
        for (int lane = 0; lane < lanes; ++lane) sums[lane] += square(block_row[j + lane]);
      }
      for (; j < k; ++j) sums[0] += square(block_row[j]);
    }
    for (int lane = 1; lane < lanes; ++lane) sums[0] += sums[lane];
    scores(row, column) = offset + scale * sums[0];
  }
};

/// Bases (n, c, k) as one row for each basis vector.
template <Real T, Backend B>
Out<B, T, 2> stacked(In<B, T, 3> bases, Workspace<B>& memory) {
  auto const rows = memory.template take<T>(bases.transposed().shape());
#if !defined(__CUDACC__)
  if constexpr (std::same_as<B, ccnn::Cpu>) {
    for (Index n = 0; n < bases.extent(0); ++n)
      dense::copy(dense::writable(bases[n]).transposed(), rows[n]);
    return rows.reshaped(bases.extent(0) * bases.extent(2), bases.extent(1));
  }
#endif
  ccnn::assign(memory.backend(), rows, bases.transposed());
  return rows.reshaped(bases.extent(0) * bases.extent(2), bases.extent(1));
}

template <Backend B, Real T>
void measure_in_blocks(B& backend, In<B, T, 3> a, In<B, T, 3> b, Out<B, T, 2> distances) {
  Index const k = a.extent(2);
  // A host's cosines stay in its cache; a device's are enough to keep it busy.
  Index const side = std::same_as<typename B::Space, ccnn::Host> ? 768 : 8192;
  Index const block = std::max<Index>(1, side / k);
  Workspace scratch(backend);
  auto const left = stacked<T>(a, scratch);
  auto const right = stacked<T>(b, scratch);
  auto const room =
      scratch.template take<T>(std::min(block, a.extent(0)) * k, std::min(block, b.extent(0)) * k);
  for (Index i = 0; i < a.extent(0); i += block) {
    for (Index j = 0; j < b.extent(0); j += block) {
      Index const rows = std::min(block, a.extent(0) - i);
      Index const columns = std::min(block, b.extent(0) - j);
      auto const cosines = room.slice(0, 0, rows * k).slice(1, 0, columns * k);
      ccnn::matmul(backend, left.slice(0, i * k, rows * k),
                   right.slice(0, j * k, columns * k).transposed(), cosines);
      backend.for_each(
          rows, columns,
          SumBlockSquares<typename B::Space, T>{
              cosines, distances.slice(0, i, rows).slice(1, j, columns), k, -1, static_cast<T>(k)});
    }
  }
  ccnn::assign(backend, distances, maximum(distances, 0));
}

inline void require_all_pairs(std::string_view operation, Shape<3> a, Shape<3> b, Shape<2> result) {
  require_points(operation, a);
  require_shape(operation, "b", b, a.with(0, b[0]), "a", a);
  require<ShapeError>(result == Shape{a[0], b[0]}, operation, ": the result has shape ", result,
                      ", but a has shape ", a, " and b ", b);
}

}  // namespace detail

/// The k angles between bases a[i] and b[i] (n, c, k), rising, into (n, k). They come from sines
/// and cosines together, so they keep their digits near 0 and near π/2.
template <Backend B, Real T>
void principal_angles(B& backend, In<B, T, 3> a, In<B, T, 3> b, Out<B, T, 2> angles) {
  detail::require_points("principal_angles", a.shape(), b);
  detail::require_shape("principal_angles", "angles", angles.shape(), {a.extent(0), a.extent(2)},
                        "a", a.shape());
  detail::apply_operation(backend, detail::PrincipalAngles{}, detail::as_results(angles), a, b);
}

/// √(Σ θ²) between bases a[i] and b[i] (n, c, k), into (n).
template <Backend B, Real T>
void geodesic_distance(B& backend, In<B, T, 3> a, In<B, T, 3> b, Out<B, T, 1> distances) {
  detail::require_points("geodesic_distance", a.shape(), b);
  detail::require_shape("geodesic_distance", "distances", distances.shape(), {a.extent(0)}, "a",
                        a.shape());
  detail::apply_operation(backend, detail::GeodesicDistance{}, detail::as_results(distances), a, b);
}

/// Eq. (2) of the pooling paper between bases a[i] and b[i] (n, c, k), into (n). It is never
/// negative, and keeps its digits when the subspaces are close.
template <Backend B, Real T>
void projection_distance(B& backend, In<B, T, 3> a, In<B, T, 3> b, Out<B, T, 1> distances) {
  detail::require_points("projection_distance", a.shape(), b);
  detail::require_shape("projection_distance", "distances", distances.shape(), {a.extent(0)}, "a",
                        a.shape());
  detail::apply_operation(backend, detail::ProjectionDistance{}, detail::as_results(distances), a,
                          b);
}

/// The gradient of Eq. (2) of the pooling paper with respect to a[i], tangent there:
/// −2 (I − AAᵀ) B BᵀA. All three arrays are (n, c, k). Swap the arguments for b's.
template <Backend B, Real T>
void projection_distance_gradient(B& backend, In<B, T, 3> a, In<B, T, 3> b, Out<B, T, 3> gradient) {
  detail::require_points("projection_distance_gradient", a.shape(), b, gradient);
  detail::apply_operation(backend, detail::ProjectionGradient{}, gradient, a, b);
}

/// Eq. (2) of the pooling paper between every basis of a (n, c, k) and of b (m, c, k), into (n, m),
/// as large matrix products. The error is about k · eps, however small the distance.
template <Backend B, Real T>
void pairwise_projection_distances(B& backend, In<B, T, 3> a, In<B, T, 3> b,
                                   Out<B, T, 2> distances) {
  detail::require_all_pairs("pairwise_projection_distances", a.shape(), b.shape(),
                            distances.shape());
  if (distances.empty()) return;
#if !defined(__CUDACC__)
  if constexpr (std::same_as<B, ccnn::Cpu>) {
    if (a.extent(0) > b.extent(0))
      return pairwise_projection_distances(backend, b, a, distances.transposed());
    if (detail::dense::AllPairs<T> const pairs(a, b, distances); pairs.pays())
      return pairs.run(backend);
    for (Index i = 0; i < a.extent(0); ++i)
      projection_distance(backend, a[i].repeated(b.extent(0)), b, distances[i]);
    return;
  }
#endif
  detail::measure_in_blocks(backend, a, b, distances);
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
