// The Stiefel and Grassmann manifolds, on batches of matrices (count, rows, columns) with
// orthonormal columns. A Stiefel point is the matrix; a Grassmann point is only its span. The names
// are pymanopt's. A result may be the same array as any argument.
#pragma once

#include "ccnn/backend/manifold.hpp"
#include "grassmann/manifold/detail/curves.hpp"
#include "grassmann/manifold/distance.hpp"

namespace grassmann {

enum class Retraction { qr, polar, cayley, exp };

namespace detail {

/// What the two share. The metric is that of the surrounding matrices, tr(AᵀB).
template <Backend B, Real T, Retraction Kind, bool IsGrassmann>
class OrthonormalColumns : public ccnn::Manifold<B, T> {
  using Given = In<B, T, 3>;
  using Result = Out<B, T, 3>;

 public:
  [[nodiscard]] static Index dim(Index rows, Index columns) {
    return rows * columns - (IsGrassmann ? columns * columns : columns * (columns + 1) / 2);
  }

  static void random_point(B& backend, Result points, ccnn::Random random) {
    random_points(backend, points, random);
  }

  /// Of norm 1, unless the manifold is a single point.
  void random_tangent_vector(B& backend, Given points, Result result, ccnn::Random random) const {
    Algebra<B, T> algebra(backend);
    auto const draws = algebra.blank(points.shape());
    auto const norms = algebra.blank({points.extent(0), 1, 1});
    ccnn::fill_normal(backend, draws, random);
    projection(backend, points, draws, draws);
    norm(backend, draws, norms.flat());
    ccnn::assign(backend, result, draws / maximum(norms, std::sqrt(epsilon<T>)));
  }

  static void inner_product(B& backend, Given a, Given b, Out<B, T, 1> result) {
    sum_products(backend, a, b, result);
  }

  static void norm(B& backend, Given tangents, Out<B, T, 1> result) {
    inner_product(backend, tangents, tangents, result);
    ccnn::assign(backend, result, sqrt(result));
  }

  /// D − X XᵀD on Grassmann, and D − X sym(XᵀD) on Stiefel.
  void projection(B& backend, Given points, Given vectors, Result result) const override {
    require_points("projection", points.shape(), vectors, result);
    Algebra<B, T> algebra(backend);
    auto along = algebra.overlap(points, vectors);
    if constexpr (!IsGrassmann) along = algebra.value((along + along.transposed()) / 2);
    ccnn::assign(backend, result, algebra.plus_product(vectors, points, along, -1));
  }

  void euclidean_to_riemannian_gradient(B& backend, Given points, Given gradient,
                                        Result result) const {
    projection(backend, points, gradient, result);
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
      ccnn::assign(backend, result, Curves<B, T>(backend).cayley(points, tangents));
    } else {
      return exp(backend, points, tangents, result);
    }
    orthonormalise(backend, result);
  }

  /// It too ends in a QR step, since a long tangent magnifies the rounding in it.
  static void exp(B& backend, Given points, Given tangents, Result result) {
    require_points("exp", points.shape(), tangents, result);
    Curves<B, T> curves(backend);
    if constexpr (IsGrassmann) {
      ccnn::assign(backend, result, curves.grassmann_exp(points, tangents));
    } else {
      ccnn::assign(backend, result, curves.stiefel_exp(points, tangents));
    }
    orthonormalise(backend, result);
  }
};

}  // namespace detail

template <Backend B, Real T = float, Retraction Kind = Retraction::qr>
class Stiefel final : public detail::OrthonormalColumns<B, T, Kind, false> {};

template <Backend B, Real T = float, Retraction Kind = Retraction::qr>
class Grassmann final : public detail::OrthonormalColumns<B, T, Kind, true> {
  using Given = In<B, T, 3>;
  using Result = Out<B, T, 3>;

 public:
  /// The geodesic distance.
  static void dist(B& backend, Given a, Given b, Out<B, T, 1> result) {
    geodesic_distance(backend, a, b, result);
  }

  /// A shortest tangent at `from` whose exp() spans `to`.
  static void log(B& backend, Given from, Given to, Result result) {
    detail::require_points("log", from.shape(), to, result);
    ccnn::assign(backend, result, detail::Curves<B, T>(backend).grassmann_log(from, to));
  }

  /// The point a share t of the way along a shortest geodesic.
  static void geodesic(B& backend, Given from, Given to, double t, Result result) {
    detail::require_points("geodesic", from.shape(), to, result);
    detail::Curves<B, T> curves(backend);
    Grassmann::exp(backend, from, curves.value(t * curves.grassmann_log(from, to)), result);
  }

  static void pair_mean(B& backend, Given a, Given b, Result result) {
    geodesic(backend, a, b, 0.5, result);
  }

  /// Carries tangents along the geodesic to exp(points, directions), keeping lengths and angles.
  static void parallel_transport(B& backend, Given points, Given directions, Given tangents,
                                 Result result) {
    detail::require_points("parallel_transport", points.shape(), directions, tangents, result);
    ccnn::assign(backend, result,
                 detail::Curves<B, T>(backend).grassmann_transport(points, directions, tangents));
  }
};

/// The manifolds have no state, so a parameter can point to these.
template <Backend B, Real T = float, Retraction Kind = Retraction::qr>
inline Stiefel<B, T, Kind> const stiefel_manifold{};
template <Backend B, Real T = float, Retraction Kind = Retraction::qr>
inline Grassmann<B, T, Kind> const grassmann_manifold{};

}  // namespace grassmann
