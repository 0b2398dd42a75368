// A Gram matrix in double cannot see singular values under about 10⁻⁷ of the largest, although a
// double map defines them, as when it has a large offset. Such a map is decomposed again by
// rotations of the map itself. That is rare and slow, so the backward pass repeats it, and no
// solver keeps room for its vectors.
#pragma once

#include "grassmann/svd/detail/jacobi_svd.hpp"
#include "grassmann/svd/detail/samples.hpp"

namespace grassmann::detail {

/// A team takes one sample, and replaces what the solver made of it.
template <class Space>
struct DecomposeSteepMaps {
  Spectrum<Space, double> spectrum;
  JacobiTeams<Space, double> jacobi;

  CCNN_HD void operator()(auto& team) const {
    Index const n = team.index();
    int const k = spectrum.k();
    if (!team.read(&spectrum.summaries[n].by_rotations)) return;
    jacobi(team);
    team.each(spectrum.side(), k,
              [&](int i, int j) { spectrum.vectors(n, i, j) = jacobi.result.right(n, i, j); });
    team.once([&] {
      double* const values = &spectrum.values(n, 0);
      for (int j = 0; j <= k; ++j)
        values[j] = j < spectrum.side() ? square(jacobi.result.values(n, 0, j)) : 0;
      Summary& summary = spectrum.summaries[n];
      // Rotations round σ, so what the map's own precision tells apart is known.
      summary = summarise<double>(values, k, summary.scale, square(epsilon<double>) * values[0]);
      summary.by_rotations = true;
    });
  }
};

/// A team takes one sample, and does what a solver's resolve() does.
template <class Space>
struct ResolveSteepMaps {
  Summary const* summaries;
  JacobiTeams<Space, double> jacobi;
  View<double const, 3, Space> columns;
  View<double, 3, Space> coefficients;
  View<double, 3, Space> results;
  bool over_shift;

  CCNN_HD void operator()(auto& team) const {
    Index const n = team.index();
    Summary const summary = summaries[n];
    if (!summary.by_rotations) return;
    jacobi(team);
    auto const side = static_cast<int>(columns.extent(1));
    auto const k = static_cast<int>(columns.extent(2));
    auto const vectors = jacobi.result.right[n];
    auto const value = [&](int j) { return square(jacobi.result.values(n, 0, j)); };
    team.each(side, k, [&](int j, int i) {
      double sum = 0;
      for (int l = 0; l < side; ++l) sum += vectors(l, j) * columns(n, l, i);
      coefficients(n, j, i) =
          i < summary.rank && j >= summary.rank
              ? sum * resolvent_weight(value(i), value(j), summary.damping_of(i), over_shift)
              : 0;
    });
    team.each(side, k, [&](int l, int i) {
      double sum = 0;
      for (int j = 0; j < side; ++j) sum += vectors(l, j) * coefficients(n, j, i);
      results(n, l, i) = sum;
    });
  }
};

struct IsSteep {
  CCNN_HD bool operator()(Summary const& summary) const { return summary.by_rotations; }
};

template <Backend B>
void decompose_steep_maps(B& backend, Spectrum<typename B::Space, double> const& spectrum) {
  Workspace scratch(backend);
  auto const maps = scaled_copy<double>(spectrum, scratch).transposed();
  backend.for_each_team({spectrum.count(), spectrum.side()},
                        DecomposeSteepMaps<typename B::Space>{
                            spectrum, jacobi_teams<double>(maps, scratch, scratch)});
}

/// Writes `results` for the steep samples alone.
template <Backend B>
void resolve_steep_maps(B& backend, Spectrum<typename B::Space, double> const& spectrum,
                        In<B, double, 3> columns, Out<B, double, 3> results, bool over_shift) {
  Workspace scratch(backend);
  auto const maps = scaled_copy<double>(spectrum, scratch).transposed();
  backend.for_each_team(
      {spectrum.count(), spectrum.side()},
      ResolveSteepMaps<typename B::Space>{
          spectrum.summaries, jacobi_teams<double>(maps, scratch, scratch), columns,
          scratch.template take<double>(columns.shape()), results, over_shift});
}

}  // namespace grassmann::detail
