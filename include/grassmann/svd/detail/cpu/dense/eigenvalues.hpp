// The top eigenvalues of a tridiagonal matrix, a pack of them at a time. Counts of the eigenvalues
// above three points narrow a bracket until it holds only its own, and Laguerre's method then
// triples the digits in each step. The values of a cluster are counted to the end.
#pragma once

#include "grassmann/svd/detail/cpu/dense/matrix.hpp"

namespace grassmann::detail::inline CCNN_ISA::dense {

template <class E>
class TopEigenvalues {
  using T = Scalar<E>;
  using V = Pack<E>;
  using Counts = Mask<V>;
  using Count = std::remove_cvref_t<decltype(Counts{}[0])>;

 public:
  /// The matrix is in units in which no eigenvalue but the first is over this. With the first under
  /// 2¹⁷ of it, and squares of at least `least_square`, a run of minors stays within range.
  static constexpr T unit = 256;
  static constexpr T least_square = square(rounding<E> * unit / 16);

  /// squares[i] is that of the entry between rows i − 1 and i. `not_negative` eigenvalues are so.
  TopEigenvalues(E const* diagonal, E const* squares, Index side, Index not_negative)
      : diagonal_(diagonal), squares_(squares), side_(side), not_negative_(not_negative) {}

  /// Writes whole packs, falling. The first value lies between `spike` and `spike` + unit.
  void find(Index wanted, T spike, E* values) const {
    for (Index first = 0; first < wanted; first += entries_in_pack<E>) {
      Counts numbers = Counts{} + static_cast<Count>(first);
      if constexpr (Real<E>) numbers += simd::counting_from<Count>(0);
      numbers = smaller(numbers, Counts{} + static_cast<Count>(wanted - 1));
      V const lower = numbers == 0 ? constant<V>(spike) : V{};
      Bracket bracket{numbers, lower, lower + unit, Counts{} + static_cast<Count>(not_negative_),
                      Counts{}};
      // Where a spike lifts the first value out of the others' range, they start with it above
      // them.
      if (spike > unit) {
        bracket.above_lower = numbers == 0 ? Counts{} + 1 : bracket.above_lower;
        bracket.above_upper = numbers == 0 ? Counts{} : Counts{} + 1;
      } else {
        bracket.upper = constant<V>(spike + unit);
      }
      narrow(bracket, /*until_alone=*/true);
      V found = (bracket.lower + bracket.upper) / 2;
      if (Counts const is_done = converge(bracket, found); !all(is_done)) {
        narrow(bracket, /*until_alone=*/false);
        found = is_done ? found : (bracket.lower + bracket.upper) / 2;
      }
      store_entries(values + first, found);
    }
  }

 private:
  static constexpr Index run = std::same_as<T, float> ? 4 : 16;

  struct Bracket {
    Counts numbers;
    V lower;
    V upper;
    Counts above_lower;
    Counts above_upper;

    [[nodiscard]] V tolerance() const { return rounding<E> * larger(upper, constant<V>(unit / 4)); }
    [[nodiscard]] Counts is_tight() const { return !(upper - lower > tolerance()); }

    CCNN_INLINE void cut(V x, Counts above) {
      Counts const raises = above > numbers && x > lower && x < upper;
      Counts const lowers = above <= numbers && x > lower && x < upper;
      lower = raises ? x : lower;
      above_lower = raises ? above : above_lower;
      upper = lowers ? x : upper;
      above_upper = lowers ? above : above_upper;
    }
  };

  void narrow(Bracket& b, bool until_alone) const {
    T fall = 0.5;  // Ever further, so that a steep spectrum is soon reached.
    for (int round = 0; round < 64; ++round, fall = larger(square(square(fall)), T(1e-4))) {
      Counts const is_wide = b.upper > 2 * b.lower;
      if (all(b.is_tight() ||
              (until_alone ? b.above_lower - b.above_upper == 1 && !is_wide : Counts{})))
        return;
      V const ratio = b.lower > 0 ? root(root(b.lower / b.upper)) : constant<V>(fall);
      V x[3];
      V factor = ratio;
      CCNN_UNROLL
      for (int c = 0; c < 3; ++c, factor *= ratio)
        x[c] = is_wide ? b.upper * factor
                       : b.upper - (b.upper - b.lower) * (static_cast<T>(c + 1) / 4);
      Counts above[3]{};
      count(x, above);
      CCNN_UNROLL
      for (int c = 0; c < 3; ++c) b.cut(x[c], above[c]);
    }
  }

