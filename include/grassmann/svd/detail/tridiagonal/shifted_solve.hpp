// x ← Re[ω (μ − T)⁻¹] x with a complex shift μ for each column, by Gaussian elimination with
// partial pivoting. The imaginary part keeps every system regular, and it does two jobs:
//
//   ω = 1    gives g / (g² + ε²) over each gap g: the damped inverse that the gradient needs
//   ω = iε   gives ε² / (g² + ε²): a filter for inverse iteration that is flat across a cluster,
//            so that equal eigenvalues get independent vectors
#pragma once

#include "grassmann/svd/detail/tridiagonal/block.hpp"

namespace grassmann::detail {

template <class V>
struct Complex {
  V re;
  V im;

  friend CCNN_HD CCNN_INLINE Complex operator-(Complex a, Complex b) {
    return {a.re - b.re, a.im - b.im};
  }
  friend CCNN_HD CCNN_INLINE Complex operator*(Complex a, Complex b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  }
  [[nodiscard]] CCNN_HD CCNN_INLINE V squared_norm() const { return re * re + im * im; }
};

enum class SolveWeight { one, over_shift, filter };

template <class Lanes>
class ShiftedSolve {
  using W = typename Lanes::Scalar;
  using V = typename Lanes::Vector;
  using C = Complex<V>;

 public:
  CCNN_HD ShiftedSolve(auto& memory, int side, int pitch)
      : pitch_(pitch), rows_(memory.template take<W>(Index{side} * 6 * pitch)) {}

  /// μ = values + i · dampings. Both have an entry for each lane of the block.
  CCNN_HD void run(auto& team, Tridiagonal<W> const& t, W const* values, W const* dampings,
                   SolveWeight weight, VectorBlock<Lanes> const& block) const {
    team.each(pitch_ / Lanes::width, [&](int pack) {
      int const column = pack * Lanes::width;
      C const shift{Lanes::load(values + column), Lanes::load(dampings + column)};
      C const omega = weight == SolveWeight::one      ? C{V{} + 1, V{}}
                      : weight == SolveWeight::filter ? C{V{}, shift.im}
                                                      : inverse(shift);
      // T's top eigenvectors fade along it, and products of their tails would be slow denormals.
      W const floor = weight == SolveWeight::filter ? square(epsilon<W>) / 16 : 0;
      eliminate(t, shift, block, column);
      C next{};
      C after_next{};
      for (int i = t.side - 1; i >= 0; --i) {
        C const x =
            load(i, 2, column) - load(i, 1, column) * after_next - load(i, 0, column) * next;
        Lanes::store(block.at(i, column), (omega * x).re + floor);
        after_next = next;
        next = x;
      }
    });
  }

 private:
  /// Three neighbouring coefficients of an equation, and its right-hand side.
  struct Equation {
    C first, second, third, right;
  };

  /// Leaves row i as xᵢ + a xᵢ₊₁ + b xᵢ₊₂ = y, with a, b and y in its three slots.
  CCNN_HD CCNN_INLINE void eliminate(Tridiagonal<W> const& t, C shift,
                                     VectorBlock<Lanes> const& block, int column) const {
    auto const coupling = [&](int i) { return C{V{} - t.off_diagonal[i], V{}}; };
    auto const diagonal = [&](int i) { return C{shift.re - t.diagonal[i], shift.im}; };
    auto const right = [&](int i) { return C{Lanes::load(block.at(i, column)), V{}}; };
    Equation held{diagonal(0), coupling(0), {}, right(0)};
    for (int i = 0; i < t.side; ++i) {
      int const below =
          smaller(i + 1, t.side - 1);  // The last coupling is 0, so that never pivots.
      Equation const fresh{coupling(i), diagonal(below), coupling(below), right(below)};
      auto const swap = held.first.squared_norm() < fresh.first.re * fresh.first.re;
      Equation const pivot = choose(swap, fresh, held);
      Equation const other = choose(swap, held, fresh);
      C const scale = inverse(pivot.first);
      C const a = pivot.second * scale;
      C const b = pivot.third * scale;
      C const y = pivot.right * scale;
      store(i, 0, column, a);
      store(i, 1, column, b);
      store(i, 2, column, y);
      held = Equation{other.second - other.first * a, other.third - other.first * b, C{},
                      other.right - other.first * y};
    }
  }

  CCNN_HD CCNN_INLINE static C inverse(C z) {
    V const scale = 1 / (z.squared_norm() + smallest_normal<W>);
    return {z.re * scale, -z.im * scale};
  }

  CCNN_HD CCNN_INLINE static C choose(auto mask, C a, C b) {
    return {mask ? a.re : b.re, mask ? a.im : b.im};
  }

  CCNN_HD CCNN_INLINE static Equation choose(auto mask, Equation const& a, Equation const& b) {
    return {choose(mask, a.first, b.first), choose(mask, a.second, b.second),
            choose(mask, a.third, b.third), choose(mask, a.right, b.right)};
  }

  [[nodiscard]] CCNN_HD W* slot(int row, int which, int column) const {
    return rows_ + (row * 6 + 2 * which) * pitch_ + column;
  }

  [[nodiscard]] CCNN_HD CCNN_INLINE C load(int row, int which, int column) const {
    return {Lanes::load(slot(row, which, column)), Lanes::load(slot(row, which, column) + pitch_)};
  }

  CCNN_HD CCNN_INLINE void store(int row, int which, int column, C z) const {
    Lanes::store(slot(row, which, column), z.re);
    Lanes::store(slot(row, which, column) + pitch_, z.im);
  }

  int pitch_;
  W* rows_;  ///< (side, 3, real and imaginary, pitch)
};

}  // namespace grassmann::detail
