// Whether a whole batch is fit for an operation, on any backend. Each test waits for it, and does
// not say what is wrong; checked_matrices.hpp does, on the host.
#pragma once

#include "grassmann/manifold/detail/operations.hpp"

namespace grassmann::detail {

/// It lets through a basis that was once rounded to float.
inline constexpr double orthonormal_tolerance = 1e-4;
/// The fraction of a tangent's norm that may lie outside the tangent space.
inline constexpr double tangent_tolerance = 1e-3;

/// 1 for a magnitude over the bound, or NaN.
struct Exceeds {
  template <Real T>
  CCNN_HD T operator()(T x, T bound) const {
    return std::abs(x) <= bound ? 0 : 1;
  }
};

template <Backend B, Real T>
bool are_finite(B& backend, In<B, T, 3> matrices) {
  return ccnn::total(backend, 0 * matrices) == 0;
}

template <Backend B, Real T>
bool are_bases(B& backend, In<B, T, 3> bases) {
  Algebra<B, T> algebra(backend);
  auto const errors = algebra.overlap(bases, bases) - algebra.identity(bases.extent(2));
  return ccnn::total(backend, map(Exceeds{}, errors, orthonormal_tolerance)) == 0;
}

template <Backend B, Real T>
bool are_tangents(B& backend, Geometry geometry, In<B, T, 3> points, In<B, T, 3> tangents) {
  Algebra<B, T> algebra(backend);
  auto const lengths = algebra.blank({points.extent(0), 1, 1});
  find_norms(backend, tangents, lengths.flat());
  auto const along = TangentPart{geometry}.normal_coordinates(algebra, points, tangents);
  auto const allowed = tangent_tolerance * lengths + orthonormal_tolerance;
  return ccnn::total(backend, map(Exceeds{}, along, allowed) + 0 * lengths) == 0;
}

}  // namespace grassmann::detail
