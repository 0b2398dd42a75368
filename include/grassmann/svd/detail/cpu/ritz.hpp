// The steps of refinement.hpp on a CPU, for vectors that need only a small change.
#pragma once

#include "grassmann/svd/detail/cpu/dense/cholesky.hpp"
#include "grassmann/svd/detail/cpu/shared_product.hpp"

namespace grassmann::detail::inline CCNN_ISA::dense {

/// V ← V + correction, made orthonormal. Returns false, with nothing written, if that fails.
template <Real T>
bool add_and_orthonormalise(ccnn::Cpu& backend, Matrix<T> const& v, Matrix<T> const& correction) {
  Workspace memory(backend);
  auto scratch = reserve<T>(memory, 2, v.shape(), 6, {v.extent(1), v.extent(1)});
  auto const sum = scratch.like(correction);
  copy(v, sum);
  transform(sum, [](auto x, auto y) { return x + y; }, sum, correction);
  if (!cholesky_qr(scratch, sum, sum)) return false;
  copy(sum, v);
  return true;
}

/// Turns V (side, k) until the columns of `along` = XᵀV would be orthogonal, and writes their
/// squared norms. Their Gram matrix is graded, so it has the small values' digits. All pairs turn
/// at once, by their angles to first order. Returns false, with nothing written, if an angle is too
/// large for that.
template <Real T>
bool turn_to_first_order(ccnn::Cpu& backend, Matrix<T> const& along, Matrix<T> const& v,
                         T* values) {
  constexpr int most_rounds = 5;
  Index const k = v.extent(1);
  Workspace memory(backend);
  auto scratch = reserve<T>(memory, 2, v.shape(), 12, {k, k});
  auto const g = gram(scratch, along);
  auto const turn = scratch.like(g);
  auto const spare = scratch.like(g);
  Matrix<T> turned = v;
  Matrix<T> const places[] = {scratch.like(v), scratch.like(v)};
  T* const roots = scratch.entries(k);
  for (int round = 0; round < most_rounds; ++round) {
    symmetrise(scratch, g);  // To the bit, or a small gap would make the turn far from skew.
    for (Index i = 0; i < k; ++i) roots[i] = std::sqrt(g(i, i));
    for (Index i = 0; i < k; ++i) {
      auto const angle = [own = roots[i], noise = epsilon<T> * roots[0] / 4](auto entry,
                                                                             auto other) {
        return magnitude(entry) > noise * (other + own) ? entry / ((other - own) * (other + own))
                                                        : Pack<T>{};
      };
      transform(k, &turn(i, 0), angle, &g(i, 0), roots);
      turn(i, i) = 0;
    }
    T const size = spectral_bound(turn);
    if (!std::is_sorted(roots, roots + k, std::greater())) break;
    if (size == 0) {
      copy(turned, v);
      for (Index i = 0; i < k; ++i) values[i] = g(i, i);
      return true;
    }
    add_to_diagonal(turn, T{1});
    if (!(size < 0.2) || (size > 1e-8 && !cholesky_qr(scratch, turn, turn))) break;
    multiply(turned, turn, places[round % 2]);
    turned = places[round % 2];
    multiply(g, turn, spare);
    multiply_symmetric(turn.transposed(), spare, g);
  }
  return false;
}

}  // namespace grassmann::detail::inline CCNN_ISA::dense
