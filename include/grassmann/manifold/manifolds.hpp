// The Stiefel and Grassmann manifolds, on batches of matrices (count, rows, columns) with
// orthonormal columns. A Stiefel point is the matrix; a Grassmann point is only its span. The names
// are pymanopt's. A result may be the same array as any argument.
#pragma once

#include "ccnn/backend/manifold.hpp"
#include "grassmann/manifold/distance.hpp"
#include "grassmann/manifold/orthonormalise.hpp"

namespace grassmann {

namespace detail {

/// Draws points (n, rows, k) uniformly from either manifold. The array must be dense.
template <Backend B, Real T>
void random_points(B& backend, Out<B, T, 3> points, ccnn::Random random) {
  ccnn::fill_normal(backend, points, random);
  orthonormalise(backend, points);
}

/// What the two have in common. The metric is that of the surrounding matrices, tr(AᵀB).
template <Backend B, Real T, Retraction Kind, bool IsGrassmann>
class OrthonormalColumns : public ccnn::Manifold<B, T> {
  using Given = In<B, T, 3>;
  using Result = Out<B, T, 3>;
  static constexpr Geometry geometry = IsGrassmann ? Geometry::grassmann : Geometry::stiefel;

 public:
  /// The dimension of the manifold of one matrix (rows, columns).
  [[nodiscard]] static Index dim(Index rows, Index columns) {
    return rows * columns - (IsGrassmann ? columns * columns : columns * (columns + 1) / 2);
  }

  /// Draws dense points (n, rows, k) uniformly.
  static void random_point(B& backend, Result points, ccnn::Random random) {
    random_points(backend, points, random);
  }

  /// Draws a tangent at each point (n, rows, k), of norm 1 unless the manifold is a single point.
  void random_tangent_vector(B& backend, Given points, Result result, ccnn::Random random) const {
    Algebra<B, T> algebra(backend);
    auto const draws = algebra.blank(points.shape());
    auto const norms = algebra.blank({points.extent(0), 1, 1});
    ccnn::fill_normal(backend, draws, random);
    projection(backend, points, draws, draws);
    norm(backend, draws, norms.flat());
    ccnn::assign(backend, result, draws / maximum(norms, std::sqrt(epsilon<T>)));
  }

  /// tr(AᵀB) of tangents (n, rows, k), into (n).
  static void inner_product(B& backend, Given a, Given b, Out<B, T, 1> result) {
    require_shape("inner_product", "b", b.shape(), a.shape(), "a", a.shape());
    require_shape("inner_product", "the result", result.shape(), {a.extent(0)}, "a", a.shape());
    apply_operation(backend, InnerProduct{}, as_results(result), a, b);
  }

  /// The length of each tangent (n, rows, k), into (n).
  static void norm(B& backend, Given tangents, Out<B, T, 1> result) {
    require_shape("norm", "the result", result.shape(), {tangents.extent(0)}, "the tangents",
                  tangents.shape());
    apply_operation(backend, Norm{}, as_results(result), tangents);
  }

  /// D − X XᵀD on Grassmann, and D − X sym(XᵀD) on Stiefel.
  void projection(B& backend, Given points, Given vectors, Result result) const override {
    require_points("projection", points.shape(), vectors, result);
    apply_operation(backend, TangentPart{geometry}, result, points, vectors);
  }

  /// The tangent part of the gradient. All are (n, rows, k).
  void euclidean_to_riemannian_gradient(B& backend, Given points, Given gradient,
                                        Result result) const {
    projection(backend, points, gradient, result);
  }

  /// The Riemannian Hessian applied to tangents H, given the Euclidean gradient G and its
  /// derivative `hessian` along H. All are (n, rows, k). It is the tangent part of `hessian` − H
  /// XᵀG, with XᵀG made symmetric on Stiefel; the second term comes from the manifold's curvature.
  void euclidean_to_riemannian_hessian(B& backend, Given points, Given gradient, Given hessian,
                                       Given tangents, Result result) const {
    require_points("euclidean_to_riemannian_hessian", points.shape(), gradient, hessian, tangents,
                   result);
    apply_operation(backend, RiemannianHessian{geometry}, result, points, gradient, hessian,
                    tangents);
  }

  /// Carries tangents to the points `to`, by projection.
  void transport(B& backend, Given to, Given tangents, Result result) const {
    projection(backend, to, tangents, result);
  }

  /// Every kind ends in a QR step, which removes the drift of rounding and changes nothing else.
  void retraction(B& backend, Given points, Given tangents, Result result) const override {
    require_points("retraction", points.shape(), tangents, result);
    apply_operation(backend, Step<Kind>{geometry}, result, points, tangents);
  }

  /// The end of the geodesic along each tangent (n, rows, k). It too ends in a QR step, since a
  /// long tangent magnifies the rounding in it.
  static void exp(B& backend, Given points, Given tangents, Result result) {
    require_points("exp", points.shape(), tangents, result);
    apply_operation(backend, Step<Retraction::exp>{geometry}, result, points, tangents);
  }
};

}  // namespace detail

/// The manifold of matrices with orthonormal columns, in batches (n, rows, k).
template <Backend B, Real T = float, Retraction Kind = Retraction::qr>
class Stiefel final : public detail::OrthonormalColumns<B, T, Kind, false> {};

/// The manifold of subspaces, each given by an orthonormal basis, in batches (n, rows, k).
template <Backend B, Real T = float, Retraction Kind = Retraction::qr>
class Grassmann final : public detail::OrthonormalColumns<B, T, Kind, true> {
  using Given = In<B, T, 3>;
  using Result = Out<B, T, 3>;

 public:
  /// The geodesic distance between points (n, rows, k), into (n).
  static void dist(B& backend, Given a, Given b, Out<B, T, 1> result) {
    geodesic_distance(backend, a, b, result);
  }

  /// A shortest tangent at `from` whose exp() spans `to`.
  static void log(B& backend, Given from, Given to, Result result) {
    detail::require_points("log", from.shape(), to, result);
    detail::apply_operation(backend, detail::Logarithm{}, result, from, to);
  }

  /// The point a fraction t of the way along a shortest geodesic.
  static void geodesic(B& backend, Given from, Given to, double t, Result result) {
    detail::require_points("geodesic", from.shape(), to, result);
    detail::apply_operation(backend, detail::PointOnGeodesic{t}, result, from, to);
  }

  /// The point halfway between each two.
  static void pair_mean(B& backend, Given a, Given b, Result result) {
    geodesic(backend, a, b, 0.5, result);
  }

  /// Carries tangents along the geodesic to exp(points, directions), keeping lengths and angles.
  static void parallel_transport(B& backend, Given points, Given directions, Given tangents,
                                 Result result) {
    detail::require_points("parallel_transport", points.shape(), directions, tangents, result);
    detail::apply_operation(backend, detail::ParallelTransport{}, result, points, directions,
                            tangents);
  }
};

/// The manifolds have no state, so a parameter can point to these.
template <Backend B, Real T = float, Retraction Kind = Retraction::qr>
inline Stiefel<B, T, Kind> const stiefel_manifold{};
template <Backend B, Real T = float, Retraction Kind = Retraction::qr>
inline Grassmann<B, T, Kind> const grassmann_manifold{};

}  // namespace grassmann
