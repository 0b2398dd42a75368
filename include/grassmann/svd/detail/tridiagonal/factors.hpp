// The factors G = Q T Qᵀ that the tuned solver's two kernels share. In each, one team takes one
// matrix from start to finish, in the working precision W. `Tuning` supplies the lanes and the
// front end, which are all that differs between a CPU and a GPU.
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
    return side * (2 + k) + side * (side + 1) / 2;
  }

  CCNN_HD SavedFactors(double* state, int side, int k)
      : diagonal(reinterpret_cast<W*>(state)),
        off_diagonal(diagonal + side),
        vectors(off_diagonal + side),
        reflectors(vectors + side * k) {}
};

/// Applies Q or Qᵀ to a block.
template <class Lanes>
class BasisChange {
  using W = typename Lanes::Scalar;

 public:
  CCNN_HD BasisChange(auto& memory, int side)
      : side_(side),
        staged_(Lanes::stages_reflectors ? memory.template take<W>(reflector_offset(side + 1))
                                         : nullptr) {}

  CCNN_HD void run(auto& team, W const* reflectors, VectorBlock<Lanes> const& block,
                   bool transposed) const {
    if constexpr (Lanes::stages_reflectors) {
      team.each(reflector_offset(side_ + 1), [&](int i) { staged_[i] = reflectors[i]; });
      reflectors = staged_;
    }
    for (int step = 1; step <= side_; ++step) {
      int const m = transposed ? side_ + 1 - step : step;
      block.deflate(team, reflectors + reflector_offset(m), 1, m);
    }
  }

 private:
  int side_;
  W* staged_;
};

/// The arrays that both kernels use once T is known.
template <class Lanes>
struct EigenArrays {
  using W = typename Lanes::Scalar;
  VectorBlock<Lanes> block;
  W* values;
  W* dampings;
  ShiftedSolve<Lanes> solve;
  BasisChange<Lanes> basis;

  CCNN_HD EigenArrays(auto& memory, int side, int k)
      : block(memory, side, k),
        values(memory.template take<W>(block.pitch() + 1)),
        dampings(memory.template take<W>(block.pitch())),
        solve(stage_in<ShiftedSolve<Lanes>>(memory, side, block.pitch())),
        basis(stage_in<BasisChange<Lanes>>(memory, side)) {}
};

}  // namespace grassmann::detail
