// The gradient of pooling on a CPU, for a map whose spectrum is plain; ../../gradient.hpp has the
// formula, in which T is the matrix of the second term's coefficients. For a tall map, UᵀA = ΣVᵀ
// and tᵢ = (λᵢ − AᵀA)⁺ Aᵀūᵢ off the kept vectors, which saves most of the passes over the map:
//
//   Ā = [(Ū + A t) Σ⁻¹ + U (2 T Σ − M Σ⁻¹)] Vᵀ + U tᵀ
//
// With a gradient V̄ too, it is the formula of ../triplets.hpp, and a square map counts as tall.
#pragma once

#include "grassmann/svd/detail/cpu/finish.hpp"
#include "grassmann/svd/detail/unit_range.hpp"

namespace grassmann::detail::inline CCNN_ISA::dense {

/// is_usual(), of a size's square.
template <class E>
Mask<E> is_usual_square(E x) {
  return constant<E>(1 / square(most_usual)) <= x && x <= constant<E>(square(most_usual));
}

/// over_gap(twist, values[j], values[i]) for each entry (j, i) of M, or 0 where the twist is only
/// rounding. `squares` is ‖Ū‖².
template <class E>
Matrix<E> turns_from(Scratch<E>& results, Matrix<E> const& overlap, E squares, E const* values,
                     auto const& over_gap) {
  Index const k = overlap.extent(0);
  auto const turns = results.like(overlap);
  copy(overlap.transposed(), turns);
  E* const diagonal = Scratch<E>(results).entries(k);
  for (Index j = 0; j < k; ++j) diagonal[j] = overlap(j, j);
  Pack<E> const usual = root(squares / static_cast<Scalar<E>>(k)) - Pack<E>{};
  for (Index j = 0; j < k; ++j) {
    auto const turn = [=, own = values[j] - Pack<E>{}, size = diagonal[j] - Pack<E>{}](
                          auto entry, auto mirrored, auto other, auto other_size) {
      auto const twist = (entry - mirrored) / 2;
      return is_more_than_rounding<Scalar<E>>(twist, usual, size, other_size)
                 ? over_gap(twist, own, other)
                 : Pack<E>{};
    };
    transform(k, &turns(j, 0), turn, &overlap(j, 0), &turns(j, 0), values, diagonal);
  }
  return turns;
}

template <class E>
struct PlainGradient {
  ccnn::Cpu const& backend;
  Matrix<E> a;
  Matrix<E> u;
  Matrix<E> v;               ///< (side, k), of a tall map.
  E const* values;           ///< The k singular values.
  Matrix<E> gradient;        ///< Ū, with no gaps.
  E const* values_gradient;  ///< Or null.
  Matrix<E> right_gradient;  ///< V̄, with no gaps, or empty.

  /// resolve(columns) replaces each rᵢ of (side, k) by (λᵢ − G)⁺ rᵢ off the kept vectors. It writes
  /// nothing unless the gradients are of a usual size. The result has a dense axis.
  Mask<E> run(Scratch<E> scratch, auto const& resolve, Matrix<E> const& result) const {
    Index const k = u.extent(1);
    E squares = squared_norm(gradient);
    Mask<E> holds = is_usual_or_zero(gradient.size(), gradient.data(), squares);
    if (!right_gradient.empty()) {
      E const more = squared_norm(right_gradient);
      holds = holds && is_usual_or_zero(right_gradient.size(), right_gradient.data(), more);
      squares += more;
    }
    if (values_gradient != nullptr)
      holds =
          holds && is_usual_or_zero(k, values_gradient, dot(k, values_gradient, values_gradient));
    if (!any(holds)) return holds;
    auto const overlap = product(scratch, u.transposed(), gradient);
    auto const turns = right_gradient.empty() ? find_turns(scratch, overlap, squares)
                                              : find_joint_turns(scratch, overlap, squares);
    if (a.extent(1) < a.extent(0) || !right_gradient.empty()) {
      spread_over_tall(scratch, resolve, overlap, turns, result);
    } else {
      spread_over_wide(scratch, resolve, turns, result);
    }
    return holds;
  }

  static Mask<E> is_usual_or_zero(Index count, E const* entries, E squares) {
    Mask<E> const holds = is_usual_square(squares);
    if (all(holds)) return holds;
    return holds || sum_of(count, [](auto x) { return magnitude(x); }, entries) == 0;
  }

  Matrix<E> find_turns(Scratch<E>& scratch, Matrix<E> const& overlap, E squares) const {
    auto const turns = turns_from(
        scratch, overlap, squares, values,
        [](auto twist, auto own, auto other) { return twist / ((other - own) * (other + own)); });
    for (Index j = 0; j < turns.extent(0) && values_gradient != nullptr; ++j)
      turns(j, j) = values_gradient[j] / (2 * values[j]);
    return turns;
  }

