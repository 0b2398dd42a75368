// The truncated SVD and the top eigenpairs of an Eigen matrix or a range of them, and their
// gradients. The arguments are any Eigen expressions of float or double. NaN or infinity in one
// throws a NumericError, and a wrong shape a ShapeError.
#pragma once

#include "grassmann/svd/detail/matrix_ranges.hpp"
#include "grassmann/svd/eigenpairs.hpp"
#include "grassmann/svd/truncated.hpp"

namespace grassmann {

/// The best approximation of rank k to a matrix is u · singular_values.asDiagonal() · vᵀ.
template <Real T>
struct TruncatedSvd {
  Eigen::MatrixX<T> u;                ///< rows × k. The largest entry of each column is positive.
  Eigen::VectorX<T> singular_values;  ///< The k largest, falling.
  Eigen::MatrixX<T> v;                ///< columns × k
  Status status = Status::ok;         ///< Whether the two subspaces are unique, and if not, why.
};

/// Of a symmetric matrix.
template <Real T>
struct Eigenpairs {
  Eigen::VectorX<T> values;    ///< The k algebraically largest, falling.
  Eigen::MatrixX<T> vectors;   ///< side × k. The largest entry of each column is positive.
  Status status = Status::ok;  ///< `tied` if the next value equals the last.
};

namespace detail::inline CCNN_ISA {

/// Calls then(backend, decomposition) while that is live.
template <Real T>
TruncatedSvd<T> svd_of(Subject subject, View<T const, 2> a, Index k, auto const& then) {
  if (!is_possible_rank(k, a.shape()))
    require_rank(subject.place(), k, a.extent(0), a.extent(1), Called::matrix);
  TruncatedSvd<T> found{Eigen::MatrixX<T>(a.extent(0), k), Eigen::VectorX<T>(k),
                        Eigen::MatrixX<T>(a.extent(1), k)};
  ThreadBackend const backend;
  Workspace memory(backend.get());
  auto const forward = truncated_svd(backend.get(), a.repeated(1), batch_of_one(found.u),
                                     ccnn::view_of(found.singular_values).transposed(),
                                     batch_of_one(found.v), memory);
  found.status = forward.status(0);
  require_solved(subject, found.status, a);
  then(backend.get(), forward);
  return found;
}

/// The same.
template <Real T>
Eigenpairs<T> eigenpairs_of(Subject subject, View<T const, 2> a, Index k, auto const& then) {
  if (a.extent(0) != a.extent(1) || !is_possible_rank(k, a.shape()))
    require_eigenpairs(subject.place(), a.shape(), k);
  Eigenpairs<T> found{Eigen::VectorX<T>(k), Eigen::MatrixX<T>(a.extent(0), k)};
  ThreadBackend const backend;
  Workspace memory(backend.get());
  auto const forward =
      top_eigenpairs(backend.get(), a.repeated(1), ccnn::view_of(found.values).transposed(),
                     batch_of_one(found.vectors), memory);
  found.status = forward.status(0);
  require_solved(subject, found.status, a);
  then(backend.get(), forward);
  return found;
}

inline constexpr auto nothing_more = [](ccnn::Cpu& /*backend*/, auto const& /*forward*/) {};

}  // namespace detail::inline CCNN_ISA

inline namespace CCNN_ISA {

/// The k largest singular values of a matrix, with their vectors. k is from 1 to its shorter side.
template <class A>
[[nodiscard]] TruncatedSvd<detail::ScalarOf<A>> truncated_svd(Eigen::EigenBase<A> const& a,
                                                              Index k) {
  return detail::svd_of({"truncated_svd"}, detail::Argument<detail::ScalarOf<A>>(a).view(), k,
                        detail::nothing_more);
}

/// The same for each matrix of a std::vector or another range, on all cores.
template <detail::RangeOfMatrices Range>
[[nodiscard]] std::vector<TruncatedSvd<detail::ScalarInRange<Range>>> truncated_svd(
    Range&& matrices, Index k) {
  return detail::for_each_matrix("truncated_svd", matrices, [=](detail::Subject subject, auto a) {
    return detail::svd_of(subject, a, k, detail::nothing_more);
  });
}

/// The gradient of a loss with respect to `a` (rows × columns), given its gradients with respect to
/// the u (rows × k), singular values (k) and v (columns × k) of truncated_svd(a, k). It decomposes
/// `a` again.
template <class A, class U, class S, class V>
[[nodiscard]] detail::MatrixOf<A, U, S, V> truncated_svd_gradient(
    Eigen::EigenBase<A> const& a, Eigen::EigenBase<U> const& u_gradient,
    Eigen::EigenBase<S> const& values_gradient, Eigen::EigenBase<V> const& v_gradient) {
  using T = detail::ScalarOf<A, U, S, V>;
  detail::Subject const subject{"truncated_svd_gradient"};
  detail::Argument<T> const of_u(u_gradient);
  detail::Argument<T> const of_values(values_gradient);
  detail::Argument<T> const of_v(v_gradient);
  Shape<2> const shape{a.rows(), a.cols()};
  Index const k = u_gradient.cols();
  detail::require_gradient(subject, "u_gradient", of_u.view(), {shape[0], k}, shape);
  detail::require_gradient(subject, "values_gradient", of_values.view(), {k, 1}, shape);
  detail::require_gradient(subject, "v_gradient", of_v.view(), {shape[1], k}, shape);
  Eigen::MatrixX<T> result(shape[0], shape[1]);
  detail::svd_of(subject, detail::Argument<T>(a).view(), k,
                 [&](ccnn::Cpu& backend, auto const& forward) {
                   truncated_svd_backward(backend, forward, of_u.view().repeated(1),
                                          of_values.view().transposed(), of_v.view().repeated(1),
                                          detail::batch_of_one(result));
                 });
  return result;
}

/// The k algebraically largest eigenvalues of a symmetric matrix, with their vectors. For the
/// smallest, negate the matrix. Mirrored entries are averaged; if they differ by more than 10⁻⁴ of
/// the largest entry, it throws a NumericError.
template <class A>
[[nodiscard]] Eigenpairs<detail::ScalarOf<A>> top_eigenpairs(Eigen::EigenBase<A> const& symmetric,
                                                             Index k) {
  return detail::eigenpairs_of({"top_eigenpairs"},
                               detail::Argument<detail::ScalarOf<A>>(symmetric).view(), k,
                               detail::nothing_more);
}

/// The same for each matrix of a range, on all cores.
template <detail::RangeOfMatrices Range>
[[nodiscard]] std::vector<Eigenpairs<detail::ScalarInRange<Range>>> top_eigenpairs(Range&& matrices,
                                                                                   Index k) {
  return detail::for_each_matrix("top_eigenpairs", matrices, [=](detail::Subject subject, auto a) {
    return detail::eigenpairs_of(subject, a, k, detail::nothing_more);
  });
}

/// The symmetric gradient of a loss with respect to the matrix (side × side), given its gradients
/// with respect to the values (k) and vectors (side × k) of top_eigenpairs(symmetric, k). It
/// decomposes the matrix again.
template <class A, class S, class V>
[[nodiscard]] detail::MatrixOf<A, S, V> top_eigenpairs_gradient(
    Eigen::EigenBase<A> const& symmetric, Eigen::EigenBase<S> const& values_gradient,
    Eigen::EigenBase<V> const& vectors_gradient) {
  using T = detail::ScalarOf<A, S, V>;
  detail::Subject const subject{"top_eigenpairs_gradient"};
  detail::Argument<T> const of_values(values_gradient);
  detail::Argument<T> const of_vectors(vectors_gradient);
  Shape<2> const shape{symmetric.rows(), symmetric.cols()};
  Index const k = vectors_gradient.cols();
  detail::require_gradient(subject, "values_gradient", of_values.view(), {k, 1}, shape);
  detail::require_gradient(subject, "vectors_gradient", of_vectors.view(), {shape[0], k}, shape);
  Eigen::MatrixX<T> result(shape[0], shape[1]);
  detail::eigenpairs_of(subject, detail::Argument<T>(symmetric).view(), k,
                        [&](ccnn::Cpu& backend, auto const& forward) {
                          top_eigenpairs_backward(backend, forward, of_values.view().transposed(),
                                                  of_vectors.view().repeated(1),
                                                  detail::batch_of_one(result));
                        });
  return result;
}

}  // namespace CCNN_ISA
}  // namespace grassmann
