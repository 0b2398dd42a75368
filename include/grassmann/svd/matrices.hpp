// Grassmann pooling of an Eigen matrix or a range of them, and its gradient. The arguments are any
// Eigen expressions of float or double. NaN or infinity in one throws a NumericError, and a wrong
// shape a ShapeError.
#pragma once

#include "grassmann/svd/detail/matrix_errors.hpp"
#include "grassmann/svd/detail/matrix_ranges.hpp"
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
  PooledMatrix(Subject subject, View<T const, 2> map, Index rank, bool wants_vectors = true)
      : subject_(subject), map_(map), forward_(pool(rank, wants_vectors)) {}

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
    require_gradient(subject_, "the subspace's gradient", subspace_gradient, shape_of(subspace_),
                     map_.shape());
    Eigen::MatrixX<T> result(map_.extent(0), map_.extent(1));
    top_subspace_backward(backend_.get(), forward_, subspace_gradient.repeated(1),
                          batch_of_one(result));
    return result;
  }

 private:
  Decomposition<ccnn::Cpu, T> pool(Index rank, bool wants_vectors) {
    if (!is_possible_rank(rank, map_.shape()))
      require_rank(subject_.place(), rank, map_.extent(0), map_.extent(1));
    subspace_.resize(map_.extent(0), rank);
    auto const forward = pool_in_portions<TopK>(backend_.get(), map_.repeated(1),
                                                batch_of_one(subspace_), workspace_, wants_vectors);
    require_solved(subject_, forward.status(0), map_);
    return forward;
  }

  Subject subject_;
  ThreadBackend backend_;
  Workspace<ccnn::Cpu> workspace_{backend_.get()};
  View<T const, 2> map_;
  Eigen::MatrixX<T> subspace_;
  Decomposition<ccnn::Cpu, T> forward_;
};

/// Pools the matrices from `first` on that have its shape, up to `end`, and returns where they
/// stop. Small ones are copied into a batch, in which they share the SIMD lanes.
template <Real T>
Index pool_run(std::string_view operation, Arguments<T> const& maps, Index first, Index end,
               Index rank, TopSpectrum<T>* results) {
  auto const shape = maps[first].shape();
  Index count = 1;
  if (std::min(shape[0], shape[1]) <= dense::most_small_side && shape.size() <= 1024 &&
      is_possible_rank(rank, shape)) {
    while (count < 32 && first + count < end && maps[first + count].shape() == shape) ++count;
  }
  if (count == 1) {
    results[first] = PooledMatrix<T>({operation, first}, maps[first], rank).spectrum();
    return first + 1;
  }
  ThreadBackend const backend;
  Workspace memory(backend.get());
  auto const batch = memory.template take<T>(count, shape[1], shape[0]).transposed();
  auto const bases = memory.template take<T>(count, rank, shape[0]);
  auto const values = memory.template take<T>(count, rank);
  for (Index n = 0; n < count; ++n) dense::copy(dense::writable(maps[first + n]), batch[n]);
  auto const forward = top_subspace(backend.get(), batch, bases.transposed(), memory);
  singular_values(backend.get(), forward, values);
  for (Index n = 0; n < count; ++n) {
    require_solved({operation, first + n}, forward.status(n), maps[first + n]);
    results[first + n] = {Eigen::MatrixX<T>::Map(bases[n].data(), shape[0], rank),
                          Eigen::VectorX<T>::Map(values[n].data(), rank), forward.status(n)};
  }
  return first + count;
}

template <class Range>
auto pool_range(std::string_view operation, Range& range, Index rank) {
  using T = ScalarInRange<Range>;
  return over_matrices<TopSpectrum<T>>(
      operation, range,
      [=](Arguments<T> const& maps, Index begin, Index end, TopSpectrum<T>* results) {
        while (begin < end) begin = pool_run(operation, maps, begin, end, rank, results);
      });
}

}  // namespace detail::inline CCNN_ISA

inline namespace CCNN_ISA {

/// The top `rank` left singular vectors (c × rank) of a matrix (c × hw). They fall in singular
/// value, and the largest entry of each is positive. The rank is from 1 to min(c, hw).
template <class A>
[[nodiscard]] detail::MatrixOf<A> top_subspace(Eigen::EigenBase<A> const& a, Index rank) {
  using T = detail::ScalarOf<A>;
  return detail::PooledMatrix<T>({"top_subspace"}, detail::Argument<T>(a).view(), rank).subspace();
}

/// The same for each matrix of a std::vector or another range, on all cores. Their shapes may
/// differ.
template <detail::RangeOfMatrices Range>
[[nodiscard]] std::vector<detail::MatrixIn<Range>> top_subspace(Range&& maps, Index rank) {
  std::vector<detail::MatrixIn<Range>> bases;
  for (auto& found : detail::pool_range("top_subspace", maps, rank))
    bases.push_back(std::move(found.subspace));
  return bases;
}

/// The `count` largest singular values of a matrix (c × hw), falling.
template <class A>
[[nodiscard]] detail::VectorOf<A> singular_values(Eigen::EigenBase<A> const& a, Index count) {
  using T = detail::ScalarOf<A>;
  return detail::PooledMatrix<T>({"singular_values"}, detail::Argument<T>(a).view(), count,
                                 /*wants_vectors=*/false)
      .values();
}

/// The top subspace (c × rank) of a matrix (c × hw), with its singular values and its status.
template <class A>
[[nodiscard]] TopSpectrum<detail::ScalarOf<A>> top_spectrum(Eigen::EigenBase<A> const& a,
                                                            Index rank) {
  using T = detail::ScalarOf<A>;
  return detail::PooledMatrix<T>({"top_spectrum"}, detail::Argument<T>(a).view(), rank).spectrum();
}

/// The same for each matrix of a range, on all cores.
template <detail::RangeOfMatrices Range>
[[nodiscard]] std::vector<TopSpectrum<detail::ScalarInRange<Range>>> top_spectrum(Range&& maps,
                                                                                  Index rank) {
  return detail::pool_range("top_spectrum", maps, rank);
}

/// The gradient (c × hw) of a loss with respect to `a` (c × hw), given its gradient (c × k) with
/// respect to top_subspace(a, k). It pools `a` again.
template <class A, class G>
[[nodiscard]] detail::MatrixOf<A, G> top_subspace_gradient(
    Eigen::EigenBase<A> const& a, Eigen::EigenBase<G> const& subspace_gradient) {
  using T = detail::ScalarOf<A, G>;
  return detail::PooledMatrix<T>({"top_subspace_gradient"}, detail::Argument<T>(a).view(),
                                 subspace_gradient.cols())
      .gradient(detail::Argument<T>(subspace_gradient).view());
}

}  // namespace CCNN_ISA
}  // namespace grassmann
