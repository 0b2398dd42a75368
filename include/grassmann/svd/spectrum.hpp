// What pooling asks of an eigensolver, and how it judges the answer.
//
// For X (side × depth, side ≤ depth) scaled by a power of two s, let G = s² X Xᵀ. A solver offers:
//
//   state_size(side, k)           the doubles that it keeps for each sample
//   decompose(backend, spectrum)  G's top k eigenvectors V, its top k + 1 eigenvalues λ, a Summary
//   resolve(backend, spectrum, columns, over_shift)
//                                 replaces each column rᵢ by Re[ω (μᵢ − G)⁻¹] (I − VVᵀ) rᵢ, where
//                                 μᵢ = λᵢ + i·damping and ω is 1, or 1/μᵢ with `over_shift`
//
// If the spectrum `is_symmetric`, X is finite, symmetric and already scaled, and G = X + shift · I
// for a shift that the solver picks to make G positive definite.
#pragma once

#include "ccnn/backend/detail/scaling.hpp"
#include "grassmann/common.hpp"

namespace grassmann {

/// Whether the top subspace of a map is unique, and if not, why.
enum class Status : std::uint8_t {
  ok,              ///< The subspace is unique, and has a gradient.
  tied,            ///< σₖ and σₖ₊₁ are equal to rounding. The gradient is damped.
  rank_deficient,  ///< Fewer than k singular values stand out of the noise.
  non_finite,      ///< The input holds NaN or infinity, or the solver failed. The output is NaN.
  not_symmetric,   ///< The input of top_eigenpairs() is not symmetric. The output is NaN.
};

/// The name of a status, as it is spelt in the code.
[[nodiscard]] constexpr std::string_view to_string(Status status) {
  constexpr std::string_view names[] = {"ok", "tied", "rank_deficient", "non_finite",
                                        "not_symmetric"};
  return names[static_cast<int>(status)];
}

namespace detail {

CCNN_HD inline bool is_failure(Status status) { return status >= Status::non_finite; }

/// A gap with no derivative is divided by as g / (g² + ε²), with ε this fraction of λ₁.
inline constexpr double tie_damping = 1e-3;

/// Mirrored entries may differ by this fraction of the largest, so a product in float passes.
inline constexpr double symmetry_tolerance = 1e-4;

/// The kernels that finished a sample, and so take its backward pass.
enum class Route : std::uint8_t {
  generic,
  plain,  ///< cpu/plain_maps.hpp
  small,  ///< cpu/small_sides.hpp, which has a state of its own.
};

struct Summary {
  double scale = 1;    ///< s
  double noise = 0;    ///< The rounding error of the eigenvalues.
  double damping = 1;  ///< ε
  int rank = 0;        ///< At most k. The columns from here on are constants.
  Status status = Status::rank_deficient;
  bool in_double = false;     ///< Whether a solver that starts in float did this sample in double.
  int refinements = 0;        ///< The rounds that a double map needs, beyond its Gram matrix.
  bool by_rotations = false;  ///< Whether a double map is too steep for its Gram matrix.
  Route route = Route::generic;
  double shift = 0;  ///< Of a symmetric matrix. The backward pass does not need it.
  int separate = 0;  ///< The first columns, which a backward pass spares the damping of a tie.

  [[nodiscard]] CCNN_HD double damping_of(Index column) const {
    return column < separate ? noise : damping;
  }
};

template <class Space, Real T>
struct Spectrum {
  View<T const, 3, Space> rows;   ///< X: (n, side, depth)
  View<T, 3, Space> vectors;      ///< V: (n, side, k). Columns from the rank on may hold anything.
  View<double, 2, Space> values;  ///< λ: (n, k + 1), the last being 0 if k = side
  View<double, 2, Space> state;
  Summary* summaries = nullptr;
  bool wants_vectors = true;  ///< If not, a solver may leave them out, and U is not written.
  bool is_symmetric = false;

