// Grassmann pooling of one Eigen matrix, and its gradient. The arguments are any Eigen expressions
// of float or double. NaN or infinity in one throws a NumericError, and a wrong shape a ShapeError.
#pragma once

#include "grassmann/svd/detail/eigen_arguments.hpp"
#include "grassmann/svd/gradient.hpp"

namespace grassmann {

/// All that pooling finds out about a matrix (c × hw).
template <Real T>
struct TopSpectrum {
  Eigen::MatrixX<T> subspace;         ///< c × k, as top_subspace() gives it.
  Eigen::VectorX<T> singular_values;  ///< The k largest, falling.
  Status status = Status::ok;         ///< Whether the subspace is unique, and if not, why.
};

namespace detail::inline CCNN_ISA {

/// Pools a matrix, and holds what the backward pass needs.
template <Real T>
class PooledMatrix {
 public:
  template <class A>
  PooledMatrix(std::string_view operation, Eigen::EigenBase<A> const& map, Index rank,
               bool wants_vectors = true)
      : operation_(operation), map_(map), forward_(pool(rank, wants_vectors)) {}

  Eigen::MatrixX<T> subspace() && { return std::move(subspace_); }

  Eigen::VectorX<T> values() {
    Eigen::VectorX<T> values(subspace_.cols());
    singular_values(backend_.get(), forward_, ccnn::view_of(values).transposed());
    return values;
  }

  TopSpectrum<T> spectrum() && {
    auto found = values();
    return {std::move(subspace_), std::move(found), forward_.status(0)};
  }

  Eigen::MatrixX<T> gradient(View<T const, 2> subspace_gradient) {
    require_shape(operation_, "the subspace's gradient", subspace_gradient.shape(),
                  shape_of(subspace_), "the matrix", map_.view().shape());
    if (!dense::lies(subspace_gradient, true) ||
        !is_finite(dense::squared_norm(dense::writable(subspace_gradient))))
      require_finite_entries(operation_, "the subspace's gradient", subspace_gradient);
    Eigen::MatrixX<T> result(map_.view().extent(0), map_.view().extent(1));
    top_subspace_backward(backend_.get(), forward_, subspace_gradient.repeated(1),
                          batch_of_one(result));
    return result;
  }

 private:
  Decomposition<ccnn::Cpu, T> pool(Index rank, bool wants_vectors) {
    auto const& map = map_.view();
    require_rank(operation_, rank, map.extent(0), map.extent(1));
    subspace_.resize(map.extent(0), rank);
    auto const forward = pool_in_portions<TopK>(backend_.get(), map.repeated(1),
                                                batch_of_one(subspace_), workspace_, wants_vectors);
    if (forward.status(0) == Status::non_finite) {
      require_finite_entries(operation_, "the matrix", map);
      read_status(backend_.get(), forward);  // Throws, since the solver failed.
    }
    return forward;
  }

  std::string_view operation_;
  ThreadBackend backend_;
  Workspace<ccnn::Cpu> workspace_{backend_.get()};
  Argument<T> map_;
  Eigen::MatrixX<T> subspace_;
  Decomposition<ccnn::Cpu, T> forward_;
};

}  // namespace detail::inline CCNN_ISA

inline namespace CCNN_ISA {

/// The top `rank` left singular vectors (c × rank) of a matrix (c × hw). They fall in singular
/// value, and the largest entry of each is positive. The rank is from 1 to min(c, hw).
template <class A>
[[nodiscard]] detail::MatrixOf<A> top_subspace(Eigen::EigenBase<A> const& a, Index rank) {
  return detail::PooledMatrix<detail::ScalarOf<A>>("top_subspace", a, rank).subspace();
}

/// The `count` largest singular values of a matrix (c × hw), falling.
template <class A>
[[nodiscard]] detail::VectorOf<A> singular_values(Eigen::EigenBase<A> const& a, Index count) {
  return detail::PooledMatrix<detail::ScalarOf<A>>("singular_values", a, count,
                                                   /*wants_vectors=*/false)
      .values();
}

/// The top subspace (c × rank) of a matrix (c × hw), with its singular values and its status.
template <class A>
[[nodiscard]] TopSpectrum<detail::ScalarOf<A>> top_spectrum(Eigen::EigenBase<A> const& a,
                                                            Index rank) {
  return detail::PooledMatrix<detail::ScalarOf<A>>("top_spectrum", a, rank).spectrum();
}

/// The gradient (c × hw) of a loss with respect to `a` (c × hw), given its gradient (c × k) with
/// respect to top_subspace(a, k). It pools `a` again.
template <class A, class G>
[[nodiscard]] detail::MatrixOf<A, G> top_subspace_gradient(
    Eigen::EigenBase<A> const& a, Eigen::EigenBase<G> const& subspace_gradient) {
  using T = detail::ScalarOf<A, G>;
  return detail::PooledMatrix<T>("top_subspace_gradient", a, subspace_gradient.cols())
      .gradient(detail::Argument<T>(subspace_gradient).view());
}

}  // namespace CCNN_ISA
}  // namespace grassmann
