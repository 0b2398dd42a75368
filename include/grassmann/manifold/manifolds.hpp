// The Stiefel and Grassmann manifolds, on batches of matrices (count, rows, columns) with
// orthonormal columns. A Stiefel point is the matrix; a Grassmann point is only its span. The names
// are pymanopt's. A result may be the same array as any argument.
#pragma once

#include "ccnn/backend/manifold.hpp"
#include "grassmann/manifold/detail/curves.hpp"
#include "grassmann/manifold/distance.hpp"

namespace grassmann {

/// How a step H from a point X returns to the manifold.
enum class Retraction {
  qr,      ///< The Q of X + H. It is the cheapest.
  polar,   ///< The nearest orthonormal matrix to X + H.
  cayley,  ///< The Cayley transform of a rotation that moves X along H.
  exp,     ///< The geodesic.
};

/// The manifold that a function on Eigen matrices works on.
enum class Geometry {
  grassmann,  ///< A point is the span of a matrix's orthonormal columns.
  stiefel,    ///< A point is the matrix itself.
};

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
    sum_products(backend, a, b, result);
  }

  /// The length of each tangent (n, rows, k), into (n).
  static void norm(B& backend, Given tangents, Out<B, T, 1> result) {
    require_shape("norm", "the result", result.shape(), {tangents.extent(0)}, "the tangents",
                  tangents.shape());
    find_norms(backend, tangents, result);
  }

  /// D − X XᵀD on Grassmann, and D − X sym(XᵀD) on Stiefel.
  void projection(B& backend, Given points, Given vectors, Result result) const override {
    require_points("projection", points.shape(), vectors, result);
    Algebra<B, T> algebra(backend);
    auto const along = normal_coordinates(algebra, points, vectors);
    ccnn::assign(backend, result, algebra.plus_product(vectors, points, along, -1));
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
    Algebra<B, T> algebra(backend);
    auto const along = normal_coordinates(algebra, points, gradient);
    projection(backend, points, algebra.plus_product(hessian, tangents, along, -1), result);
  }

  /// Carries tangents to the points `to`, by projection.
  void transport(B& backend, Given to, Given tangents, Result result) const {
    projection(backend, to, tangents, result);
  }

  /// Every kind ends in a QR step, which removes the drift of rounding and changes nothing else.
  void retraction(B& backend, Given points, Given tangents, Result result) const override {
    require_points("retraction", points.shape(), tangents, result);
    if constexpr (Kind == Retraction::qr) {
      ccnn::assign(backend, result, points + tangents);
    } else if constexpr (Kind == Retraction::polar) {
      ccnn::assign(backend, result, Curves<B, T>(backend).polar(points, tangents));
    } else if constexpr (Kind == Retraction::cayley) {
      Curves<B, T> curves(backend);
      ccnn::assign(backend, result, curves.cayley(points, curves.within_range(tangents)));
    } else {
      return exp(backend, points, tangents, result);
    }
    orthonormalise(backend, result);
  }

  /// The end of the geodesic along each tangent (n, rows, k). It too ends in a QR step, since a
  /// long tangent magnifies the rounding in it.
  static void exp(B& backend, Given points, Given tangents, Result result) {
    require_points("exp", points.shape(), tangents, result);
    Curves<B, T> curves(backend);
    if constexpr (IsGrassmann) {
      ccnn::assign(backend, result, curves.grassmann_exp(points, curves.within_range(tangents)));
    } else {
      ccnn::assign(backend, result, curves.stiefel_exp(points, curves.within_range(tangents)));
    }
    orthonormalise(backend, result);
  }

 private:
  /// The S for which X S is the part of D that is not tangent.
  static Result normal_coordinates(Algebra<B, T>& algebra, Given points, Given vectors) {
    auto along = algebra.overlap(points, vectors);
    if constexpr (!IsGrassmann) along = algebra.value(along / 2 + along.transposed() / 2);
    return along;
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
    ccnn::assign(backend, result, detail::Curves<B, T>(backend).grassmann_log(from, to));
  }

  /// The point a fraction t of the way along a shortest geodesic.
  static void geodesic(B& backend, Given from, Given to, double t, Result result) {
    detail::require_points("geodesic", from.shape(), to, result);
    detail::Curves<B, T> curves(backend);
    t = std::clamp(t, -detail::most_scale<T>, detail::most_scale<T>);  // So that the step fits.
    Grassmann::exp(backend, from, curves.value(t * curves.grassmann_log(from, to)), result);
  }

  /// The point halfway between each two.
  static void pair_mean(B& backend, Given a, Given b, Result result) {
    geodesic(backend, a, b, 0.5, result);
  }

  /// Carries tangents along the geodesic to exp(points, directions), keeping lengths and angles.
  static void parallel_transport(B& backend, Given points, Given directions, Given tangents,
                                 Result result) {
    detail::require_points("parallel_transport", points.shape(), directions, tangents, result);
    detail::Curves<B, T> curves(backend);
    ccnn::assign(backend, result,
                 curves.grassmann_transport(points, curves.within_range(directions), tangents));
  }
};

/// The manifolds have no state, so a parameter can point to these.
template <Backend B, Real T = float, Retraction Kind = Retraction::qr>
inline Stiefel<B, T, Kind> const stiefel_manifold{};
template <Backend B, Real T = float, Retraction Kind = Retraction::qr>
inline Grassmann<B, T, Kind> const grassmann_manifold{};

}  // namespace grassmann
