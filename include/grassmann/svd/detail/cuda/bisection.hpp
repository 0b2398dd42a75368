// The top eigenvalues of a tridiagonal matrix by multisection on Sturm counts. All eigenvalues and
// several probes of each share the workers.
#pragma once

#include "grassmann/svd/detail/tridiagonal/reflection.hpp"

namespace grassmann::detail {

template <Real W>
class Bisection {
  /// The minors are brought back to size after this many rows. With the bound at `unit` and the
  /// first eigenvalue under 2¹⁷ bounds, that many can neither overflow nor vanish in float.
  static constexpr int run_of_rows = 4;
  static constexpr W unit = 256;

 public:
  CCNN_HD Bisection(auto& memory, int side, int wanted, int workers)
      : wanted_(wanted),
        probes_(larger(1, workers / wanted)),
        diagonal_(memory.template take<W>(side)),
        squares_(memory.template take<W>(side)),
        counts_(memory.template take<int>(wanted * probes_)) {}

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

    W step = bound;
    while (step > epsilon<W> * bound / 2) {
      step /= static_cast<W>(probes_ + 1);
      team.each(probes_, wanted_, [&](int probe, int i) {
        counts_[probe * wanted_ + i] =
            count_above(t.side, scale * (values[i] + step * static_cast<W>(probe + 1)));
      });
      team.each(wanted_, [&](int i) {
        int passed = 0;
        for (int probe = 0; probe < probes_; ++probe)
          passed += counts_[probe * wanted_ + i] > i ? 1 : 0;
        values[i] += step * static_cast<W>(passed);
      });
    }
  }

 private:
  /// The eigenvalues above a shift number as many as the leading minors of T − shift that have the
  /// sign of the one before.
  [[nodiscard]] CCNN_HD int count_above(int side, W shift) const {
    W minor = 1;
    W previous = 0;
    bool is_negative = false;  // Even if the minor has underflowed since.
    int count = 0;
    for (int i = 0; i < side; ++i) {
      W const next = (diagonal_[i] - shift) * minor - squares_[i] * previous;
      count += (next < 0) == is_negative ? 1 : 0;
      is_negative = next < 0;
      previous = minor;
      minor = next;
      if (i % run_of_rows != run_of_rows - 1) continue;
      W const inverse = 1 / (std::abs(minor) + std::abs(previous));
      minor *= inverse;
      previous *= inverse;
    }
    return count;
  }

  int wanted_;
  int probes_;  ///< For each eigenvalue.
  W* diagonal_;
  W* squares_;
  int* counts_;
};

}  // namespace grassmann::detail
