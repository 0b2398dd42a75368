// The checks that the functions on Eigen matrices make, and the batched ones cannot afford.
#pragma once

#include "grassmann/manifold/manifolds.hpp"
#include "grassmann/svd/detail/eigen_arguments.hpp"

namespace grassmann::detail {

/// It lets through a basis that was once rounded to float.
inline constexpr double orthonormal_tolerance = 1e-4;
/// The fraction of a tangent's norm that may lie outside the tangent space.
inline constexpr double tangent_tolerance = 1e-3;

template <Real T>
double product_of_columns(Eigen::MatrixX<T> const& a, Index i, Eigen::MatrixX<T> const& b,
                          Index j) {
  return a.col(i).template cast<double>().dot(b.col(j).template cast<double>());
}

inline void require_basis_shape(std::string_view operation, std::string_view name, Shape<2> shape) {
  require<ShapeError>(0 < shape[1] && shape[1] <= shape[0], operation, ": ", name, " has shape ",
                      shape, ", but must have at least one column, and no more columns than rows");
}

template <Real T>
void require_basis(std::string_view operation, std::string_view name,
                   Eigen::MatrixX<T> const& basis) {
  require_basis_shape(operation, name, shape_of(basis));
  require_finite_entries(operation, name, basis);
  for (Index i = 0; i < basis.cols(); ++i) {
    for (Index j = 0; j <= i; ++j) {
      double const product = product_of_columns(basis, i, basis, j);
      require(std::abs(product - (i == j ? 1 : 0)) <= orthonormal_tolerance, operation,
              ": the columns of ", name, " are not orthonormal: the product of columns ", j,
              " and ", i, " is ", product, "; pass it through orthonormalised()");
    }
  }
}

template <Real T, class A>
Eigen::MatrixX<T> checked_basis(std::string_view operation, std::string_view name,
                                Eigen::EigenBase<A> const& expression) {
  auto basis = evaluated<T>(expression);
  require_basis(operation, name, basis);
  return basis;
}

template <Real T>
struct TwoBases {
  Eigen::MatrixX<T> first;
  Eigen::MatrixX<T> second;
};

template <class A, class Other>
auto checked_bases(std::string_view operation, Eigen::EigenBase<A> const& a,
                   Eigen::EigenBase<Other> const& b) {
  using T = ScalarOf<A, Other>;
  TwoBases<T> bases{checked_basis<T>(operation, "the first matrix", a),
                    checked_basis<T>(operation, "the second matrix", b)};
  require_shape(operation, "the second matrix", shape_of(bases.second), shape_of(bases.first),
                "the first", shape_of(bases.first));
  return bases;
}

/// A finite matrix of the point's shape.
template <Real T, class A>
Eigen::MatrixX<T> checked_vector(std::string_view operation, std::string_view name,
                                 Eigen::MatrixX<T> const& point,
                                 Eigen::EigenBase<A> const& expression) {
  auto vector = evaluated<T>(expression);
  require_shape(operation, name, shape_of(vector), shape_of(point), "the point", shape_of(point));
  require_finite_entries(operation, name, vector);
  return vector;
}

/// XᵀH is zero for a tangent H on Grassmann, and skew on Stiefel.
template <Real T, class A>
Eigen::MatrixX<T> checked_tangent(std::string_view operation, std::string_view name,
                                  Geometry geometry, Eigen::MatrixX<T> const& point,
                                  Eigen::EigenBase<A> const& expression) {
  auto tangent = checked_vector(operation, name, point, expression);
  double const allowed =
      (tangent_tolerance * tangent.template cast<double>()).stableNorm() + orthonormal_tolerance;
  bool const on_stiefel = geometry == Geometry::stiefel;
  for (Index i = 0; i < point.cols(); ++i) {
    for (Index j = 0; j < point.cols(); ++j) {
      double along = product_of_columns(point, i, tangent, j);
      if (on_stiefel) along = (along + product_of_columns(point, j, tangent, i)) / 2;
      require(std::abs(along) <= allowed, operation, ": ", name, " is not tangent to the ",
              on_stiefel ? "Stiefel" : "Grassmann", " manifold at the point: its column ", j,
              " has ", along, " along the point's column ", i,
              "; pass it through project_to_tangent()");
    }
  }
  return tangent;
}

inline namespace CCNN_ISA {

/// Returns action(manifold) for the manifold that is chosen at run time.
template <Real T, Retraction Kind = Retraction::qr, class Action>
auto on_manifold(Geometry geometry, Action const& action) {
  return geometry == Geometry::stiefel ? action(stiefel_manifold<ccnn::Cpu, T, Kind>)
                                       : action(grassmann_manifold<ccnn::Cpu, T, Kind>);
}

/// Returns what batched(backend, matrices..., result) writes to a result of the first's shape.
template <Real T, class Batched, class... Others>
Eigen::MatrixX<T> matrix_from(Batched const& batched, Eigen::MatrixX<T> const& first,
                              Others const&... others) {
  auto backend = one_thread();
  Eigen::MatrixX<T> result(first.rows(), first.cols());
  batched(backend, batch_of_one(first), batch_of_one(others)..., batch_of_one(result));
  return result;
}

}  // namespace CCNN_ISA
}  // namespace grassmann::detail
