// The tuned solver's two kernels. One team takes one matrix from start to finish, in the working
// precision W. `Tuning` supplies the lanes and the front end, which are all that differs between a
// CPU and a GPU.
#pragma once

#include <cmath>

#include "ccnn/backend/team_memory.hpp"
#include "grassmann/svd/tridiagonal/bisection.hpp"
#include "grassmann/svd/tridiagonal/shifted_solve.hpp"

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

template <class Tuning, class Space, Real T, Real W, bool Spills>
struct DecomposeTeams {
  using Lanes = typename Tuning::template Lanes<W>;
  using FrontEnd = typename Tuning::template FrontEnd<W>;
  static constexpr int most_workers = Tuning::template most_workers<W>;

  Spectrum<Space, T> spectrum;
  int workers;
  TeamMemoryPlan plan{};

  struct Arrays {
    Tridiagonal<W> t;
    FrontEnd front_end;
    EigenArrays<Lanes> eigen;
    Bisection<Lanes> bisection;

    CCNN_HD Arrays(auto memory, DecomposeTeams const& kernel)
        : t(memory, kernel.spectrum.side()),
          front_end(stage_in<FrontEnd>(memory, t.side, kernel.spectrum.rows.extent(2))),
          eigen(memory, t.side, kernel.spectrum.k()),
          bisection(memory, t.side, smaller(kernel.spectrum.k() + 1, t.side), kernel.workers) {}
  };

  /// A float map has two launches. The one in double takes only what the one in float gave up on.
  CCNN_HD void operator()(auto& team) const {
    Index const n = team.index();
    Summary* const summary = spectrum.summaries + n;
    if (!std::same_as<T, W> && !team.read(&summary->in_double)) return;
    Arrays const arrays(TeamMemory<Spills>(plan, team), *this);
    Tridiagonal<W> const& t = arrays.t;
    SavedFactors<W> const saved(&spectrum.state(n, 0), t.side, spectrum.k());

    Reduction<W> const reduction =
        arrays.front_end.run(team, spectrum.rows[n], t, saved.reflectors);
    if (reduction.scale == 0) return write_blank(team, reduction.finite);
    // Gershgorin's bound on T₀. Its floor keeps the squares of what is derived from it normal.
    W const bound = larger(reduction.spike / 65536, team.max(t.side, [&](int i) {
      return std::abs(t.diagonal[i]) + std::abs(t.off_diagonal[i]) +
             (i > 0 ? std::abs(t.off_diagonal[i - 1]) : 0);
    }));
    team.once([&] { t.diagonal[t.side - 1] += reduction.spike; });

    team.each(arrays.eigen.block.pitch() + 1, [&](int i) { arrays.eigen.values[i] = 0; });
    arrays.bisection.run(team, t, reduction.spike, bound, arrays.eigen.values);
    team.once([&] { *summary = judge(n, arrays.eigen.values, reduction.scale, bound); });
    if (std::same_as<W, float> && team.read(&summary->in_double)) return;

    find_vectors(team, t, arrays.eigen, bound);
    auto const& block = arrays.eigen.block;
    team.each(t.side, spectrum.k(),
              [&](int i, int j) { saved.vectors[i * spectrum.k() + j] = *block.at(i, j); });
    team.each(t.side, [&](int i) {
      saved.diagonal[i] = t.diagonal[i];
      saved.off_diagonal[i] = t.off_diagonal[i];
    });
    arrays.eigen.basis.run(team, saved.reflectors, block, /*transposed=*/false);
    auto const vectors = spectrum.vectors[n];
    team.each(t.side, spectrum.k(),
              [&](int i, int j) { vectors(i, j) = static_cast<T>(*block.at(i, j)); });
  }

 private:
  CCNN_HD void write_blank(auto& team, bool finite) const {
    team.each(spectrum.side(), spectrum.k(),
              [&](int i, int j) { spectrum.vectors(team.index(), i, j) = 0; });
    team.each(spectrum.k() + 1, [&](int i) { spectrum.values(team.index(), i) = 0; });
    team.once([&] { spectrum.summaries[team.index()] = blank_summary(finite); });
  }

