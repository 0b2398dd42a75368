// Points, tangents and curves on the Grassmann and Stiefel manifolds, as Eigen matrices (c × k).
// Each function throws if a point's columns are not orthonormal, or a tangent is not tangent.
#pragma once

#include "grassmann/manifold/detail/checked_matrices.hpp"

namespace grassmann {
namespace detail::inline CCNN_ISA {

template <Retraction Kind, Real T>
Eigen::MatrixX<T> retracted(Geometry geometry, Eigen::MatrixX<T> const& point,
                            Eigen::MatrixX<T> const& tangent) {
  return on_manifold<T, Kind>(geometry, [&](auto const& manifold) {
    return matrix_from([&](auto& on, auto... arrays) { manifold.retraction(on, arrays...); }, point,
                       tangent);
  });
}

/// A dense array is drawn by rows, so this gives what the batched function gives for a seed.
template <Real T, class Draw>
Eigen::MatrixX<T> drawn(Shape<2> shape, Draw const& draw) {
  auto backend = one_thread();
  Workspace scratch(backend);
  auto const by_rows = scratch.template take<T>(1, shape[0], shape[1]);
  draw(backend, by_rows);
  Eigen::MatrixX<T> result(shape[0], shape[1]);
  ccnn::assign(backend, batch_of_one(result), by_rows);
  return result;
}

}  // namespace detail::inline CCNN_ISA

inline namespace CCNN_ISA {

/// A point (c × k) with the span of a matrix (c × k): the Q of its QR factorisation, with R's
/// diagonal positive. Dependent columns are replaced from the coordinate axes.
template <class A>
[[nodiscard]] detail::MatrixOf<A> orthonormalised(Eigen::EigenBase<A> const& a) {
  auto matrix = detail::evaluated<detail::ScalarOf<A>>(a);
  detail::require_basis_shape("orthonormalised", "the matrix", detail::shape_of(matrix));
  detail::require_finite_entries("orthonormalised", "the matrix", matrix);
  auto backend = detail::one_thread();
  orthonormalise(backend, detail::batch_of_one(matrix));
  return matrix;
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
  auto const x = detail::checked_basis<T>("random_tangent", "the point", point);
  // With the draws of random_point() for this seed, nothing tangent would be left on Grassmann.
  auto const random = ccnn::Random(seed).fork("tangent");
  return detail::on_manifold<T>(geometry, [&](auto const& manifold) {
    return detail::drawn<T>(detail::shape_of(x), [&](auto& on, auto result) {
      manifold.random_tangent_vector(on, detail::batch_of_one(x), result, random);
    });
  });
}

/// The part of any matrix (c × k) that is tangent at a point (c × k). Of a Euclidean gradient, that
/// is the Riemannian gradient.
template <class X, class V>
[[nodiscard]] detail::MatrixOf<X, V> project_to_tangent(Eigen::EigenBase<X> const& point,
                                                        Eigen::EigenBase<V> const& vector,
                                                        Geometry geometry = Geometry::grassmann) {
  using T = detail::ScalarOf<X, V>;
  auto const x = detail::checked_basis<T>("project_to_tangent", "the point", point);
  auto const v = detail::checked_vector("project_to_tangent", "the vector", x, vector);
  return detail::on_manifold<T>(geometry, [&](auto const& manifold) {
    // Once leaves the rounding of a large normal part, which may dwarf a small tangent one.
    auto const project_twice = [&](auto& on, auto at, auto given, auto result) {
      manifold.projection(on, at, given, result);
      manifold.projection(on, at, result, result);
    };
    return detail::matrix_from(project_twice, x, v);
  });
}

/// The point (c × k) that a step along a tangent (c × k) leads to. The kinds agree with exp_map()
/// for short steps, and Retraction::qr is the cheapest.
template <class X, class H>
[[nodiscard]] detail::MatrixOf<X, H> retract(Eigen::EigenBase<X> const& point,
                                             Eigen::EigenBase<H> const& tangent,
                                             Geometry geometry = Geometry::grassmann,
                                             Retraction kind = Retraction::qr) {
  auto const x = detail::checked_basis<detail::ScalarOf<X, H>>("retract", "the point", point);
  auto const h = detail::checked_tangent("retract", "the step", geometry, x, tangent);
  if (kind == Retraction::polar) return detail::retracted<Retraction::polar>(geometry, x, h);
  if (kind == Retraction::cayley) return detail::retracted<Retraction::cayley>(geometry, x, h);
  if (kind == Retraction::exp) return detail::retracted<Retraction::exp>(geometry, x, h);
  return detail::retracted<Retraction::qr>(geometry, x, h);
}

/// The end (c × k) of the geodesic that leaves a point (c × k) along a tangent (c × k), and is as
/// long as the tangent.
template <class X, class H>
[[nodiscard]] detail::MatrixOf<X, H> exp_map(Eigen::EigenBase<X> const& point,
                                             Eigen::EigenBase<H> const& tangent,
                                             Geometry geometry = Geometry::grassmann) {
  auto const x = detail::checked_basis<detail::ScalarOf<X, H>>("exp_map", "the point", point);
  auto const h = detail::checked_tangent("exp_map", "the step", geometry, x, tangent);
  return detail::retracted<Retraction::exp>(geometry, x, h);
}

/// On Grassmann, a shortest tangent (c × k) at `from` whose exp_map() spans `to` (both c × k).
template <class X, class Y>
[[nodiscard]] detail::MatrixOf<X, Y> log_map(Eigen::EigenBase<X> const& from,
                                             Eigen::EigenBase<Y> const& to) {
  auto const [x, y] = detail::checked_bases("log_map", from, to);
  return detail::matrix_from(Grassmann<ccnn::Cpu, detail::ScalarOf<X, Y>>::log, x, y);
}

/// On Grassmann, the point (c × k) that lies a fraction of the way along a shortest geodesic
/// between two points (c × k). A fraction outside 0 to 1 goes past an end.
template <class X, class Y>
[[nodiscard]] detail::MatrixOf<X, Y> geodesic(Eigen::EigenBase<X> const& from,
                                              Eigen::EigenBase<Y> const& to, double fraction) {
  detail::require<ccnn::NumericError>(std::isfinite(fraction),
                                      "geodesic: the fraction is NaN or infinite");
  auto const [x, y] = detail::checked_bases("geodesic", from, to);
  auto const batched = [fraction](auto& on, auto start, auto end, auto result) {
    Grassmann<ccnn::Cpu, detail::ScalarOf<X, Y>>::geodesic(on, start, end, fraction, result);
  };
  return detail::matrix_from(batched, x, y);
}

/// On Grassmann, carries a tangent at a point along the geodesic to exp_map(point, direction), and
/// keeps lengths and angles. All are c × k.
template <class X, class D, class H>
[[nodiscard]] detail::MatrixOf<X, D, H> parallel_transport(Eigen::EigenBase<X> const& point,
                                                           Eigen::EigenBase<D> const& direction,
                                                           Eigen::EigenBase<H> const& tangent) {
  using T = detail::ScalarOf<X, D, H>;
  constexpr std::string_view operation = "parallel_transport";
  auto const x = detail::checked_basis<T>(operation, "the point", point);
  auto const d =
      detail::checked_tangent(operation, "the direction", Geometry::grassmann, x, direction);
  auto const h = detail::checked_tangent(operation, "the vector", Geometry::grassmann, x, tangent);
  return detail::matrix_from(Grassmann<ccnn::Cpu, T>::parallel_transport, x, d, h);
}

}  // namespace CCNN_ISA
}  // namespace grassmann
