// Functions of square matrices by matrix products alone, which at these sizes are many times as
// fast as an eigensolver.
#pragma once

#include <array>

#include "grassmann/svd/detail/cpu/dense/cholesky.hpp"

namespace grassmann::detail::inline CCNN_ISA::dense {

/// Σ aₙ xⁿ, with a₀ = 1.
struct Series {
  std::array<double, 60> coefficients{1};

  /// ratio(n) = aₙ / aₙ₋₁
  template <class Ratio>
  explicit constexpr Series(Ratio ratio) {
    for (std::size_t n = 1; n < coefficients.size(); ++n)
      coefficients[n] = coefficients[n - 1] * ratio(static_cast<double>(n));
  }

  [[nodiscard]] double operator[](int n) const { return coefficients.data()[n]; }

  /// The terms that count in T, where |x| is at most the bound.
  template <Real T>
  [[nodiscard]] int terms(double bound) const {
    int n = 2;
    double power = square(bound);
    while (std::abs((*this)[n]) * power > epsilon<T> / 4 && n + 1 < std::ssize(coefficients)) {
      power *= bound;
      ++n;
    }
    return n;
  }
};

/// Series of a symmetric matrix by Paterson and Stockmeyer's rule, in about 2 √terms products.
template <class E>
class Powers {
 public:
  Powers(Scratch<E>& scratch, Matrix<E> const& x, int terms)
      : terms_(terms), powers_{x}, spare_(scratch.like(x)) {
    for (; count_ < most && count_ * (count_ + 1) < terms; ++count_) {
      powers_[count_] = scratch.like(x);
      multiply_symmetric(powers_[count_ - 1], x, powers_[count_]);
    }
  }

  /// The series without its first term, 1.
  void evaluate(Series const& series, Matrix<E> const& result) const {
    auto const coefficient = [&](int n) { return constant<E>(series[n]); };
    int const groups = divide_up(terms_ - 1, count_);
    for (int group = groups - 1; group >= 0; --group) {
      // The sum so far takes turns between two matrices, and ends in the result.
      auto const& sum = group % 2 == 0 ? result : spare_;
      int const first = group * count_;
      if (group + 1 == groups) {
        transform(sum, [] { return Pack<E>{}; });
      } else {
        multiply_symmetric(group % 2 == 0 ? spare_ : result, powers_[count_ - 1], sum);
      }
      for (int n = std::min(count_, terms_ - 1 - first); n > 0; --n)
        subtract(sum.size(), sum.data(), -coefficient(first + n), powers_[n - 1].data());
    }
  }

 private:
  static constexpr int most = 6;

  int terms_;
  int count_ = 1;
  Matrix<E> powers_[most];  ///< x, x², …
  Matrix<E> spare_;
};

/// Divides a bound until it is at most the limit, and returns how often.
inline int reduce_to(double limit, double divisor, double& bound) {
  int count = 0;
  for (; bound > limit; ++count) bound /= divisor;
  return count;
}

/// Of Θ = √s.
template <class E>
struct Turn {
  Matrix<E> versine;  ///< I − cos Θ
  Matrix<E> sinc;     ///< Θ⁻¹ sin Θ
  Mask<E> holds;
};

/// By series for a fraction of Θ, and then the formulas for twice an angle. It overwrites s, which
/// is semidefinite, and gives up on angles so large that their squares cost digits.
template <class E>
Turn<E> turn_by_root(Scratch<E>& results, Matrix<E> const& s) {
  static constexpr Series cosine([](double n) { return -1 / ((2 * n - 1) * 2 * n); });
  static constexpr Series sinc([](double n) { return -1 / (2 * n * (2 * n + 1)); });
  E const bounds = spectral_bound(s);
  Turn<E> const turn{results.like(s), results.like(s), bounds <= 256};
  if (!any(turn.holds)) return turn;
  double bound = largest_of(turn.holds ? bounds : E{});
  int doublings = reduce_to(4, 4, bound);
  if (doublings > 0) scale(s, constant<E>(1.0 / (1 << 2 * doublings)));

  Scratch<E> scratch = results;
  Powers<E> const powers(scratch, s, cosine.terms<Scalar<E>>(bound));
  powers.evaluate(cosine, turn.versine);
  powers.evaluate(sinc, turn.sinc);
  scale(turn.versine, constant<E>(-1));
  add_to_diagonal(turn.sinc, constant<E>(1));
  for (; doublings > 0; --doublings) {
    multiply_symmetric(turn.sinc, turn.versine, s);
    transform(turn.sinc, [](auto x, auto y) { return x - y; }, turn.sinc, s);
    multiply_symmetric(turn.versine, turn.versine, s);
    transform(turn.versine, [](auto x, auto y) { return 4 * x - 2 * y; }, turn.versine, s);
  }
  return turn;
}

/// A lower bound on the eigenvalues of a Gram matrix, given an upper one. Rounding may make it
/// wrong where it is under eps times that.
template <class E>
E least_eigenvalue(Scratch<E> scratch, Matrix<E> const& g, E upper) {
  auto const work = scratch.like(g);
  copy(g, work);
  add_to_diagonal(work, -upper);
  E const by_gershgorin = larger(upper - spectral_bound(work), rounding<E> * upper);
  if (all(by_gershgorin > upper / 16)) return by_gershgorin;
  inverse_cholesky(scratch, g, work);
  return larger(by_gershgorin, 1 / squared_norm(work));
}

/// Replaces a square matrix by the nearest orthogonal one, by Newton and Schulz's iteration
/// M ← α M (3 − α² MᵀM) / 2. With the singular values in ℓ … 1, the best α maps both ends to the
/// same value. It gives up on a singular matrix.
template <class E>
Mask<E> polar_factor(Scratch<E> scratch, Matrix<E> const& m) {
  constexpr int most_rounds = 32;
  if (m.size() == 1)
    return is_in_range(
        square(std::exchange(m(0, 0), m(0, 0) < 0 ? constant<E>(-1) : constant<E>(1))));
  auto const g = gram(scratch, m);
  E const upper = spectral_bound(g);
  Mask<E> holds = is_in_range(upper);
  E least = root(smaller(least_eigenvalue(scratch, g, upper) / upper, constant<E>(1)));
  E unit = 1 / root(upper);
  Matrix<E> source = m;
  Matrix<E> target = scratch.like(m);
  Mask<E> is_last = !holds;
  for (int round = 0; round < most_rounds && !all(is_last); ++round) {
    if (round > 0) {
      multiply_symmetric(source.transposed(), source, g);
      add_to_diagonal(g, constant<E>(-1));
      E const squared_error = squared_norm(g);
      add_to_diagonal(g, constant<E>(1));
      is_last = !holds || squared_error < rounding<E>;
      least = larger(least, 1 - root(squared_error));
    }
    // A large singular value that was mapped to nearly 0 would lose its digits.
    E const aimed = larger(least, constant<E>(0.05));
    E const alpha = root(3 / (1 + aimed + square(aimed)));
    E const stretch = alpha * std::exchange(unit, constant<E>(1));
    scale(g, -stretch * square(stretch) / 2);
    add_to_diagonal(g, 3 * stretch / 2);
    multiply(source, g, target);
    std::swap(source, target);
    least = smaller(alpha * least * (3 - square(alpha * least)) / 2, constant<E>(1));
  }
  if (source.data() != m.data()) copy(source, m);
  return holds && is_last;
}

}  // namespace grassmann::detail::inline CCNN_ISA::dense
