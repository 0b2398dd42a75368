// The eigenpairs of diag(d) + z zᵀ, a pack of them at a time. Each value is the root of
//
//   f(λ) = 1 + Σ zᵢ² / (dᵢ − λ)
//
// between two neighbouring d, and its vector has the entries zᵢ / (dᵢ − λ). A root is kept as its
// offset τ from the nearer of the two, so that those differences keep their digits. Each step
// solves a model of f with only these two poles, which is Li's "middle way".
#pragma once

#include "grassmann/svd/detail/cpu/dense/cholesky.hpp"

namespace grassmann::detail::inline CCNN_ISA::dense {

class RankOneUpdate {
  using V = Pack<double>;
  static constexpr Index width = simd::width<double>;

 public:
  /// The `side` entries of d fall strictly, and none of z is 0.
  RankOneUpdate(double const* d, double const* z, Index side) : d_(d), z_(z), side_(side) {}

  /// Writes the top values and the vectors (side, k), both padded to whole packs. Returns whether
  /// the roots converged, and the vectors are orthonormal.
  [[nodiscard]] bool solve(Scratch<double> scratch, double* values,
                           Matrix<double> const& vectors) const {
    for (Index first = 0; first < vectors.extent(1); first += width) {
      Root found = start(first, vectors.extent(1));
      if (!converge(found)) return false;
      V squares{};
      for (Index i = 0; i < side_; ++i) {
        V const entry = z_[i] / ((d_[i] - found.origin) - found.offset);
        simd::store(&vectors(i, first), entry);
        squares += entry * entry;
      }
      V const over_norm = 1 / root(squares);
      for (Index i = 0; i < side_; ++i)
        simd::store(&vectors(i, first), over_norm * simd::load(&vectors(i, first)));
      simd::store(values + first, found.origin + found.offset);
    }
    return is_identity(gram(scratch, vectors), 64 * epsilon<double>);
  }

 private:
  struct Root {
    V origin;
    V other;  ///< The other pole, from the origin.
    V offset;
  };

  /// The τ between 0 and `other` at which constant − near / τ + far / (other − τ) is 0.
  CCNN_INLINE static V solve_model(V constant, V near, V far, V other) {
    V const sum = constant * other + near + far;
    V const spread = root(magnitude(square(sum) - 4 * constant * near * other));
    return (sum > 0 ? 2 * near * other : sum - spread) / (sum > 0 ? sum + spread : 2 * constant);
  }

  /// From f halfway between the poles. Above the first root there is a pole of no weight.
  [[nodiscard]] Root start(Index first, Index count) const {
    V lower;
    V upper;
    V of_lower;
    V of_upper;
    double reach = 0;
    for (Index i = 0; i < side_; ++i) reach += square(z_[i]);
    for (int lane = 0; lane < width; ++lane) {
      Index const j = std::min(first + lane, count - 1);
      lower[lane] = d_[j];
      upper[lane] = j > 0 ? d_[j - 1] : 0;
      of_lower[lane] = square(z_[j]);
      of_upper[lane] = j > 0 ? square(z_[j - 1]) : 0;
    }
    V const gap = of_upper > 0 ? upper - lower : constant<V>(2 * reach);
    V f = constant<V>(1);
    for (Index i = 0; i < side_; ++i) f += square(z_[i]) / ((d_[i] - lower) - gap / 2);
    Mask<V> const is_low = f > 0 || of_upper == 0;
    V const other = is_low ? gap : -gap;
    return {is_low ? lower : upper, other,
            solve_model(f + 2 * (of_lower - of_upper) / gap, is_low ? of_lower : of_upper,
                        is_low ? of_upper : of_lower, other)};
  }

  bool converge(Root& found) const {
    constexpr int most_steps = 12;
    for (int step = 0; step < most_steps; ++step) {
      V f = constant<V>(1);
      V near{};  // The slopes of the poles on the origin's side, and on the other.
      V far{};
      for (Index i = 0; i < side_; ++i) {
        V const from_origin = d_[i] - found.origin;
        V const ratio = z_[i] / (from_origin - found.offset);
        Mask<V> const is_far = from_origin * found.other > 0;
        f += z_[i] * ratio;
        near += is_far ? V{} : ratio * ratio;
        far += is_far ? ratio * ratio : V{};
      }
      V const before = found.offset;
      V const to_other = found.other - before;
      found.offset = solve_model(f + before * near - to_other * far, square(before) * near,
                                 square(to_other) * far, found.other);
      if (all(magnitude(found.offset - before) <= 1e-8 * magnitude(before))) return true;
    }
    return false;
  }

  double const* d_;
  double const* z_;
  Index side_;
};

}  // namespace grassmann::detail::inline CCNN_ISA::dense
