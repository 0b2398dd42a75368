// The factors G = Q T Qᵀ that TopK's two kernels share. In each, one team takes one
// matrix from start to finish, in the working precision W. `Tuning` supplies the lanes, and a
// class for each step that differs between a CPU and a GPU.
#pragma once

#include "ccnn/backend/detail/team_memory.hpp"
#include "grassmann/svd/detail/tridiagonal/shifted_solve.hpp"

namespace grassmann::detail {

/// What decompose leaves of one sample for resolve.
template <Real W>
struct SavedFactors {
  W* diagonal;
  W* off_diagonal;
  W* vectors;  ///< (side, k): the eigenvectors of T
  W* reflectors;

  [[nodiscard]] static Index size(Index side, Index k) {
    return side * (2 + k) + ReflectorLayout<most_grouped>::size(static_cast<int>(side));
  }

  CCNN_HD SavedFactors(double* state, int side, int k)
      : diagonal(reinterpret_cast<W*>(state)),
        off_diagonal(diagonal + side),
        vectors(off_diagonal + side),
        reflectors(vectors + side * k) {}
};

/// The arrays that both kernels use once T is known.
template <class Tuning, Real W>
struct EigenArrays {
  using Lanes = typename Tuning::template Lanes<W>;
  using BasisChange = typename Tuning::template BasisChange<W>;
  VectorBlock<Lanes> block;
  W* values;
  W* dampings;
  ShiftedSolve<Lanes> solve;
  BasisChange basis;  ///< Applies Q or Qᵀ to the block.

  CCNN_HD EigenArrays(auto& memory, int side, int k)
      : block(memory, side, k),
        values(memory.template take<W>(block.pitch() + 1)),
        dampings(memory.template take<W>(block.pitch())),
        solve(stage_in<ShiftedSolve<Lanes>>(memory, side, block.pitch())),
        basis(stage_in<BasisChange>(memory, side)) {}
};

}  // namespace grassmann::detail
