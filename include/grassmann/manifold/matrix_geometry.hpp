// Points, tangents and curves on the Grassmann and Stiefel manifolds, as Eigen matrices (c × k).
// Each function throws if a point's columns are not orthonormal, or a tangent is not tangent.
#pragma once

#include "grassmann/manifold/detail/checked_matrices.hpp"

namespace grassmann {
namespace detail::inline CCNN_ISA {

/// A dense array is drawn by rows, so this gives what the batched function gives for a seed.
template <Real T, class Draw>
Eigen::MatrixX<T> drawn(Shape<2> shape, Draw const& draw) {
  ThreadBackend const backend;
  Workspace scratch(backend.get());
  auto const by_rows = scratch.template take<T>(1, shape[0], shape[1]);
  draw(backend.get(), by_rows);
  Eigen::MatrixX<T> result(shape[0], shape[1]);
  dense::copy(by_rows[0], ccnn::view_of(result));
  return result;
}

}  // namespace detail::inline CCNN_ISA

inline namespace CCNN_ISA {

/// A point (c × k) with the span of a matrix (c × k): the Q of its QR factorisation, with R's
/// diagonal positive. Dependent columns are replaced from the coordinate axes.
template <class A>
[[nodiscard]] detail::MatrixOf<A> orthonormalised(Eigen::EigenBase<A> const& a) {
  return detail::checked_result<detail::MatrixOf<A>>(detail::checked_orthonormalisation(), a);
}

/// A point (rows × columns) drawn uniformly from either manifold. A seed always gives the same one.
template <class T = float>
[[nodiscard]] Eigen::MatrixX<T> random_point(Index rows, Index columns, std::uint64_t seed) {
  detail::require_basis_shape("random_point", "the point", {rows, columns});
  return detail::drawn<typename detail::CommonScalar<T>::Type>(
      {rows, columns},
      [&](auto& on, auto result) { detail::random_points(on, result, ccnn::Random(seed)); });
}

/// A random tangent (c × k) at a point (c × k). Its norm is 1, unless the manifold is one point.
template <class X>
[[nodiscard]] detail::MatrixOf<X> random_tangent(Eigen::EigenBase<X> const& point,
                                                 std::uint64_t seed,
                                                 Geometry geometry = Geometry::grassmann) {
  using T = detail::ScalarOf<X>;
  detail::Argument<T> const x(point);
  detail::require_basis("random_tangent", "the point", x.view());
  // With the draws of random_point() for this seed, nothing tangent would be left on Grassmann.
  auto const random = ccnn::Random(seed).fork("tangent");
  return detail::on_manifold<T>(geometry, [&](auto const& manifold) {
    return detail::drawn<T>(x.view().shape(), [&](auto& on, auto result) {
      manifold.random_tangent_vector(on, x.view().repeated(1), result, random);
    });
  });
}

/// The part of any matrix (c × k) that is tangent at a point (c × k). Of a Euclidean gradient, that
/// is the Riemannian gradient.
template <class X, class V>
[[nodiscard]] detail::MatrixOf<X, V> project_to_tangent(Eigen::EigenBase<X> const& point,
                                                        Eigen::EigenBase<V> const& vector,
                                                        Geometry geometry = Geometry::grassmann) {
  return detail::checked_result<detail::MatrixOf<X, V>>(detail::checked_tangent_part(geometry),
                                                        point, vector);
}

/// The point (c × k) that a step along a tangent (c × k) leads to. The kinds agree with exp_map()
/// for short steps, and Retraction::qr is the cheapest.
template <class X, class H>
[[nodiscard]] detail::MatrixOf<X, H> retract(Eigen::EigenBase<X> const& point,
                                             Eigen::EigenBase<H> const& tangent,
                                             Geometry geometry = Geometry::grassmann,
                                             Retraction kind = Retraction::qr) {
  return detail::with_retraction(geometry, kind, [&](auto const& step) {
    return detail::checked_result<detail::MatrixOf<X, H>>(step, point, tangent);
  });
}

/// The end (c × k) of the geodesic that leaves a point (c × k) along a tangent (c × k), and is as
/// long as the tangent.
template <class X, class H>
[[nodiscard]] detail::MatrixOf<X, H> exp_map(Eigen::EigenBase<X> const& point,
                                             Eigen::EigenBase<H> const& tangent,
                                             Geometry geometry = Geometry::grassmann) {
  return detail::checked_result<detail::MatrixOf<X, H>>(
      detail::checked_step<Retraction::exp>("exp_map", geometry), point, tangent);
}

/// On Grassmann, a shortest tangent (c × k) at `from` whose exp_map() spans `to` (both c × k).
template <class X, class Y>
[[nodiscard]] detail::MatrixOf<X, Y> log_map(Eigen::EigenBase<X> const& from,
                                             Eigen::EigenBase<Y> const& to) {
  return detail::checked_result<detail::MatrixOf<X, Y>>(
      detail::of_two_bases("log_map", detail::Logarithm{}), from, to);
}

/// On Grassmann, the point (c × k) that lies a fraction of the way along a shortest geodesic
/// between two points (c × k). A fraction outside 0 to 1 goes past an end.
template <class X, class Y>
[[nodiscard]] detail::MatrixOf<X, Y> geodesic(Eigen::EigenBase<X> const& from,
                                              Eigen::EigenBase<Y> const& to, double fraction) {
  detail::require<ccnn::NumericError>(std::isfinite(fraction),
                                      "geodesic: the fraction is NaN or infinite");
  return detail::checked_result<detail::MatrixOf<X, Y>>(
      detail::of_two_bases("geodesic", detail::PointOnGeodesic{fraction}), from, to);
}

/// On Grassmann, carries a tangent at a point along the geodesic to exp_map(point, direction), and
/// keeps lengths and angles. All are c × k.
template <class X, class D, class H>
[[nodiscard]] detail::MatrixOf<X, D, H> parallel_transport(Eigen::EigenBase<X> const& point,
                                                           Eigen::EigenBase<D> const& direction,
                                                           Eigen::EigenBase<H> const& tangent) {
  detail::Checked const checked("parallel_transport", detail::ParallelTransport{},
                                detail::Basis{"the point"}, detail::Tangent{"the direction"},
                                detail::Tangent{"the vector"});
  return detail::checked_result<detail::MatrixOf<X, D, H>>(checked, point, direction, tangent);
}

}  // namespace CCNN_ISA
}  // namespace grassmann