  [[nodiscard]] CCNN_HD Index count() const { return rows.extent(0); }
  [[nodiscard]] CCNN_HD int side() const { return static_cast<int>(rows.extent(1)); }
  [[nodiscard]] CCNN_HD int k() const { return static_cast<int>(vectors.extent(2)); }

  [[nodiscard]] Spectrum samples(Index first, Index size) const {
    return {rows.slice(0, first, size),
            vectors.slice(0, first, size),
            values.slice(0, first, size),
            state.slice(0, first, size),
            summaries + first,
            wants_vectors,
            is_symmetric};
  }
};

/// The summary of a map that has no spectrum: all zeros, or else not finite.
CCNN_HD inline Summary blank_summary(bool finite) {
  Summary summary;
  if (!finite) summary.status = Status::non_finite;
  return summary;
}

/// Whether two eigenvalues are equal as far as the input's precision can tell.
template <Real T>
CCNN_HD bool are_equal_in(double upper, double lower, double top) {
  if (upper - lower > 32 * epsilon<T> * top) return false;  // Spares the roots.
  return std::sqrt(upper) - std::sqrt(larger(lower, 0.0)) < 16 * epsilon<T> * std::sqrt(top);
}

/// A gap at the cut is a tie if it is under this many times the solver's noise.
inline constexpr double tied_gap = 256;

/// As are_equal_in(), or as far as the solver can tell.
template <Real T>
CCNN_HD bool are_tied(double upper, double lower, double top, double noise) {
  return upper - lower < tied_gap * noise || are_equal_in<T>(upper, lower, top);
}

/// A gap between kept eigenvalues is known if it is this many times the solver's noise.
inline constexpr double known_gap = 32;

/// Whether two kept eigenvalues are too close for the gradient to divide by their gap.
template <Real T>
CCNN_HD bool lack_known_gap(double upper, double lower, double top, double noise) {
  return upper - lower < known_gap * noise || are_equal_in<T>(upper, lower, top);
}

/// The factor by which a Gram matrix's errors may pass those that the map's own rounding allows.
inline constexpr double most_coarseness = 16;

/// Whether a Gram matrix in T, whose rounding scales with `reach`, is too coarse for a map in T.
/// Its errors are about reach / σ₁σₖ times those that the map's own rounding allows, and it may
/// blur a gap between kept values that the map defines.
template <Real T>
CCNN_HD bool is_too_coarse(double const* values, int k, double reach, double noise) {
  if (!(square(reach / most_coarseness) <= values[0] * values[k - 1])) return true;
  for (int i = 1; i < k; ++i) {
    if (values[i - 1] - values[i] < known_gap * noise &&
        !are_equal_in<T>(values[i - 1], values[i], values[0]))
      return true;
  }
  return false;
}

/// Three rounds serve the smallest gap that is not a tie.
inline constexpr int most_refinements = 3;

/// For a double map. A round shrinks the error by about the rounding over the gap at the cut.
CCNN_HD inline int refinements_needed(double const* values, int k, double reach, double noise) {
  if (!is_too_coarse<double>(values, k, reach, noise)) return 0;
  double const shrinkage = 4 * epsilon<double> * reach / (values[k - 1] - values[k]);
  double excess = reach / std::sqrt(values[0] * values[k - 1]);
  int rounds = 1;
  while (rounds < most_refinements && (excess *= shrinkage) > most_coarseness / 2) ++rounds;
  return rounds;
}

/// Says what a double map needs beyond its Gram matrix. A tie is believed only near the top of the
/// spectrum, where squaring costs no digits.
CCNN_HD inline void plan_for_double_map(Summary& summary, double const* values, int k,
                                        double reach) {
  if (summary.status == Status::ok) {
    summary.refinements = refinements_needed(values, k, reach, summary.noise);
  } else if (summary.rank > 0) {
    summary.by_rotations = values[k - 1] < values[0] / 16;
  }
}

/// What the rounding of a centred Gram matrix scales with, given a bound on its eigenvalues. The
/// second term is that of the mean.
CCNN_HD inline double centred_reach(double const* values, int k, double bound) {
  return larger(bound, std::sqrt(values[0] * larger(values[k - 1], 0.0)) / 4);
}

/// The summary of a float map from a centred Gram matrix in float. Rounding moves the subspace by
/// about eps · reach / gap, and float stands while that is within about 10⁻³. No float can
/// scale a denormal map.
CCNN_HD inline Summary summarise_in_float(double const* values, int k, double scale, double bound) {
  double const reach = centred_reach(values, k, bound);
  double const noise = epsilon<float> * bound;
  return {.scale = scale,
          .noise = noise,
          .damping = noise,
          .rank = k,
          .status = Status::ok,
          .in_double = values[k - 1] - values[k] < 1e-4 * reach || scale >= most_scale<float> ||
                       is_too_coarse<float>(values, k, reach, noise)};
}

template <Real T>
CCNN_HD Summary summarise(double const* values, int k, double scale, double noise) {
  if (!is_finite(values[0])) return blank_summary(false);
  Summary summary{.scale = scale, .noise = noise, .damping = tie_damping * values[0]};
  while (summary.rank < k && !are_tied<T>(values[summary.rank], 0, values[0], noise))
    ++summary.rank;
  if (summary.rank == k) {
    summary.status =
        are_tied<T>(values[k - 1], values[k], values[0], noise) ? Status::tied : Status::ok;
  }
  if (summary.status == Status::ok) summary.damping = noise;
  return summary;
}

/// For a symmetric matrix whose eigenvalues are within `radius` of 0, and at least −`depth`.
template <class Number>
CCNN_HD Number shift_for(Number radius, Number depth) {
  return depth + radius / 8;
}

/// The noise is that of the matrix's own precision. The values include the shift.
template <Real T>
CCNN_HD Summary summarise_symmetric(double const* values, int k, int side, double radius,
                                    double shift) {
  if (!is_finite(values[0])) return blank_summary(false);
  double const noise = epsilon<T> * larger(radius, values[0]);
  bool const tied = k < side && values[k - 1] - values[k] < known_gap * noise;
  return {.noise = noise,
          .damping = tied ? tie_damping * values[0] : noise,
          .rank = k,
          .status = tied ? Status::tied : Status::ok,
          .shift = shift};
}

/// Whether many kept values lie within a few roundings each of the next. Inverse iteration would
/// then share their vectors out wrongly, by up to the whole cluster's width.
CCNN_HD inline bool has_dense_cluster(double const* values, int k, double noise) {
  constexpr int many = 8;
  for (int i = many; i < k; ++i) {
    if (values[i - many] - values[i] < many * 8 * noise) return true;
  }
  return false;
}

/// Whether the twist (Mⱼᵢ − Mᵢⱼ) / 2 of two kept vectors is more than rounding. For a loss on their
/// span it is only that, which a small gap would magnify. The rounding goes with the two columns of
/// Ū, which are taken to be as long as their diagonal entries of M, or as the usual column.
template <Real T, class X>
CCNN_HD CCNN_INLINE auto is_more_than_rounding(X twist, X usual, X own, X other) {
  return twist * twist >
         square(8 * epsilon<T>) * larger(usual * usual, larger(own * own, other * other));
}

/// Re 1/(gap + iε): 1/gap, bent smoothly to 0 where the gap is under ε.
CCNN_HD inline double damped_inverse(double gap, double damping) {
  return gap / (square(gap) + square(damping));
}

/// Re[ω / (μ − other)] for μ = value + i·damping.
CCNN_HD inline double resolvent_weight(double value, double other, double damping,
                                       bool over_shift) {
  double const gap = value - other;
  double const numerator =
      over_shift ? (value * gap - square(damping)) / (square(value) + square(damping)) : gap;
  return numerator / (square(gap) + square(damping));
}

}  // namespace detail
}  // namespace grassmann
