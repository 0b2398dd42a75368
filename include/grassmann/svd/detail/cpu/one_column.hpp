// One more column for a tracked subspace on a CPU, by Brand's update. With x = U p + ρ r, where r
// is a unit vector outside U,
//
//   [U S, x] = [U r] K,    K = [S p; 0 ρ]
//
// So only K is decomposed, and its left vectors turn [U r]. Each update adds a rounding to UᵀU.
#pragma once

#include "grassmann/svd/subspace.hpp"

namespace grassmann::detail::inline CCNN_ISA::dense {

/// Takes U out of the last column of `stack` = [U x], and returns ρ. A residual that is only
/// rounding becomes zeros.
inline double split_column(Scratch<double> scratch, Matrix<double> const& stack, double squares,
                           double* p) {
  Index const c = stack.extent(0);
  Index const k = stack.extent(1) - 1;
  auto const u = block(stack, 0, 0, c, k);
  auto const x = block(stack, 0, k, c, 1);
  auto const along = scratch.take(k, 1);
  double const least = square(epsilon<double>) * squares;
  std::fill_n(p, k, 0.0);
  for (int round = 0; round < 2; ++round) {
    multiply(u.transposed(), x, along);
    multiply(u, along, x, -1, x.data());
    for (Index j = 0; j < k; ++j) p[j] += along(j, 0);
    double const before = std::exchange(squares, squared_norm(x));
    if (squares > before / 2 && squares > least) return std::sqrt(squares);
  }
  std::fill_n(x.data(), c, 0.0);
  return std::sqrt(least);
}

/// Replaces the first k rows of Kᵀ by K's top left vectors. A step of a long stream leaves K nearly
/// diagonal, and then few rotations are needed.
inline void decompose_core(ccnn::Cpu& backend, Scratch<double> scratch, Matrix<double> const& rows,
                           double* values) {
  Index const side = rows.extent(0);
  Index const k = side - 1;
  if (side > most_small_side) {
    Workspace memory(backend);
    auto const vectors = scratch.take(side, k);
    auto const found =
        top_subspace(backend, rows.transposed().repeated(1), vectors.repeated(1), memory);
    grassmann::singular_values(backend, found, Matrix<double>(values, {1, k}));
    return copy(vectors.transposed(), block(rows, 0, 0, k, side));
  }
  orthogonalise_rows<most_small_side>(rows);
  double norms[most_small_side];
  for (Index i = 0; i < side; ++i) {
    norms[i] = 0;
    for (Index j = 0; j < side; ++j) norms[i] += square(rows(i, j));
    for (Index j = i; j > 0 && norms[j] > norms[j - 1]; --j) {
      std::swap(norms[j], norms[j - 1]);
      std::swap_ranges(&rows(j, 0), &rows(j, 0) + side, &rows(j - 1, 0));
    }
  }
  for (Index i = 0; i < k; ++i) {
    values[i] = std::sqrt(norms[i]);
    for (Index j = 0; j < side; ++j) rows(i, j) *= 1 / values[i];
  }
}

/// `stack` is [U x] and `result` is (c, k), both by columns. `kept` is √forgetting. Returns false,
/// with nothing changed, unless the values and the column are all well within range of each other.
inline bool add_column(ccnn::Cpu& backend, Matrix<double> const& stack, double* values, double kept,
                       Matrix<double> const& result) {
  constexpr double least_share = 1e-14;
  Index const k = result.extent(1);
  double const squares = squared_norm(block(stack, 0, k, stack.extent(0), 1));
  double const size = larger(kept * values[0], std::sqrt(squares));
  if (!(is_in_range(squares) && kept * values[k - 1] > least_share * size)) return false;
  Workspace memory(backend);
  auto scratch = reserve<double>(memory, 2, {k + 1, k + 1}, 0, {});
  auto const core = scratch.take(k + 1, k + 1);
  transform(core, [] { return Pack<double>{}; });
  for (Index j = 0; j < k; ++j) core(j, j) = kept * values[j];
  double const rho = core(k, k) = split_column(scratch, stack, squares, &core(k, 0));
  scale(core, 1 / size);
  decompose_core(backend, scratch, core, values);
  for (Index j = 0; j < k; ++j) {
    values[j] *= size;
    core(j, k) /= rho;
  }
  multiply(stack, block(core, 0, 0, k, k + 1).transposed(), result);
  return true;
}

}  // namespace grassmann::detail::inline CCNN_ISA::dense