  CCNN_HD Summary judge(Index n, W const* found, W scale, W bound) const {
    int const k = spectrum.k();
    double* const values = &spectrum.values(n, 0);
    for (int i = 0; i <= k; ++i) values[i] = found[i];
    if constexpr (std::same_as<W, double>) {
      Summary summary = summarise<T>(values, k, scale, epsilon<W> * values[0]);
      summary.in_double = true;
      return summary;
    } else {
      // Rounding moves the subspace by about eps · reach / gap. The second term is that of the
      // mean.
      double const reach = larger(double{bound}, std::sqrt(values[0] * values[k - 1]) / 4);
      return {.scale = scale,
              .noise = epsilon<W> * bound,
              .damping = epsilon<W> * bound,
              .rank = k,
              .status = Status::ok,
              .in_double = values[k - 1] - values[k] < 1e-4 * reach};
    }
  }

  /// Inverse iteration from a fixed random start. Each round all but removes the other
  /// eigenvectors.
  CCNN_HD static void find_vectors(auto& team, Tridiagonal<W> const& t,
                                   EigenArrays<Lanes> const& eigen, W bound) {
    team.each(eigen.block.pitch(),
              [&](int j) { eigen.dampings[j] = 4 * epsilon<W> * larger(eigen.values[j], bound); });
    eigen.block.fill(
        team, [&](int i, int j) { return ccnn::Random().uniform(Index{i} * t.side + j) - 0.5F; });
    for (int round = 0; round < 2; ++round) {
      eigen.solve.run(team, t, eigen.values, eigen.dampings, SolveWeight::filter, eigen.block);
      eigen.block.orthonormalise(team);
    }
    eigen.block.orthonormalise(team);
  }
};

template <class Tuning, class Space, Real T, Real W, bool Spills>
struct ResolveTeams {
  using Lanes = typename Tuning::template Lanes<W>;
  static constexpr int most_workers = Tuning::template most_workers<W>;

  Spectrum<Space, T> spectrum;
  View<T, 3, Space> columns;
  bool over_shift;
  TeamMemoryPlan plan{};

  struct Arrays {
    Tridiagonal<W> t;
    W* kept;
    EigenArrays<Lanes> eigen;

    CCNN_HD Arrays(auto memory, ResolveTeams const& kernel)
        : t(memory, kernel.spectrum.side()),
          kept(memory.template take<W>(t.side * kernel.spectrum.k())),
          eigen(memory, t.side, kernel.spectrum.k()) {}
  };

  /// Takes the samples that were decomposed in W.
  CCNN_HD void operator()(auto& team) const {
    Index const n = team.index();
    Summary const summary = spectrum.summaries[n];
    if (summary.rank == 0 || summary.in_double != std::same_as<W, double>) return;
    Arrays const arrays(TeamMemory<Spills>(plan, team), *this);
    auto const& t = arrays.t;
    auto const& eigen = arrays.eigen;
    int const k = spectrum.k();
    SavedFactors<W> const saved(&spectrum.state(n, 0), t.side, k);

    team.each(t.side * k, [&](int i) { arrays.kept[i] = saved.vectors[i]; });
    team.each(t.side, [&](int i) {
      t.diagonal[i] = saved.diagonal[i];
      t.off_diagonal[i] = saved.off_diagonal[i];
    });
    team.each(eigen.block.pitch(), [&](int j) {
      eigen.values[j] = static_cast<W>(spectrum.values(n, smaller(j, k - 1)));
      eigen.dampings[j] = static_cast<W>(summary.damping);
    });
    auto const matrix = columns[n];
    eigen.block.fill(team, [&](int i, int j) { return matrix(i, j); });

    // The solve blows up whatever rounding leaves along the kept vectors, hence the second removal.
    auto const remove_kept = [&] {
      for (int j = 0; j < summary.rank; ++j) eigen.block.deflate(team, arrays.kept + j, k, t.side);
    };
    eigen.basis.run(team, saved.reflectors, eigen.block, /*transposed=*/true);
    remove_kept();
    eigen.solve.run(team, t, eigen.values, eigen.dampings,
                    over_shift ? SolveWeight::over_shift : SolveWeight::one, eigen.block);
    remove_kept();
    eigen.basis.run(team, saved.reflectors, eigen.block, /*transposed=*/false);
    team.each(t.side, k,
              [&](int i, int j) { matrix(i, j) = static_cast<T>(*eigen.block.at(i, j)); });
  }
};

}  // namespace grassmann::detail
