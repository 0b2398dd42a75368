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

 public:
  CCNN_HD Bisection(auto& memory, int side, int wanted, int workers)
      : wanted_(wanted),
        probes_(larger(1, workers * group / wanted)),
        lanes_(round_up(wanted * probes_, group)),
        squares_(memory.template take<W>(side)),
        shifts_(memory.template take<W>(lanes_)),
        counts_(memory.template take<W>(lanes_)) {}

  /// The first eigenvalue lies in spike … spike + bound and, by interlacing, the rest in 0 … bound.
  CCNN_HD void run(auto& team, Tridiagonal<W> const& t, W spike, W bound, W* values) const {
    // A floor on the squares turns a zero pivot into an infinity, which the count survives.
    W const floor = square(epsilon<W> * bound / 16);
    team.each(t.side, [&](int i) {
      squares_[i] = i == 0 ? 0 : larger(square(t.off_diagonal[i - 1]), floor);
    });
    team.each(wanted_, [&](int i) { values[i] = i == 0 ? spike : 0; });
    team.each(lanes_, [&](int lane) { shifts_[lane] = bound; });

    W step = bound;
    while (step > epsilon<W> * bound / 2) {
      step /= static_cast<W>(probes_ + 1);
      team.each(wanted_, probes_, [&](int i, int probe) {
        shifts_[i * probes_ + probe] = values[i] + step * static_cast<W>(probe + 1);
      });
      team.each(lanes_ / group, [&](int worker) { count_above(t, worker * group); });
      team.each(wanted_, [&](int i) {
        int passed = 0;
        for (int probe = 0; probe < probes_; ++probe)
          passed += counts_[i * probes_ + probe] > static_cast<W>(i) ? 1 : 0;
        values[i] += step * static_cast<W>(passed);
      });
    }
  }

 private:
  /// The eigenvalues not below a shift number as many as the pivots of T − shift that are not
  /// negative. Each pivot waits for a division, so independent chains run side by side.
  CCNN_HD void count_above(Tridiagonal<W> const& t, int first) const {
    V shift[Lanes::chains];
    V pivot[Lanes::chains];
    V count[Lanes::chains]{};
    CCNN_UNROLL
    for (int c = 0; c < Lanes::chains; ++c) {
      shift[c] = Lanes::load(shifts_ + first + c * Lanes::width);
      pivot[c] = V{} + 1;
    }
    for (int i = 0; i < t.side; ++i) {
      CCNN_UNROLL
      for (int c = 0; c < Lanes::chains; ++c) {
        pivot[c] = (t.diagonal[i] - shift[c]) - squares_[i] / pivot[c];
        count[c] = pivot[c] < 0 ? count[c] : count[c] + 1;
      }
    }
    CCNN_UNROLL
    for (int c = 0; c < Lanes::chains; ++c)
      Lanes::store(counts_ + first + c * Lanes::width, count[c]);
  }

  int wanted_;
  int probes_;  ///< For each eigenvalue.
  int lanes_;
  W* squares_;
  W* shifts_;
  W* counts_;
};

}  // namespace grassmann::detail
