// The reduction that both tuned front ends compute, and its Householder step.
//
// Feature maps are mostly their mean: X = X₀ + m 1ᵀ, so X Xᵀ = X₀ X₀ᵀ + depth · m mᵀ, and the
// second term dwarfs the gaps that matter. So only X₀ X₀ᵀ is formed. The first reflection turns m
// into the last axis, which the later ones leave alone, and the mean comes back as a spike on one
// entry:
//
//   X Xᵀ = Q (T₀ + spike · e eᵀ) Qᵀ,   Q = H(side) … H(1),   H(m) = I − u uᵀ on the first m axes
//
// Rounding errors then scale with T₀ and not with λ₁, so float is enough for nearly every sample.
// A symmetric matrix takes the place of X₀ X₀ᵀ, with a mean of 0.
#pragma once

#include "grassmann/svd/spectrum.hpp"

namespace grassmann::detail {

/// The lanes, front end and team sizes for a family of backends. cpu/ and cuda/ specialise it.
template <class Family, class B>
struct TopKTuning;

/// The SeparateVectors of a family that has no other way for eigenvalues that stand apart.
struct ByInverseIteration {
  CCNN_HD ByInverseIteration(auto& /*memory*/, int /*side*/, int /*k*/) {}
};

/// How the reflectors are stored. `Group` of them in a row are applied together, so they are padded
/// with zeros to one length, and the inner products of each pair follow them.
template <int Group>
struct ReflectorLayout {
  CCNN_HD static constexpr int groups(int side) { return divide_up(side, Group); }
  CCNN_HD static constexpr int length(int group) { return Group * (group + 1); }
  CCNN_HD static constexpr int size(int side) { return start(groups(side)); }

  CCNN_HD static constexpr int start(int group) {
    return group * (Group * length(group) + Group * (Group - 1)) / 2;
  }

  /// Where the vector of H(m) starts.
  CCNN_HD static constexpr int vector(int m) {
    int const group = (m - 1) / Group;
    return start(group) + (m - 1) % Group * length(group);
  }

  /// Where the inner product of two members is, for i > j.
  CCNN_HD static constexpr int coupling(int group, int i, int j) {
    return start(group) + Group * length(group) + i * (i - 1) / 2 + j;
  }

  /// Turns a group's products uᵢᵀx into the amounts of each uᵢ to subtract from x. Each reflection
  /// sees x as those before it have left it.
  template <Real W, class V>
  CCNN_HD CCNN_INLINE static void couple(W const* reflectors, int group, bool transposed,
                                         V (&amounts)[Group]) {
    constexpr int last = Group - 1;
    CCNN_UNROLL
    for (int i = 1; i < Group; ++i) {
      CCNN_UNROLL
      for (int j = 0; j < i; ++j) {
        if (transposed) {
          amounts[last - i] -= reflectors[coupling(group, last - j, last - i)] * amounts[last - j];
        } else {
          amounts[i] -= reflectors[coupling(group, i, j)] * amounts[j];
        }
      }
    }
  }
};

/// The largest group of any backend.
inline constexpr int most_grouped = 4;

template <Real W>
struct Tridiagonal {
  int side;
  W* diagonal;      ///< (side)
  W* off_diagonal;  ///< (side): entry i couples i and i + 1, and the last is 0.

  CCNN_HD Tridiagonal(auto& memory, int size)
      : side(size),
        diagonal(memory.template take<W>(size)),
        off_diagonal(memory.template take<W>(size)) {}

  /// The radius of Gershgorin's disc for a row.
  [[nodiscard]] CCNN_HD W beside_diagonal(int i) const {
    return std::abs(off_diagonal[i]) + (i > 0 ? std::abs(off_diagonal[i - 1]) : 0);
  }
};

/// What a front end reports. Unless the map has a spectrum, it has written nothing.
template <Real W>
struct Reduction {
  bool finite = true;
  W scale = 0;  ///< s, or 0 if the map has no spectrum.
  W spike = 0;
  bool is_too_steep = false;  ///< Whether it gave up on a float map, which double must take.
};

/// Maps a vector x to `image` times its last axis, with u = weight · (x − image · e).
template <Real W>
struct Reflection {
  W image = 0;
  W weight = 0;

  CCNN_HD Reflection(W squared_norm, W last) {
    // The largest entry of X is about 1, so this is nothing, and its squares would lose digits.
    if (squared_norm < smallest_normal<W> / square(epsilon<W>)) return;
    W const norm = std::sqrt(squared_norm);
    image = last < 0 ? norm : -norm;
    weight = 1 / std::sqrt(squared_norm + norm * std::abs(last));
  }
};

}  // namespace grassmann::detail
