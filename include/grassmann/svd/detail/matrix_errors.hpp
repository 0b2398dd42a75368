// The errors of a decomposition of an Eigen matrix, which name the matrix and the entry at fault.
#pragma once

#include <tuple>

#include "grassmann/svd/detail/eigen_arguments.hpp"
#include "grassmann/svd/spectrum.hpp"

namespace grassmann::detail {

/// What an error speaks of: an operation's one matrix, or an item of its range.
struct Subject {
  std::string_view operation;
  Index item = -1;

  [[nodiscard]] std::string name() const { return item < 0 ? "the matrix" : text("matrix ", item); }
  [[nodiscard]] std::string place() const {
    return item < 0 ? std::string(operation) : text(operation, ": matrix ", item);
  }
};

template <Real T>
[[noreturn]] void fail_as_not_symmetric(Subject subject, View<T const, 2> matrix) {
  Index row = 0;
  Index column = 0;
  auto const skew = [&](Index i, Index j) { return std::abs(matrix(i, j) / 2 - matrix(j, i) / 2); };
  for (Index i = 0; i < matrix.extent(0); ++i) {
    for (Index j = 0; j < i; ++j) {
      if (skew(i, j) > skew(row, column)) std::tie(row, column) = std::pair(i, j);
    }
  }
  fail<ccnn::NumericError>(
      subject.operation, ": ", subject.name(), " is not symmetric: its entry (", row, ", ", column,
      ") is ", matrix(row, column), ", but (", column, ", ", row, ") is ", matrix(column, row));
}

template <Real T>
void require_solved(Subject subject, Status status, View<T const, 2> matrix) {
  if (!is_failure(status)) return;
  require_finite_entries(subject.operation, subject.name(), matrix);
  if (status == Status::not_symmetric) fail_as_not_symmetric(subject, matrix);
  fail<ccnn::NumericError>(subject.operation, ": the eigensolver failed on ", subject.name());
}

template <Real T>
void require_gradient(Subject subject, std::string_view name, View<T const, 2> gradient,
                      Shape<2> wanted, Shape<2> matrix) {
  require_shape(subject.operation, name, gradient.shape(), wanted, "the matrix", matrix);
  require_finite_matrix(subject.operation, name, gradient);
}

}  // namespace grassmann::detail
