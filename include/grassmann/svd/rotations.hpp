// A Gram matrix squares the condition. For a float map the remedy is double; a double map whose
// Gram matrix is too coarse is decomposed again here, by Jacobi rotations of the map itself.
#pragma once

#include "grassmann/manifold/jacobi_svd.hpp"
#include "grassmann/svd/spectrum.hpp"

namespace grassmann::detail {

template <class Space>
struct RotateCoarseMaps {
  Spectrum<Space, double> spectrum;
  JacobiTeams<Space, double> jacobi;

  CCNN_HD void operator()(auto& team) const {
    Index const n = team.index();
    Summary* const summary = spectrum.summaries + n;
    if (!team.read(&summary->is_coarse)) return;
    jacobi.run(team, team.read(&summary->scale));
    team.each(spectrum.side(),
              [&](int j) { spectrum.rotated(n, 0, j) = square(spectrum.rotated(n, 0, j)); });
    team.each(spectrum.side(), spectrum.k(),
              [&](int i, int j) { spectrum.vectors(n, i, j) = spectrum.rotated(n, 1 + i, j); });
    team.once([&] {
      double* const values = &spectrum.values(n, 0);
      for (int j = 0; j <= spectrum.k(); ++j)
        values[j] = j < spectrum.side() ? spectrum.rotated(n, 0, j) : 0;
      *summary = summarise<double>(values, spectrum.k(), summary->scale,
                                   square(epsilon<double>) * values[0]);
      summary->in_double = summary->is_coarse = true;
    });
  }
};

/// Follows a solver's decompose(), and fills `spectrum.rotated` for the samples that need it.
template <Backend B>
void rotate_coarse_maps(B& backend, Spectrum<typename B::Space, double> const& spectrum) {
  using Space = typename B::Space;
  Index const side = spectrum.side();
  auto const maps = spectrum.rows.transposed();
  require_jacobi_size(maps.shape());
  Workspace scratch(backend);
  ThinSvd<Space, double> const result{
      {}, spectrum.rotated.slice(1, 0, 1), spectrum.rotated.slice(1, 1, side)};
  auto const work = scratch.template take<double>(maps.extent(0), side, maps.extent(1) + side + 1);
  backend.for_each_team({spectrum.count(), static_cast<int>(side)},
                        RotateCoarseMaps<Space>{spectrum, {maps, result, work}});
}

/// The resolvent of spectrum.hpp, from all of a rotated sample's eigenpairs.
template <class Space>
struct ResolveRotated {
  Spectrum<Space, double> spectrum;
  View<double, 3, Space> columns;
  View<double, 3, Space> coefficients;
  bool over_shift;

  CCNN_HD void operator()(auto& team) const {
    Index const n = team.index();
    Summary const summary = spectrum.summaries[n];
    if (!summary.is_coarse) return;
    auto const pairs = spectrum.rotated[n];
    int const side = spectrum.side();
    team.each(side, spectrum.k(), [&](int j, int i) {
      double sum = 0;
      for (int row = 0; row < side; ++row) sum += pairs(1 + row, j) * columns(n, row, i);
      bool const active = i < summary.rank && j >= summary.rank;
      coefficients(n, j, i) =
          active ? sum * resolvent_weight(pairs(0, i), pairs(0, j), summary.damping, over_shift)
                 : 0;
    });
    team.each(side, spectrum.k(), [&](int row, int i) {
      double sum = 0;
      for (int j = 0; j < side; ++j) sum += pairs(1 + row, j) * coefficients(n, j, i);
      columns(n, row, i) = sum;
    });
  }
};

/// target = source, for the samples whose summary is Chosen.
template <class Chosen, class Space, Real T>
struct CopySamples {
  View<T const, 3, Space> source;
  View<T, 3, Space> target;
  Summary const* summaries;

  CCNN_HD void operator()(auto& team) const {
    Index const n = team.index();
    if (!Chosen{}(summaries[n])) return;
    team.each(static_cast<int>(source.extent(1)), static_cast<int>(source.extent(2)),
              [&](int i, int j) { target(n, i, j) = source(n, i, j); });
  }
};

struct IsCoarse {
  CCNN_HD bool operator()(Summary const& summary) const { return summary.is_coarse; }
};

/// The solver's resolve(), except for the samples that were rotated.
template <class Solver, Backend B, Real T>
void resolve(B& backend, Spectrum<typename B::Space, T> const& spectrum, Out<B, T, 3> columns,
             bool over_shift) {
  using Space = typename B::Space;
  if constexpr (std::same_as<T, double>) {
    Workspace scratch(backend);
    auto const apart = scratch.template take<T>(columns.shape());
    auto const copy_rotated = [&](In<B, T, 3> source, Out<B, T, 3> target) {
      backend.for_each_team({spectrum.count()},
                            CopySamples<IsCoarse, Space, T>{source, target, spectrum.summaries});
    };
    copy_rotated(columns, apart);
    backend.for_each_team(
        {spectrum.count(), 256},
        ResolveRotated<Space>{spectrum, apart, scratch.template take<T>(columns.shape()),
                              over_shift});
    Solver::resolve(backend, spectrum, columns, over_shift);
    copy_rotated(apart, columns);
  } else {
    Solver::resolve(backend, spectrum, columns, over_shift);
  }
}

}  // namespace grassmann::detail
