// One more column for a tracked subspace on a CPU, by Brand's update. With x = U p + ρ r, where r
// is a unit vector outside U, and z = (p, ρ):
//
//   U S² Uᵀ + x xᵀ = [U r] (diag(S², 0) + z zᵀ) [U r]ᵀ
//
// So the eigenvectors of the middle matrix turn [U r]. Each update adds a rounding to UᵀU.
#pragma once

#include "grassmann/svd/detail/cpu/dense/secular.hpp"
#include "grassmann/svd/detail/eigen_arguments.hpp"

namespace grassmann::detail::inline CCNN_ISA::dense {

/// Takes U p out of x, refines p, and returns ρ². A residual that is only rounding becomes zeros.
inline double take_residual(Scratch<double> scratch, Matrix<double> const& u,
                            Matrix<double> const& x, Matrix<double> const& p) {
  auto const more = scratch.like(p);
  multiply(u, p, x, -1, x.data());
  double const before = squared_norm(x);
  multiply(u.transposed(), x, more);
  multiply(u, more, x, -1, x.data());
  subtract(p.size(), p.data(), -1.0, more.data());
  if (double const squares = squared_norm(x); squares > before / 2) return squares;
  std::fill_n(x.data(), x.size(), 0.0);
  return 0;
}

/// `stack` is [U x] and `result` is (c, k), both by columns. `kept` is √forgetting. It may
/// overwrite x. Returns false, with U and the values unchanged, if their sizes are extreme or the
/// core's solver gives up.
inline bool add_column(Matrix<double> const& stack, double* values, double kept,
                       Matrix<double> const& result) {
  constexpr double eps = epsilon<double>;
  Index const k = result.extent(1);
  auto const u = block(stack, 0, 0, stack.extent(0), k);
  auto const x = block(stack, 0, k, stack.extent(0), 1);
  double const squares = squared_norm(x);
  double const least = square(kept * values[k - 1]);
  double const size = square(kept * values[0]) + squares;
  if (!is_in_range(size) || least <= square(64 * eps) * size) return false;

  Index const bytes =
      2 * Scratch<double>::bytes_for(k + 1, k) + 4 * Scratch<double>::bytes_for(1, k + 1);
  CallMemory const memory(bytes);
  Scratch<double> scratch(memory.data(), bytes);
  double* const d = scratch.entries(k + 1);
  double* const z = scratch.entries(k + 1);
  Matrix<double> const p(z, {k, 1});
  multiply(u.transposed(), x, p);
  // Without the residual itself, UᵀU gets an error of eps · ‖x‖² / σₖ².
  bool const takes_residual = squares > 16 * least;
  z[k] = std::sqrt(takes_residual ? take_residual(scratch, u, x, p)
                                  : larger(squares - dot(k, z, z), 0.0));

  // Changes within rounding part the equal d, and keep z from 0.
  double const unit = 1 / std::sqrt(size);
  double const floor = eps / 16 * kept * values[k - 1];
  for (Index j = 0; j <= k; ++j) {
    d[j] =
        j < k ? smaller(square(unit * kept * values[j]), j > 0 ? (1 - 4 * eps) * d[j - 1] : 1) : 0;
    z[j] = unit * (std::abs(z[j]) > floor ? z[j] : floor);
  }
  double* const found = scratch.padded(1, k).data();
  auto const turn = scratch.padded(k + 1, k);
  if (!RankOneUpdate(d, z, k + 1).solve(scratch, found, turn)) return false;

  transform(k, values, [=](auto value) { return root(size * value); }, found);
  scale(block(turn, k, 0, 1, k), 1 / z[k]);
  for (Index j = 0; j < k && !takes_residual; ++j)
    subtract(turn.stride(0), &turn(j, 0), z[j], &turn(k, 0));
  scale(block(turn, k, 0, 1, k), unit);
  multiply(stack, turn, result);
  return true;
}

}  // namespace grassmann::detail::inline CCNN_ISA::dense
