// The backward kernel: the resolvent (μ − G)⁻¹ = Q (μ − T)⁻¹ Qᵀ, applied off the kept subspace.
#pragma once

#include "grassmann/svd/detail/tridiagonal/factors.hpp"

namespace grassmann::detail {

template <class Tuning, class Space, Real T, Real W, bool Spills>
struct ResolveTeams {
  static constexpr int most_workers = Tuning::template most_workers<W>;

  Spectrum<Space, T> spectrum;
  View<T, 3, Space> columns;
  bool over_shift;
  TeamMemoryPlan plan{};

  struct Arrays {
    Tridiagonal<W> t;
    W* kept;
    typename Tuning::template Removal<W> removal;  ///< Of what lies along the kept vectors.
    EigenArrays<Tuning, W> eigen;

    CCNN_HD Arrays(auto memory, ResolveTeams const& kernel)
        : t(memory, kernel.spectrum.side()),
          kept(memory.template take<W>(t.side * kernel.spectrum.k())),
          removal(memory, kernel.spectrum.k()),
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
      eigen.dampings[j] = static_cast<W>(summary.damping_of(j));
    });
    auto const matrix = columns[n];
    eigen.block.fill(team, [&](int i, int j) { return matrix(i, j); });

    // The solve blows up whatever rounding leaves along the kept vectors, hence the second removal.
    auto const remove_kept = [&] {
      arrays.removal.run(team, {arrays.kept, {t.side, summary.rank}, {k, 1}}, eigen.block);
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
