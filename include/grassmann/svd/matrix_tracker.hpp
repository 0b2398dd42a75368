// The top subspace of one stream of Eigen columns. tracking.hpp describes the method.
#pragma once

#include "grassmann/svd/detail/cpu/one_column.hpp"
#include "grassmann/svd/tracking.hpp"

namespace grassmann::inline CCNN_ISA {

/// Follows the top left singular vectors of all the columns so far, in 2 · channels · (rank + 1)
/// numbers. Whatever T is, it keeps them in double, so that a late column still counts.
template <Real T = double>
class SubspaceTracker {
 public:
  /// Each new column multiplies the weight of all earlier ones in the covariance by `forgetting`,
  /// so about the last 1 / (1 − forgetting) count. With 1, nothing is forgotten.
  SubspaceTracker(Index channels, Index rank, double forgetting = 1) : forgetting_(forgetting) {
    detail::require<ShapeError>(0 < rank && rank <= channels, "SubspaceTracker: the rank ", rank,
                                " must be from 1 to the ", channels, " channels");
    detail::require_forgetting("SubspaceTracker", forgetting);
    spare_ = stack_ = Eigen::MatrixXd::Identity(channels, rank + 1);
    values_.setZero(rank);
  }

  /// Adds one column or several (channels × n), the last being the newest. If one holds NaN or
  /// infinity, it throws and changes nothing.
  template <class A>
  void update(Eigen::EigenBase<A> const& columns) {
    add(detail::Argument<detail::ScalarOf<A>>(columns).view(), forgetting_);
  }

  /// Forgets all, and starts from these columns, which count equally. To go on from a saved state,
  /// give basis() * singular_values().asDiagonal().
  template <class A>
  void restart(Eigen::EigenBase<A> const& columns) {
    SubspaceTracker fresh(stack_.rows(), values_.size(), forgetting_);
    fresh.add(detail::Argument<detail::ScalarOf<A>>(columns).view(), 1);
    *this = std::move(fresh);
  }

  /// The subspace so far (channels × rank), as top_subspace() would give it. Where the columns span
  /// too little, coordinate axes complete it.
  [[nodiscard]] Eigen::MatrixX<T> basis() const {
    Eigen::MatrixX<T> result = stack_.leftCols(values_.size()).template cast<T>();
    for (auto column : result.colwise()) {
      if (column.maxCoeff() < -column.minCoeff()) column = -column;
    }
    return result;
  }

  /// Those of the weighted columns so far, falling.
  [[nodiscard]] Eigen::VectorX<T> singular_values() const { return values_.template cast<T>(); }

 private:
  static constexpr int updates_between_repairs = 64;

  View<double, 2> left_of(Eigen::MatrixXd& matrix) const {
    return ccnn::view_of(matrix).slice(1, 0, values_.size());
  }

  template <Real Given>
  void add(View<Given const, 2> columns, double forgetting) {
    Index const channels = stack_.rows();
    detail::require<ShapeError>(columns.extent(0) == channels,
                                "SubspaceTracker: the columns have shape ", columns.shape(),
                                ", but must have ", channels, " rows");
    if (columns.extent(1) == 1 && add_column(columns)) return;
    detail::ThreadBackend const backend;
    detail::require_finite_matrix("SubspaceTracker", "the matrix of columns", columns);
    Workspace memory(backend.get());
    auto const in_double = memory.template take<double>(columns.shape());
    ccnn::assign(backend.get(), in_double, columns);
    track_subspaces(backend.get(), in_double.repeated(1), left_of(stack_).repeated(1),
                    ccnn::view_of(values_).transposed(), forgetting);
  }

  template <Real Given>
  bool add_column(View<Given const, 2> column) {
    double* const last = &stack_(0, values_.size());
    if (column.stride(0) == 1) std::copy_n(column.data(), column.size(), last);
    for (Index i = 0; i < column.size() && column.stride(0) != 1; ++i) last[i] = column(i, 0);
    if (!detail::dense::add_column(ccnn::view_of(stack_), values_.data(), std::sqrt(forgetting_),
                                   left_of(spare_)))
      return false;
    stack_.swap(spare_);
    if (++updates_ == updates_between_repairs) {
      updates_ = 0;
      detail::ThreadBackend const backend;
      Workspace memory(backend.get());
      auto const u = left_of(stack_);
      detail::dense::cholesky_qr(detail::dense::reserve<double>(memory, 1, u.transposed().shape(),
                                                                8, {u.extent(1), u.extent(1)}),
                                 u, u);
    }
    return true;
  }

  double forgetting_;
  Eigen::MatrixXd stack_;  ///< U, and room for a column.
  Eigen::MatrixXd spare_;
  Eigen::VectorXd values_;
  int updates_ = 0;  ///< Since U was last made orthonormal.
};

}  // namespace grassmann::inline CCNN_ISA
