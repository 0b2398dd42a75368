// The forward kernel: tridiagonalisation, then the top eigenvalues and their vectors, which the
// reflections take back to the map's own axes. The Tuning has the method for each step. Where it
// has none for the vectors, or the values cluster, they come from inverse iteration.
#pragma once

#include "grassmann/svd/detail/tridiagonal/factors.hpp"

namespace grassmann::detail {

template <class Tuning, class Space, Real T, Real W, bool Spills>
struct DecomposeTeams {
  using FrontEnd = typename Tuning::template FrontEnd<W>;
  using SeparateVectors = typename Tuning::template SeparateVectors<W>;
  static constexpr int most_workers = Tuning::template most_workers<W>;

  Spectrum<Space, T> spectrum;
  int workers;
  TeamMemoryPlan plan{};

  struct Arrays {
    Tridiagonal<W> t;
    FrontEnd front_end;
    EigenArrays<Tuning, W> eigen;
    typename Tuning::template Eigenvalues<W> eigenvalues;
    SeparateVectors separate;

    CCNN_HD Arrays(auto memory, DecomposeTeams const& kernel)
        : t(memory, kernel.spectrum.side()),
          front_end(stage_in<FrontEnd>(memory, t.side, kernel.spectrum.rows.extent(2),
                                       kernel.spectrum.k())),
          eigen(memory, t.side, kernel.spectrum.k()),
          eigenvalues(memory, t.side, smaller(kernel.spectrum.k() + 1, t.side), kernel.workers),
          separate(memory, t.side, kernel.spectrum.k()) {}
  };

  /// A float input has two launches. The one in double takes only what the one in float gave up on.
  CCNN_HD void operator()(auto& team) const {
    Index const n = team.index();
    Summary* const summary = spectrum.summaries + n;
    if (!std::same_as<T, W> && !team.read(&summary->in_double)) return;
    Arrays const arrays(TeamMemory<Spills>(plan, team), *this);
    Tridiagonal<W> const& t = arrays.t;
    SavedFactors<W> const saved(&spectrum.state(n, 0), t.side, spectrum.k());

    Reduction<W> const reduction =
        arrays.front_end.run(team, spectrum.rows[n], spectrum.is_symmetric, t, saved.reflectors);
    if (reduction.is_too_steep) return team.once([&] { summary->in_double = true; });
    if (reduction.scale == 0) return write_blank(team, reduction.finite);
    // Gershgorin's bound on T₀. Its floor keeps the squares of what is derived from it normal.
    W radius = larger(reduction.spike / 65536, team.max(t.side, [&](int i) {
      return std::abs(t.diagonal[i]) + t.beside_diagonal(i);
    }));
    team.once([&] { t.diagonal[t.side - 1] += reduction.spike; });
    W shift = 0;
    if (spectrum.is_symmetric) {
      if (radius == 0) radius = 1;
      shift = shift_for(
          radius, team.max(t.side, [&](int i) { return t.beside_diagonal(i) - t.diagonal[i]; }));
      team.each(t.side, [&](int i) { t.diagonal[i] += shift; });
    }
    W const bound = radius + shift;

    team.each(arrays.eigen.block.pitch() + 1, [&](int i) { arrays.eigen.values[i] = 0; });
    arrays.eigenvalues.run(team, t, reduction.spike, bound, arrays.eigen.values);
    team.once([&] { *summary = judge(n, arrays.eigen.values, reduction.scale, radius, shift); });
    if (std::same_as<W, float> && team.read(&summary->in_double)) return;

    if (!spectrum.wants_vectors && team.read(&summary->refinements) == 0) return;

    find_vectors(team, arrays, bound);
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

  CCNN_HD Summary judge(Index n, W const* found, W scale, W bound, W shift) const {
    int const k = spectrum.k();
    double* const values = &spectrum.values(n, 0);
    for (int i = 0; i <= k; ++i) values[i] = found[i];
    if (spectrum.is_symmetric) {
      Summary summary = summarise_symmetric<T>(values, k, spectrum.side(), bound, shift);
      summary.in_double = std::same_as<W, double> || has_dense_cluster(values, k, summary.noise);
      return summary;
    }
    if constexpr (std::same_as<W, double>) {
      Summary summary = summarise<T>(values, k, scale, epsilon<W> * values[0]);
      summary.in_double = true;
      // The mean adds nothing to the rounding at the cut, so it must add nothing to the damping.
      double const reach = centred_reach(values, k, bound);
      if (summary.status == Status::ok) summary.damping = epsilon<W> * smaller(reach, values[0]);
      if constexpr (std::same_as<T, double>) plan_for_double_map(summary, values, k, reach);
      return summary;
    } else {
      return summarise_in_float(values, k, scale, bound);
    }
  }

  /// Inverse iteration from a fixed random start. Each round all but removes the other
  /// eigenvectors, apart from those of a cluster, which only Gram–Schmidt keeps apart.
  CCNN_HD void find_vectors(auto& team, Arrays const& arrays, W bound) const {
    auto const& t = arrays.t;
    auto const& eigen = arrays.eigen;
    int const k = spectrum.k();
    team.each(eigen.block.pitch(),
              [&](int j) { eigen.dampings[j] = 4 * epsilon<W> * larger(eigen.values[j], bound); });
    auto const has_cluster = [&](int gaps) {
      return team.max(gaps, [&](int j) {
        return eigen.values[j] - eigen.values[j + 1] < 64 * eigen.dampings[j] ? 1 : 0;
      }) > 0;
    };
    if constexpr (!std::same_as<SeparateVectors, ByInverseIteration>) {
      if (!has_cluster(smaller(k, t.side - 1)) &&
          arrays.separate.run(t, eigen.values, bound, eigen.block.view()))
        return;
    }
    eigen.block.fill(
        team, [&](int i, int j) { return ccnn::Random().uniform(Index{i} * t.side + j) - 0.5F; });
    bool const clustered = has_cluster(k - 1);
    for (int round = 0; round < 2; ++round) {
      eigen.solve.run(team, t, eigen.values, eigen.dampings, SolveWeight::filter, eigen.block);
      if (clustered) eigen.block.orthonormalise(team);
    }
    if (clustered && spectrum.is_symmetric) {
      // In a dense cluster, Gram–Schmidt magnifies the rounding of the last vectors. A filter as
      // wide as the cluster's steps removes that, and leaves them independent. A map is refined
      // instead.
      team.each(eigen.block.pitch(), [&](int j) { eigen.dampings[j] *= 16; });
      eigen.solve.run(team, t, eigen.values, eigen.dampings, SolveWeight::filter, eigen.block);
    }
    eigen.block.orthonormalise(team);
  }
};

}  // namespace grassmann::detail
