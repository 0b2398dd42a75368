// What the functions on Eigen matrices have in common. Each evaluates its arguments into plain
// matrices first, so that the numerical code is compiled once for a scalar type, and not once for
// each kind of expression.
#pragma once

#include "ccnn/backend/cpu/cpu.hpp"
#include "grassmann/common.hpp"

namespace grassmann::detail {

/// After a failed assertion it names double, so that no other errors bury the message.
template <class First, class... Others>
struct CommonScalar {
  static constexpr bool are_real = (Real<First> && ... && Real<Others>);
  static_assert(are_real,
                "grassmann: a matrix must hold float or double, not integers or complex numbers; "
                "convert it with .cast<double>()");
  static_assert(!are_real || (std::same_as<First, Others> && ...),
                "grassmann: the matrices mix float and double; convert one with .cast<double>()");
  using Type = std::conditional_t<Real<First>, First, double>;
};

template <class... Matrices>
using ScalarOf = typename CommonScalar<typename Matrices::Scalar...>::Type;
template <class... Matrices>
using MatrixOf = Eigen::MatrixX<ScalarOf<Matrices...>>;
template <class... Matrices>
using VectorOf = Eigen::VectorX<ScalarOf<Matrices...>>;

template <Real T, class A>
Eigen::MatrixX<T> evaluated(Eigen::EigenBase<A> const& expression) {
  Eigen::MatrixX<T> matrix;
  if constexpr (std::same_as<typename A::Scalar, T>) matrix = expression.derived();
  return matrix;
}

template <class Matrix>
auto batch_of_one(Matrix& matrix) {
  return ccnn::view_of(matrix).repeated(1);
}

template <Real T>
Shape<2> shape_of(Eigen::MatrixX<T> const& matrix) {
  return {matrix.rows(), matrix.cols()};
}

template <Real T>
void require_finite_entries(std::string_view operation, std::string_view name,
                            Eigen::MatrixX<T> const& matrix) {
  for (Index j = 0; j < matrix.cols(); ++j) {
    for (Index i = 0; i < matrix.rows(); ++i) {
      require<ccnn::NumericError>(std::isfinite(matrix(i, j)), operation, ": ", name,
                                  " holds NaN or infinity, in row ", i, " and column ", j);
    }
  }
}

inline namespace CCNN_ISA {

/// Each call makes its own, so calls from several threads do not meet. Whatever uses it lives in
/// the namespace of the instruction set, as Cpu does.
inline ccnn::Cpu one_thread() { return ccnn::Cpu({.threads = 1}); }

}  // namespace CCNN_ISA
}  // namespace grassmann::detail
