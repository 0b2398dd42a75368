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
    return side * (2 + k) + ReflectorLayout<most_grouped>::size(static_cast<int>(side));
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
  using V = typename Lanes::Vector;
  static constexpr int group = Lanes::group;
  using Layout = ReflectorLayout<group>;

 public:
  CCNN_HD BasisChange(auto& memory, int side)
      : side_(side),
        staged_(Lanes::stages_reflectors ? memory.template take<W>(Layout::size(side)) : nullptr) {}

  CCNN_HD void run(auto& team, W const* reflectors, VectorBlock<Lanes> const& block,
                   bool transposed) const {
    if constexpr (Lanes::stages_reflectors) {
      team.each(Layout::size(side_), [&](int i) { staged_[i] = reflectors[i]; });
      reflectors = staged_;
    }
    if constexpr (requires { Lanes::reflect(reflectors, block, side_, transposed); })
      return Lanes::reflect(reflectors, block, side_, transposed);
    int const groups = Layout::groups(side_);
    for (int step = 0; step < groups; ++step) {
      int const index = transposed ? groups - 1 - step : step;
      int const length = Layout::length(index);
      W const* const first = reflectors + Layout::start(index);
      block.deflate(
          team, smaller(length, side_),
          [=](int member, int row) { return first[member * length + row]; },
          [=](V(&amounts)[group]) { Layout::couple(reflectors, index, transposed, amounts); });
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
