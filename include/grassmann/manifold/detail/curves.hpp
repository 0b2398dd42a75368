// The curves on the two manifolds, in closed form. X is a point and H is tangent at it. Every
// function of a singular value here is smooth at 0, so a rank-deficient H needs no special case.
#pragma once

#include "grassmann/manifold/detail/algebra.hpp"
#include "grassmann/svd/detail/gram_schmidt.hpp"

namespace grassmann::detail {

struct Cosine {
  template <Real T>
  CCNN_HD T operator()(T angle) const {
    return std::cos(angle);
  }
};

struct Sine {
  template <Real T>
  CCNN_HD T operator()(T angle) const {
    return std::sin(angle);
  }
};

/// 1 / √(1 + x²)
struct InverseHypotenuse {
  template <Real T>
  CCNN_HD T operator()(T x) const {
    return 1 / std::hypot(x, T{1});
  }
};

struct AtMostOne {
  template <Real T>
  CCNN_HD T operator()(T x) const {
    return smaller(x, T{1});
  }
};

/// A quotient that is 0 where the divisor is.
struct OverOrZero {
  template <Real T>
  CCNN_HD T operator()(T a, T b) const {
    return b == 0 ? 0 : a / b;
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

  /// H, or where sums of its entries could overflow, a fraction of it. Long before that length, one
  /// rounding of H is many turns of a geodesic, and the other curves have reached their limits.
  Factor within_range(Factor h) {
    auto const entries = static_cast<double>(h.extent(1) * h.extent(2));
    return this->value(
        h * map(AtMostOne{}, this->unit_scales(h) * (most_scale<T> / (8 * std::sqrt(entries)))));
  }

  /// U Vᵀ, where X + H = U Σ Vᵀ.
  Factor polar(Factor x, Factor h) {
    auto const sum = this->value(x + h);
    auto const svd = unit_svd(this->value(sum * this->unit_scales(sum)));
    return this->product(svd.scaled_left, svd.right.transposed());
  }

  /// (I − W/2)⁻¹ (I + W/2) X for the skew W that has W X = H, through a k × k system: with A = XᵀH
  /// and N = H − X A, it is (2X + N) (I − A/2 + NᵀN/4)⁻¹ − X. So that nothing is squared, that
  /// inverse is taken as F (I − FᵀA F/2)⁻¹ Fᵀ, where N = U Σ Vᵀ and F = V (I + Σ²/4)^(−1/2).
  Factor cayley(Factor x, Factor h) {
    auto const along = this->overlap(x, h);
    auto const normal = this->svd(this->plus_product(h, x, along, -1));
    auto const shrinkage = this->value(map(InverseHypotenuse{}, normal.values / 2));
    auto const f = this->value(normal.right * shrinkage);
    auto const a = this->overlap(f, this->product(along, f));
    auto const turn = unit_svd(this->value(this->identity(x.extent(2)) - (a - a.transposed()) / 4));
    auto const inverse = this->product(this->value(turn.right / maximum(turn.values, 1)),
                                       turn.scaled_left.transposed());
    auto const outer = this->plus_product(this->value(normal.scaled_left * shrinkage), x, f, 2);
    return this->plus_product(this->value(-x), outer, this->product(inverse, f.transposed()));
  }

  /// The geodesic of the Euclidean metric: with A = XᵀH and H − X A = Q R,
  /// [X Q] exp([2A −Rᵀ; R 0]) [I; 0] exp(−A). Both exponents are skew, so nothing grows with H.
  Factor stiefel_exp(Factor x, Factor h) {
    Index const k = x.extent(2);
    auto const along = this->overlap(x, h);
    auto const a = this->value((along - along.transposed()) / 2);
    auto const normal = this->plus_product(h, x, along, -1);
    auto const q = this->value(normal);
    gram_schmidt(backend_, q);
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

  /// P (Θ / sin Θ) Rᵀ, where the overlap is P cos Θ Rᵀ. Nothing is inverted, so it holds at right
  /// angles too: there P is completed, which picks one of the shortest tangents.
  Factor logarithm_weights(Factor overlap) {
    auto const svd = unit_svd(overlap);
    return this->product(this->value(svd.scaled_left * map(AngleOverSine{}, svd.values)),
                         svd.right.transposed());
  }

  /// (I − XXᵀ) Y Wᵀ, for the weights W of XᵀY.
  Factor grassmann_log(Factor x, Factor y) {
    auto const overlap = this->overlap(x, y);
    return this->product(this->plus_product(y, x, overlap, -1),
                         logarithm_weights(overlap).transposed());
  }

  /// D − (X V sin Σ + U (1 − cos Σ)) UᵀD, where H = U Σ Vᵀ.
  Factor grassmann_transport(Factor x, Factor h, Factor d) {
    auto const svd = this->svd(h);
    auto const u = this->value(map(OverOrZero{}, svd.scaled_left, svd.values));
    auto const turn = this->value(this->product(x, svd.right) * map(Sine{}, svd.values) +
                                  2 * u * squared(map(Sine{}, svd.values / 2)));
    return this->plus_product(d, turn, this->overlap(u, d), -1);
  }

 private:
  /// With U itself in the place of U Σ, completed where Σ has zeros.
  ThinSvd<typename B::Space, T> unit_svd(Factor a) {
    auto const svd = this->svd(a);
    gram_schmidt(backend_, svd.scaled_left);
    return svd;
  }

  B& backend_;
};

}  // namespace grassmann::detail
