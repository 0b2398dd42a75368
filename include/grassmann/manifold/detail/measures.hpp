// The operations that measure tangents and subspaces, in the form that operations.hpp describes.
// Two subspaces may differ in rank. The formulas then take B to be the one of the lower.
#pragma once

#include "grassmann/manifold/detail/algebra.hpp"

namespace grassmann::detail {

/// Numbers (n) as matrices (n, 1, 1), or rows (n, k) as matrices (n, 1, k).
template <class T, int Rank, class Space>
View<T, 3, Space> as_results(View<T, Rank, Space> results) {
  if constexpr (Rank == 1) {
    return {results.data(), {results.extent(0), 1, 1}, {results.stride(0), 1, 1}};
  } else {
    return results.repeated(1).transposed(0, 1);
  }
}

template <class T, class Space>
View<T, 1, Space> as_numbers(View<T, 3, Space> results) {
  return {results.data(), {results.extent(0)}, {results.stride(0)}};
}

template <class Space, Real T>
struct SumProducts {
  View<T const, 3, Space> a;
  View<T const, 3, Space> b;
  View<T, 1, Space> sums;

  [[nodiscard]] CCNN_HD T term(Index n, Index i) const {
    return a(n, i / a.extent(2), i % a.extent(2)) * b(n, i / a.extent(2), i % a.extent(2));
  }
  CCNN_HD void store(Index n, T sum) const { sums(n) = sum; }
};

struct InnerProduct {
  template <Backend B, Real T>
  void operator()(B& backend, Out<B, T, 3> result, In<B, T, 3> a, In<B, T, 3> b) const {
    backend.reduce(a.extent(0), a.extent(1) * a.extent(2),
                   SumProducts<typename B::Space, T>{a, b, as_numbers(result)});
  }
};

struct Norm {
  template <Backend B, Real T>
  void operator()(B& backend, Out<B, T, 3> result, In<B, T, 3> a) const {
    find_norms(backend, a, as_numbers(result));
  }
};

template <class Space, Real T>
struct AnglesFromBothSides {
  View<T const, 3, Space> sines;  ///< Falling, as the cosines are.
  View<T const, 3, Space> cosines;
  View<T, 3, Space> angles;

  CCNN_HD void operator()(Index n, Index j) const {
    angles(n, 0, j) = std::atan2(sines(n, 0, angles.extent(2) - 1 - j), cosines(n, 0, j));
  }
};

/// Marks an operation whose two arguments may differ in their columns.
struct OfAnyRanks {};

struct PrincipalAngles : OfAnyRanks {
  template <Backend B, Real T>
  void operator()(B& backend, Out<B, T, 3> result, In<B, T, 3> a, In<B, T, 3> b) const {
    if (a.extent(2) < b.extent(2)) std::swap(a, b);
    Algebra<B, T> algebra(backend);
    auto const overlap = algebra.overlap(a, b);
    backend.for_each(result.extent(0), result.extent(2),
                     AnglesFromBothSides<typename B::Space, T>{
                         algebra.svd(algebra.plus_product(b, a, overlap, -1)).values,
                         algebra.svd(overlap).values, result});
  }
};

struct GeodesicDistance : OfAnyRanks {
  template <Backend B, Real T>
  void operator()(B& backend, Out<B, T, 3> result, In<B, T, 3> a, In<B, T, 3> b) const {
    Algebra<B, T> algebra(backend);
    auto const angles = algebra.blank({a.extent(0), 1, std::min(a.extent(2), b.extent(2))});
    PrincipalAngles{}(backend, angles, a, b);
    Norm{}(backend, result, angles);
  }
};

/// ‖B − A AᵀB‖², which is never negative and keeps its digits when the subspaces are close.
struct ProjectionDistance : OfAnyRanks {
  /// A kernel may take k − ‖AᵀB‖² instead. That is cheaper, but its error is some roundings of k,
  /// and it differs off the manifold.
  enum class Formula { cosines_if_far, cosines, residual } formula;

  explicit ProjectionDistance(Formula chosen = Formula::cosines_if_far) : formula(chosen) {}

  template <Backend B, Real T>
  void operator()(B& backend, Out<B, T, 3> result, In<B, T, 3> a, In<B, T, 3> b) const {
    if (a.extent(2) < b.extent(2)) std::swap(a, b);
    Algebra<B, T> algebra(backend);
    auto const residual = algebra.plus_product(b, a, algebra.overlap(a, b), -1);
    InnerProduct{}(backend, result, residual, residual);
  }
};

/// −2 (I − AAᵀ) B BᵀA
struct ProjectionGradient : OfAnyRanks {
  template <Backend B, Real T>
  void operator()(B& backend, Out<B, T, 3> result, In<B, T, 3> a, In<B, T, 3> b) const {
    Algebra<B, T> algebra(backend);
    auto const overlap = algebra.overlap(a, b);
    ccnn::matmul(backend, algebra.plus_product(b, a, overlap, -1), overlap.transposed(), result,
                 {.scale = -2});
  }
};

}  // namespace grassmann::detail
