// The top eigenvalues of a tridiagonal matrix by multisection on Sturm counts. All eigenvalues and
// several probes of each share the lanes or the workers.
#pragma once

#include "grassmann/svd/detail/tridiagonal/reflection.hpp"

namespace grassmann::detail {

template <class Lanes>
class Bisection {
  using W = typename Lanes::Scalar;
  using V = typename Lanes::Vector;
  static constexpr int group = Lanes::chains * Lanes::width;  ///< The probes of one worker.

  /// The minors are brought back to size after this many rows. With the bound at `unit` and the
  /// first eigenvalue under 2¹⁷ bounds, that many can neither overflow nor vanish in float.
  static constexpr int run_of_rows = 4;
  static constexpr W unit = 256;

 public:
  CCNN_HD Bisection(auto& memory, int side, int wanted, int workers)
      : wanted_(wanted),
        probes_(larger(1, workers * group / wanted)),
        lanes_(round_up(wanted * probes_, group)),
        diagonal_(memory.template take<W>(side)),
        squares_(memory.template take<W>(side)),
        shifts_(memory.template take<W>(lanes_)),
        counts_(memory.template take<W>(lanes_)) {}

  /// The first eigenvalue lies in spike … spike + bound and, by interlacing, the rest in 0 … bound.
  CCNN_HD void run(auto& team, Tridiagonal<W> const& t, W spike, W bound, W* values) const {
    auto const scale = unit * static_cast<W>(scale_for<W>(bound));
    // With a floor on the squares, two minors in a row are never both zero.
    W const floor = square(epsilon<W> * unit / 16);
    team.each(t.side, [&](int i) {
      diagonal_[i] = scale * t.diagonal[i];
      squares_[i] = i == 0 ? 0 : larger(square(scale * t.off_diagonal[i - 1]), floor);
    });
    team.each(wanted_, [&](int i) { values[i] = i == 0 ? spike : 0; });
    team.each(lanes_, [&](int lane) { shifts_[lane] = unit; });

    W step = bound;
    while (step > epsilon<W> * bound / 2) {
      step /= static_cast<W>(probes_ + 1);
      team.each(probes_, wanted_, [&](int probe, int i) {
        shifts_[probe * wanted_ + i] = scale * (values[i] + step * static_cast<W>(probe + 1));
      });
      team.each(lanes_ / group, [&](int worker) { count_above(t.side, worker * group); });
      team.each(wanted_, [&](int i) {
        int passed = 0;
        for (int probe = 0; probe < probes_; ++probe)
          passed += counts_[probe * wanted_ + i] > static_cast<W>(i) ? 1 : 0;
        values[i] += step * static_cast<W>(passed);
      });
    }
  }

 private:
  /// The eigenvalues above a shift number as many as the leading minors of T − shift that have the
  /// sign of the one before. Each minor waits for the last, so independent chains run side by side.
  CCNN_HD void count_above(int side, int first) const {
    struct Chain {
      V shift, minor, previous, sign;
      V balance;  ///< The agreements less the changes.
    };
    Chain chains[Lanes::chains];
    CCNN_UNROLL
    for (int c = 0; c < Lanes::chains; ++c)
      chains[c] = {Lanes::load(shifts_ + first + c * Lanes::width), V{} + 1, V{}, V{} + 1, V{}};
    for (int i = 0; i < side; ++i) {
      CCNN_UNROLL
      for (Chain& chain : chains) {
        V const next = (diagonal_[i] - chain.shift) * chain.minor - squares_[i] * chain.previous;
        V const sign = next < 0 ? V{} - 1 : V{} + 1;
        chain = {chain.shift, next, chain.minor, sign, chain.balance + sign * chain.sign};
      }
      if (i % run_of_rows != run_of_rows - 1) continue;
      CCNN_UNROLL
      for (Chain& chain : chains) {
        V const inverse = 1 / (chain.sign * chain.minor + Lanes::magnitude(chain.previous));
        chain.minor *= inverse;
        chain.previous *= inverse;
      }
    }
    CCNN_UNROLL
    for (int c = 0; c < Lanes::chains; ++c) {
      Lanes::store(counts_ + first + c * Lanes::width,
                   (chains[c].balance + static_cast<W>(side)) / 2);
    }
  }

  int wanted_;
  int probes_;  ///< For each eigenvalue.
  int lanes_;
  W* diagonal_;
  W* squares_;
  W* shifts_;
  W* counts_;
};

}  // namespace grassmann::detail
