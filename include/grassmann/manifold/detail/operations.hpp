// The operations of the geometry, each of which is called as operation(backend, results,
// arguments...) on batches of matrices. These forms hold for all input and on every backend. A
// result may be an argument; a number is a matrix (1, 1), and the angles are a row.
#pragma once

#include "grassmann/manifold/detail/curves.hpp"
#include "grassmann/manifold/kinds.hpp"

namespace grassmann::detail {

struct Orthonormalisation {
  template <Backend B, Real T>
  void operator()(B& backend, Out<B, T, 3> result, In<B, T, 3> matrices) const {
    ccnn::assign(backend, result, matrices);
    gram_schmidt(backend, result);
  }
};

/// D − X XᵀD on Grassmann, and D − X sym(XᵀD) on Stiefel.
struct TangentPart {
  Geometry geometry;
  /// Once leaves the rounding of a large normal part, which may dwarf a small tangent one.
  bool twice = false;

  template <Backend B, Real T>
  void operator()(B& backend, Out<B, T, 3> result, In<B, T, 3> x, In<B, T, 3> d) const {
    Algebra<B, T> algebra(backend);
    for (int round = 0; round < (twice ? 2 : 1); ++round)
      d = algebra.plus_product(d, x, normal_coordinates(algebra, x, d), -1);
    ccnn::assign(backend, result, d);
  }

  /// The S for which X S is the part of D that is not tangent.
  template <Backend B, Real T>
  Out<B, T, 3> normal_coordinates(Algebra<B, T>& algebra, In<B, T, 3> x, In<B, T, 3> d) const {
    auto const along = algebra.overlap(x, d);
    return geometry == Geometry::stiefel ? algebra.value(along / 2 + along.transposed() / 2)
                                         : along;
  }
};

struct RiemannianHessian {
  Geometry geometry;

  template <Backend B, Real T>
  void operator()(B& backend, Out<B, T, 3> result, In<B, T, 3> x, In<B, T, 3> gradient,
                  In<B, T, 3> hessian, In<B, T, 3> h) const {
    Algebra<B, T> algebra(backend);
    TangentPart const tangent_part{geometry};
    auto const along = tangent_part.normal_coordinates(algebra, x, gradient);
    tangent_part(backend, result, x, algebra.plus_product(hessian, h, along, -1));
  }
};

/// Every kind ends in a QR step, which removes the drift of rounding and changes nothing else.
template <Retraction Kind>
struct Step {
  Geometry geometry;

  template <Backend B, Real T>
  void operator()(B& backend, Out<B, T, 3> result, In<B, T, 3> x, In<B, T, 3> h) const {
    Curves<B, T> curves(backend);
    if constexpr (Kind == Retraction::qr) {
      ccnn::assign(backend, result, x + h);
    } else if constexpr (Kind == Retraction::polar) {
      ccnn::assign(backend, result, curves.polar(x, h));
    } else if constexpr (Kind == Retraction::cayley) {
      ccnn::assign(backend, result, curves.cayley(x, curves.within_range(h)));
    } else {
      h = curves.within_range(h);
      ccnn::assign(
          backend, result,
          geometry == Geometry::stiefel ? curves.stiefel_exp(x, h) : curves.grassmann_exp(x, h));
    }
    gram_schmidt(backend, result);
  }
};

/// Of an overlap XᵀY that is tall or square. They are also minus the gradient of ½ Σ θ² for it.
struct LogarithmWeights {
  template <Backend B, Real T>
  void operator()(B& backend, Out<B, T, 3> result, In<B, T, 3> overlap) const {
    ccnn::assign(backend, result, Curves<B, T>(backend).logarithm_weights(overlap));
  }
};

/// Of a well-conditioned matrix that needs no pivoting: a triangular one, or one whose symmetric
/// part is positive definite.
struct Inverse {
  template <Backend B, Real T>
  void operator()(B& backend, Out<B, T, 3> result, In<B, T, 3> matrix) const {
    Algebra<B, T> algebra(backend);
    auto const svd = algebra.svd(matrix);
    ccnn::matmul(backend, algebra.value(svd.right / svd.values),
                 algebra.value(svd.scaled_left / svd.values).transposed(), result);
  }
};

struct Logarithm {
  template <Backend B, Real T>
  void operator()(B& backend, Out<B, T, 3> result, In<B, T, 3> x, In<B, T, 3> y) const {
    ccnn::assign(backend, result, Curves<B, T>(backend).grassmann_log(x, y));
  }
};

struct PointOnGeodesic {
  double fraction;

  template <Backend B, Real T>
  void operator()(B& backend, Out<B, T, 3> result, In<B, T, 3> x, In<B, T, 3> y) const {
    Curves<B, T> curves(backend);
    double const t = std::clamp(fraction, -most_scale<T>, most_scale<T>);  // So that the step fits.
    Step<Retraction::exp>{Geometry::grassmann}(backend, result, x,
                                               curves.value(t * curves.grassmann_log(x, y)));
  }
};

struct ParallelTransport {
  template <Backend B, Real T>
  void operator()(B& backend, Out<B, T, 3> result, In<B, T, 3> x, In<B, T, 3> h,
                  In<B, T, 3> d) const {
    Curves<B, T> curves(backend);
    ccnn::assign(backend, result, curves.grassmann_transport(x, curves.within_range(h), d));
  }
};

}  // namespace grassmann::detail
