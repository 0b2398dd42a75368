// Eigenpairs of a symmetric matrix by cyclic Jacobi rotations: slow, short and accurate.
#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "ccnn/core/scalar.hpp"
#include "ccnn/core/tensor.hpp"

namespace ccnn::detail {

/// Rotates columns p and q by the angle with this cosine and sine.
inline void rotate_columns(View<double, 2> matrix, Index p, Index q, double cosine, double sine) {
  for (Index row = 0; row < matrix.extent(0); ++row) {
    double const left = matrix(row, p);
    double const right = matrix(row, q);
    matrix(row, p) = cosine * left - sine * right;
    matrix(row, q) = sine * left + cosine * right;
  }
}

/// Diagonalises `matrix` in place and applies the same rotations to `basis`. False if it fails.
inline bool diagonalise(View<double, 2> matrix, View<double, 2> basis) {
  constexpr int sweep_limit = 60;
  Index const side = matrix.extent(0);
  double largest = 0;
  for (Index i = 0; i < matrix.size(); ++i) {
    if (!is_finite(matrix.data()[i])) return false;
    largest = std::max(largest, std::abs(matrix.data()[i]));
  }
  for (int sweep = 0; sweep < sweep_limit; ++sweep) {
    bool rotated = false;
    for (Index p = 0; p < side; ++p) {
      for (Index q = p + 1; q < side; ++q) {
        if (std::abs(matrix(p, q)) <= epsilon<double> * largest / 64) continue;
        double const cotangent = (matrix(q, q) - matrix(p, p)) / (2 * matrix(p, q));  // Of 2θ.
        double const tangent = 1 / (cotangent + std::copysign(std::hypot(cotangent, 1), cotangent));
        double const cosine = 1 / std::hypot(tangent, 1);
        rotate_columns(matrix, p, q, cosine, tangent * cosine);
        rotate_columns(matrix.transposed(), p, q, cosine, tangent * cosine);
        rotate_columns(basis, p, q, cosine, tangent * cosine);
        matrix(p, q) = matrix(q, p) = 0;
        rotated = true;
      }
    }
    if (!rotated) return true;
  }
  return false;
}

/// The largest eigenvalues, falling, and their vectors as columns. Reads the lower triangle.
template <Real T>
void jacobi_eigenpairs(View<T const, 2> symmetric, View<T, 1> values, View<T, 2> vectors) {
  Index const side = symmetric.extent(0);
  Tensor<double, 2> matrix({side, side});
  Tensor<double, 2> basis({side, side});
  for (Index i = 0; i < side; ++i) {
    basis(i, i) = 1;
    for (Index j = 0; j <= i; ++j) matrix(i, j) = matrix(j, i) = symmetric(i, j);
  }
  bool const converged = diagonalise(matrix, basis);

  std::vector<Index> order(static_cast<std::size_t>(side));
  std::iota(order.begin(), order.end(), 0);
  if (converged) {
    std::stable_sort(order.begin(), order.end(),
                     [&](Index a, Index b) { return matrix(a, a) > matrix(b, b); });
  }
  for (Index j = 0; j < values.size(); ++j) {
    Index const source = order[static_cast<std::size_t>(j)];
    values(j) = converged ? static_cast<T>(matrix(source, source)) : not_a_number<T>;
    for (Index i = 0; i < side; ++i) vectors(i, j) = static_cast<T>(basis(i, source));
  }
}

}  // namespace ccnn::detail
