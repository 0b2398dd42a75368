// The two decompositions that the peers in plain Eigen are made of.
#pragma once

#include <Eigen/Eigenvalues>
#include <Eigen/SVD>
#include <algorithm>

#include "on_matrices.hpp"

namespace sweep::plain {

inline constexpr unsigned both_sides = Eigen::ComputeThinU | Eigen::ComputeThinV;

/// A side that was not asked for is empty.
template <class T>
struct Svd {
  Matrix<T> left;
  Vector<T> values;
  Matrix<T> right;
};

/// By the class that Eigen's manual advises for the size.
template <class T>
Svd<T> svd(Matrix<T> const& a, unsigned sides = 0) {
  auto const factors = [](auto const& found) {
    return Svd<T>{found.computeU() ? found.matrixU() : Matrix<T>(), found.singularValues(),
                  found.computeV() ? found.matrixV() : Matrix<T>()};
  };
  if (std::min(a.rows(), a.cols()) < 16) return factors(Eigen::JacobiSVD<Matrix<T>>(a, sides));
  return factors(Eigen::BDCSVD<Matrix<T>>(a, sides));
}

/// The lower triangle of AᵀA, or of AAᵀ.
template <class T>
Matrix<T> gram(Matrix<T> const& a, bool of_columns = true) {
  Index const side = of_columns ? a.cols() : a.rows();
  Matrix<T> product = Matrix<T>::Zero(side, side);
  auto lower = product.template selfadjointView<Eigen::Lower>();
  of_columns ? lower.rankUpdate(a.transpose()) : lower.rankUpdate(a);
  return product;
}

template <class T>
using Eigh = Eigen::SelfAdjointEigenSolver<Matrix<T>>;

template <class T>
Vector<T> roots(Eigh<T> const& eigh) {
  return eigh.eigenvalues().cwiseMax(0).cwiseSqrt();
}

}  // namespace sweep::plain