  /// As many eigenvalues lie above x as the leading minors of x − T change sign.
  CCNN_INLINE void count(V const (&x)[3], Counts (&above)[3]) const {
    V minor[3] = {constant<V>(1), constant<V>(1), constant<V>(1)};
    V previous[3]{};
    for (Index first = 0; first < side_; first += run) {
      for (Index i = first; i < std::min(side_, first + run); ++i) {
        CCNN_UNROLL
        for (int c = 0; c < 3; ++c) {
          V const next =
              (x[c] - diagonal_[i]) * minor[c] - simd::in_own_register(squares_[i] * previous[c]);
          above[c] += simd::sign_bits(Counts(next) ^ Counts(minor[c]));
          previous[c] = std::exchange(minor[c], next);
        }
      }
      CCNN_UNROLL
      for (int c = 0; c < 3; ++c) {
        V const factor = inverse_size(minor[c], previous[c]);
        minor[c] *= factor;
        previous[c] *= factor;
      }
    }
  }

  /// The power of two that brings the larger of two numbers near 1.
  CCNN_INLINE static V inverse_size(V a, V b) {
    auto const exponent = Counts(constant<V>(HUGE_VAL));
    return V(~Counts(larger(magnitude(a), magnitude(b))) & exponent);
  }

  /// Laguerre's steps on the determinant, which never pass a root. Returns where they got there.
  Counts converge(Bracket& b, V& x) const {
    constexpr int most_steps = 6;
    auto const degree = static_cast<T>(side_);
    Bracket const alone = b;
    Counts is_done = b.is_tight();
    for (int round = 0; round < most_steps && !all(is_done); ++round) {
      V now[3] = {constant<V>(1)};  // A minor, its slope, and half of its second derivative.
      V before[3]{};
      Counts above{};
      for (Index first = 0; first < side_; first += run) {
        for (Index i = first; i < std::min(side_, first + run); ++i) {
          V const shifted = x - diagonal_[i];
          CCNN_UNROLL
          for (int order = 2; order >= 0; --order) {
            V const rest =
                order > 0 ? now[order - 1] - squares_[i] * before[order] : -squares_[i] * before[0];
            before[order] =
                std::exchange(now[order], shifted * now[order] + simd::in_own_register(rest));
          }
          above += simd::sign_bits(Counts(now[0]) ^ Counts(before[0]));
        }
        V const factor = inverse_size(now[0], before[0]);
        CCNN_UNROLL
        for (int order = 0; order < 3; ++order) {
          now[order] *= factor;
          before[order] *= factor;
        }
      }
      b.cut(x, above);
      V const spread = root(
          (degree - 1) * magnitude((degree - 1) * square(now[1]) - 2 * degree * now[0] * now[2]));
      V const slope = now[0] < 0 ? -now[1] : now[1];
      V const step = degree * magnitude(now[0]) / ((above > b.numbers ? spread : -spread) - slope);
      V const next = x + step;
      V const clearance = smaller(next - alone.lower, alone.upper - next);
      Counts const is_sound = spread < largest_finite<T> && clearance > -b.tolerance();
      x = is_done || !is_sound ? x : next;
      is_done = is_done || (is_sound && (magnitude(step) <= b.tolerance() ||
                                         4 * degree * magnitude(step) * square(step) <=
                                             b.tolerance() * square(clearance)));
    }
    return is_done;
  }

  E const* diagonal_;
  E const* squares_;
  Index side_;
  Index not_negative_;
};

}  // namespace grassmann::detail::inline CCNN_ISA::dense
