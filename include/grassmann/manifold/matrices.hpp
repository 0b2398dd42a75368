// Angles and distances between two subspaces that are given as Eigen matrices (c × k) with
// orthonormal columns. Unlike the batched functions, these check that they are.
#pragma once

#include "ccnn/backend/cpu/eigen.hpp"
#include "ccnn/backend/reference/reference.hpp"
#include "grassmann/manifold/distance.hpp"

namespace grassmann {
namespace detail {

/// A checked copy of an Eigen matrix, as a batch of one.
template <class Matrix>
ccnn::Tensor<typename Matrix::Scalar, 3> checked_basis(std::string_view operation,
                                                       std::string_view which,
                                                       Eigen::MatrixBase<Matrix> const& matrix) {
  using T = typename Matrix::Scalar;
  static_assert(Real<T>, "grassmann: a basis must hold float or double");
  using ByRows = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  ccnn::Tensor<T, 3> batch({1, matrix.rows(), matrix.cols()});
  require_points(operation, batch.shape());
  Eigen::Map<ByRows> basis(batch.data(), matrix.rows(), matrix.cols());
  basis = matrix;
  constexpr double tolerance = 1e-4;  // It lets through a basis that was once rounded to float.
  for (Index i = 0; i < basis.cols(); ++i) {
    for (Index j = 0; j <= i; ++j) {
      double const product =
          basis.col(i).template cast<double>().dot(basis.col(j).template cast<double>());
      require(std::abs(product - (i == j ? 1 : 0)) <= tolerance, operation, ": the ", which,
              " matrix's columns are not orthonormal: the product of columns ", j, " and ", i,
              " is ", product, "; give the Q of its QR factorisation");
    }
  }
  return batch;
}

/// Returns what batched(backend, a, b, result) writes to a result of this shape.
template <class A, class Other, int Rank>
auto of_two_bases(std::string_view operation, Eigen::MatrixBase<A> const& a,
                  Eigen::MatrixBase<Other> const& b, Shape<Rank> shape, auto const& batched) {
  static_assert(std::same_as<typename A::Scalar, typename Other::Scalar>,
                "grassmann: both matrices must hold float, or both double");
  auto const first = checked_basis(operation, "first", a);
  auto const second = checked_basis(operation, "second", b);
  require_shape(operation, "the second matrix", Shape{b.rows(), b.cols()}, {a.rows(), a.cols()},
                "the first", Shape{a.rows(), a.cols()});
  ccnn::Reference backend;
  ccnn::Tensor<typename A::Scalar, Rank> result(shape);
  batched(backend, first.view(), second.view(), result.view());
  return result;
}

}  // namespace detail

/// Σ sin² θ, from 0 to k.
template <class A, class Other>
[[nodiscard]] typename A::Scalar projection_distance(Eigen::MatrixBase<A> const& a,
                                                     Eigen::MatrixBase<Other> const& b) {
  return detail::of_two_bases("projection_distance", a, b, Shape{1}, [](auto& on, auto... arrays) {
    projection_distance(on, arrays...);
  })(0);
}

/// √(Σ θ²)
template <class A, class Other>
[[nodiscard]] typename A::Scalar geodesic_distance(Eigen::MatrixBase<A> const& a,
                                                   Eigen::MatrixBase<Other> const& b) {
  return detail::of_two_bases("geodesic_distance", a, b, Shape{1}, [](auto& on, auto... arrays) {
    geodesic_distance(on, arrays...);
  })(0);
}

/// The k angles θ, rising.
template <class A, class Other>
[[nodiscard]] Eigen::VectorX<typename A::Scalar> principal_angles(
    Eigen::MatrixBase<A> const& a, Eigen::MatrixBase<Other> const& b) {
  auto const angles =
      detail::of_two_bases("principal_angles", a, b, Shape{1, a.cols()},
                           [](auto& on, auto... arrays) { principal_angles(on, arrays...); });
  return Eigen::VectorX<typename A::Scalar>::Map(angles.data(), angles.size());
}

}  // namespace grassmann
