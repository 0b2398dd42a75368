// The curves on the two manifolds, in closed form. X is a point and H is tangent at it. Every
// function of a singular value here is smooth at 0, so a rank-deficient H needs no special case.
#pragma once

#include <cmath>

#include "grassmann/manifold/detail/algebra.hpp"
#include "grassmann/manifold/orthonormalise.hpp"

namespace grassmann::detail {

struct Cosine {
  template <Real T>
  CCNN_HD T operator()(T angle) const {
    return std::cos(angle);
  }
};

/// sin θ / θ
struct Sinc {
  template <Real T>
  CCNN_HD T operator()(T angle) const {
    return angle == 0 ? 1 : std::sin(angle) / angle;
  }
};

/// θ / sin θ, given cos θ.
struct AngleOverSine {
  template <Real T>
  CCNN_HD T operator()(T cosine) const {
    return cosine >= 1 ? 1 : 1 / Sinc{}(std::acos(cosine));
  }
};

template <Backend B, Real T>
class Curves : public Algebra<B, T> {
  using Factor = In<B, T, 3>;

 public:
  explicit Curves(B& backend) : Algebra<B, T>(backend), backend_(backend) {}

  /// U Vᵀ, where X + H = U Σ Vᵀ. No singular value is under 1.
  Factor polar(Factor x, Factor h) {
    auto const svd = this->svd(this->value(x + h));
    return this->product(this->value(svd.scaled_left / svd.values), svd.right.transposed());
  }

  /// (I − W/2)⁻¹ (I + W/2) X for the skew W that has W X = H, through a k × k system: with A = XᵀH
  /// and N = H − X A, it is (2X + N) (I − A/2 + NᵀN/4)⁻¹ − X.
  Factor cayley(Factor x, Factor h) {
    auto const a = this->overlap(x, h);
    auto const normal = this->plus_product(h, x, a, -1);
    auto const svd = this->svd(
        this->value(this->overlap(normal, normal) / 4 - a / 2 + this->identity(x.extent(2))));
    auto const inverse =
        this->product(this->value(svd.right / squared(svd.values)), svd.scaled_left.transposed());
    return this->value(this->product(this->value(2 * x + normal), inverse) - x);
  }

  /// The geodesic of the Euclidean metric: with A = XᵀH and H − X A = Q R,
  /// [X Q] exp([2A −Rᵀ; R 0]) [I; 0] exp(−A). Both exponents are skew, so nothing grows with H.
  Factor stiefel_exp(Factor x, Factor h) {
    Index const k = x.extent(2);
    auto const along = this->overlap(x, h);
    auto const a = this->value((along - along.transposed()) / 2);
    auto const normal = this->plus_product(h, x, along, -1);
    auto const q = this->value(normal);
    orthonormalise(backend_, q);
    auto const r = this->overlap(q, normal);
    auto const generator = this->blank({x.extent(0), 2 * k, 2 * k});
    auto const block = [&](auto matrices, Index row, Index column) {
      return matrices.slice(1, row * k, k).slice(2, column * k, k);
    };
    ccnn::assign(backend_, block(generator, 0, 0), 2 * a);
    ccnn::assign(backend_, block(generator, 0, 1), -r.transposed());
    ccnn::assign(backend_, block(generator, 1, 0), r);
    ccnn::assign(backend_, block(generator, 1, 1), 0);
    auto const flow = this->rotation(generator);
    return this->product(
        this->plus_product(this->product(x, block(flow, 0, 0)), q, block(flow, 1, 0)),
        this->rotation(this->value(-a)));
  }

  /// (X V cos Σ + U sin Σ) Vᵀ, where H = U Σ Vᵀ.
  Factor grassmann_exp(Factor x, Factor h) {
    auto const svd = this->svd(h);
    auto const turned = this->value(this->product(x, svd.right) * map(Cosine{}, svd.values) +
                                    svd.scaled_left * map(Sinc{}, svd.values));
    return this->product(turned, svd.right.transposed());
  }

  /// (I − XXᵀ) Y R (Θ / sin Θ) Pᵀ, where XᵀY = P cos Θ Rᵀ. Nothing is inverted, so it holds at
  /// right angles too: there P is completed, which picks one of the shortest tangents.
  Factor grassmann_log(Factor x, Factor y) {
    auto const overlap = this->overlap(x, y);
    auto const svd = this->svd(overlap);
    orthonormalise(backend_, svd.scaled_left);
    auto const weights = this->product(this->value(svd.right * map(AngleOverSine{}, svd.values)),
                                       svd.scaled_left.transposed());
    return this->product(this->plus_product(y, x, overlap, -1), weights);
  }

  /// D − (X V sin Σ + U (1 − cos Σ)) UᵀD, where H = U Σ Vᵀ.
  Factor grassmann_transport(Factor x, Factor h, Factor d) {
    auto const svd = this->svd(h);
    auto const turn = this->value(this->product(x, svd.right) * map(Sinc{}, svd.values) +
                                  svd.scaled_left * squared(map(Sinc{}, svd.values / 2)) / 2);
    return this->plus_product(d, turn, this->overlap(svd.scaled_left, d), -1);
  }

 private:
  B& backend_;
};

}  // namespace grassmann::detail