  /// The T for which 2 T Σ is the K of both sides' vectors.
  Matrix<E> find_joint_turns(Scratch<E>& scratch, Matrix<E> const& overlap, E squares) const {
    auto const right = product(scratch, v.transposed(), right_gradient);
    auto const joint = scratch.like(right);
    transform(joint, [](auto m, auto n) { return m + n; }, overlap, right);
    auto const turns = find_turns(scratch, joint, squares);
    symmetrise(scratch, right, -1);
    for (Index j = 0; j < right.extent(0); ++j) {
      auto const less = [own = values[j]](auto turn, auto twist, auto other) {
        return turn - twist / (other * (other + own));
      };
      transform(right.extent(1), &turns(j, 0), less, &turns(j, 0), &right(j, 0), values);
    }
    return turns;
  }

  void spread_over_wide(Scratch<E> scratch, auto const& resolve, Matrix<E> const& turns,
                        Matrix<E> const& result) const {
    Index const c = a.extent(0);
    Index const k = u.extent(1);
    auto const z = scratch.take(c, k);
    if (k < c) {
      copy(gradient, z);
      resolve(z);
    }
    multiply(u, turns, z, 1, k < c ? z.data() : nullptr);
    if (c * (a.extent(1) + k) <= 4 * k * a.extent(1)) {
      auto const symmetric = product(scratch, z, u.transposed());
      symmetrise(scratch, symmetric);
      return multiply_on(backend, symmetric, a, result, 2);
    }
    auto const joined = scratch.take(3 * k, c).transposed();  // [U Z U]
    for (Index third = 0; third < 3; ++third)
      copy(third == 1 ? z : u, block(joined, 0, third * k, c, k));
    auto const along = scratch.take(2 * k, a.extent(1));
    multiply_on(backend, block(joined, 0, 0, c, 2 * k).transposed(), a, along);
    multiply_on(backend, block(joined, 0, k, c, 2 * k), along, result);
  }

  void spread_over_tall(Scratch<E> scratch, auto const& resolve, Matrix<E> const& overlap,
                        Matrix<E> const& turns, Matrix<E> const& result) const {
    Index const c = a.extent(0);
    Index const side = a.extent(1);
    Index const k = u.extent(1);
    E* const inverses = scratch.entries(k);
    for (Index j = 0; j < k; ++j) inverses[j] = 1 / values[j];
    for (Index j = 0; j < k; ++j) {
      auto const of_basis = [](auto turn, auto m, auto value, auto inverse) {
        return 2 * turn * value - m * inverse;
      };
      transform(k, &turns(j, 0), of_basis, &turns(j, 0), &overlap(j, 0), values, inverses);
    }
    // Ā = [Ū + A t, U] [V Σ⁻¹, V Kᵀ + t]ᵀ, where K is what `turns` now holds.
    auto const of_gradient = scratch.take(side, k);
    auto const of_basis = scratch.take(side, k);
    auto const t = scratch.take(side, k);
    copy(v, of_gradient);
    scale_columns(of_gradient, inverses);
    if (k < side) {
      if (!right_gradient.empty()) {
        copy(right_gradient, t);
        scale_columns(t, values);
      }
      multiply_on(backend, a.transposed(), gradient, t, 1,
                  right_gradient.empty() ? nullptr : t.data());
      resolve(t);
    }
    multiply(v, turns.transposed(), of_basis, 1, k < side ? t.data() : nullptr);
    auto sum = gradient;
    if (k < side) {
      sum = scratch.like(gradient);
      multiply_on(backend, a, t, sum, 1, gradient.data());
    }
    if (!Real<E> || side <= 2 * k || runs_by_columns(result) != runs_by_columns(sum)) {
      multiply_on(backend, sum, of_gradient.transposed(), result);
      return multiply_on(backend, u, of_basis.transposed(), result, 1, result.data());
    }
    // One product writes a large result once.
    auto const left = laid_out(scratch.entries(2 * sum.size()), {c, 2 * k}, runs_by_columns(sum));
    auto const right = scratch.take(2 * k, side);
    copy(sum, block(left, 0, 0, c, k));
    copy(u, block(left, 0, k, c, k));
    copy(of_gradient.transposed(), block(right, 0, 0, k, side));
    copy(of_basis.transposed(), block(right, k, 0, k, side));
    multiply_on(backend, left, right, result);
  }
};

}  // namespace grassmann::detail::inline CCNN_ISA::dense
