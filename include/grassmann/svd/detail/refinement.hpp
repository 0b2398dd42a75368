// A Gram matrix squares the condition. For a float map the remedy is double. A double map whose
// Gram matrix is too coarse is refined here: residuals come from X (XᵀV), which rounds as the map
// does, and the solver's resolvent turns them into corrections.
#pragma once

#include "grassmann/svd/detail/gram_schmidt.hpp"
#include "grassmann/svd/detail/jacobi_svd.hpp"
#include "grassmann/svd/detail/samples.hpp"
#include "grassmann/svd/detail/steep_maps.hpp"

namespace grassmann::detail {

/// V ← V + correction, made orthonormal.
template <class Space>
struct CorrectVectors {
  Spectrum<Space, double> spectrum;
  View<double const, 3, Space> corrections;
  int round;
  TeamMemoryPlan plan;

  CCNN_HD void operator()(auto& team) const {
    Index const n = team.index();
    if (round >= spectrum.summaries[n].refinements) return;
    auto const vectors = spectrum.vectors[n];
    team.each(spectrum.side(), spectrum.k(),
              [&](int i, int j) { vectors(i, j) += corrections(n, i, j); });
    TeamMemory<true> memory(plan, team);
    GramSchmidt<double>(memory, spectrum.side(), spectrum.k()).run(team, vectors, spectrum.k());
  }
};

/// Rayleigh–Ritz: the SVD of XᵀV gives the kept values, and the turn of V within its span.
template <class Space>
struct TurnToSingularVectors {
  Spectrum<Space, double> spectrum;
  JacobiTeams<Space, double> jacobi;
  View<double, 3, Space> turned;

  CCNN_HD void operator()(auto& team) const {
    Index const n = team.index();
    int const k = spectrum.k();
    if (team.read(&spectrum.summaries[n].refinements) == 0) return;
    jacobi(team);
    team.each(spectrum.side(), k, [&](int i, int j) {
      double sum = 0;
      for (int l = 0; l < k; ++l) sum += spectrum.vectors(n, i, l) * jacobi.result.right(n, l, j);
      turned(n, i, j) = sum;
    });
    team.each(spectrum.side(), k, [&](int i, int j) {
      spectrum.vectors(n, i, j) = turned(n, i, j);
      if (i == 0) spectrum.values(n, j) = square(jacobi.result.values(n, 0, j));
    });
    team.once([&] { spectrum.summaries[n].noise *= epsilon<double>; });
  }
};

/// residualᵢ ← ω rᵢ − λᵢ zᵢ + residualᵢ, which comes in as G zᵢ.
template <class Space>
struct FinishResiduals {
  View<double const, 2, Space> values;
  View<double const, 3, Space> right_sides;
  View<double const, 3, Space> solutions;
  View<double, 3, Space> residuals;
  bool over_shift;

  CCNN_HD void operator()(Index row, Index j) const {
    Index const n = row / residuals.extent(1);
    Index const i = row % residuals.extent(1);
    residuals(n, i, j) +=
        right_sides(n, i, j) / (over_shift ? values(n, j) : 1) - values(n, j) * solutions(n, i, j);
  }
};

struct TakesRound {
  int round;

  CCNN_HD bool operator()(Summary const& summary) const { return round < summary.refinements; }
};

/// Every round computes the whole batch, and keeps the result only for the samples that asked for
/// it. So a sample's bits do not depend on its batch.
template <class Solver, Backend B>
class Refinement {
  using Space = typename B::Space;
  using Columns = Out<B, double, 3>;

 public:
  /// A device takes every round, since to know better would cost a wait.
  static int rounds(Spectrum<Space, double> const& spectrum) {
    if constexpr (!std::same_as<Space, ccnn::Host>) return most_refinements;
    int most = 0;
    for (Index n = 0; n < spectrum.count(); ++n)
      most = larger(most, spectrum.summaries[n].refinements);
    return most;
  }

  Refinement(B& backend, Spectrum<Space, double> const& spectrum)
      : backend_(backend),
        spectrum_(spectrum),
        scratch_(backend),
        maps_(scaled_copy<double>(spectrum, scratch_)),
        along_(scratch_.template take<double>(spectrum.count(), maps_.extent(2), spectrum.k())),
        overlap_(scratch_.template take<double>(spectrum.count(), spectrum.k(), spectrum.k())),
        residuals_(scratch_.template take<double>(spectrum.vectors.shape())) {}

  /// Newton's method for the invariant subspace. It follows the solver's decompose().
  void decompose() {
    Index const count = spectrum_.count();
    Index const k = spectrum_.k();
    auto const plan = plan_gram_schmidt<double>(scratch_, residuals_.shape());
    for (int round = 0; round < rounds(spectrum_); ++round) {
      multiply_by_gram(spectrum_.vectors);
      solve_residuals();
      backend_.for_each_team({count, 256, plan.shared_bytes},
                             CorrectVectors<Space>{spectrum_, residuals_, round, plan});
    }
    ccnn::matmul(backend_, maps_.transposed(), spectrum_.vectors, along_);
    ThinSvd<Space, double> const svd{scratch_.template take<double>(along_.shape()),
                                     scratch_.template take<double>(count, 1, k), overlap_};
    auto const work = scratch_.template take<double>(count, k, along_.extent(1) + k + 1);
    backend_.for_each_team(
        {count, 256}, TurnToSingularVectors<Space>{spectrum_, {along_, svd, work}, residuals_});
  }

  /// Iterative refinement of the solver's resolve(), which it takes the place of.
  void resolve(Columns columns, bool over_shift) {
    auto const right_sides = scratch_.template take<double>(columns.shape());
    ccnn::assign(backend_, right_sides, columns);
    Solver::resolve(backend_, spectrum_, columns, over_shift);
    for (int round = 0; round < rounds(spectrum_); ++round) {
      multiply_by_gram(columns);
      backend_.for_each(
          spectrum_.count() * spectrum_.side(), spectrum_.k(),
          FinishResiduals<Space>{spectrum_.values, right_sides, columns, residuals_, over_shift});
      solve_residuals();
      ccnn::assign(backend_, residuals_, residuals_ + columns);
      remove_kept();
      copy_samples<double>(backend_, TakesRound{round}, spectrum_.summaries, residuals_, columns);
    }
  }

 private:
  void multiply_by_gram(In<B, double, 3> columns) {
    ccnn::matmul(backend_, maps_.transposed(), columns, along_);
    ccnn::matmul(backend_, maps_, along_, residuals_);
  }

  /// The solver removes its own kept vectors, which are not yet the refined ones.
  void remove_kept() {
    ccnn::matmul(backend_, spectrum_.vectors.transposed(), residuals_, overlap_);
    ccnn::matmul(backend_, spectrum_.vectors, overlap_, residuals_,
                 {.scale = -1, .accumulate = true});
  }

  void solve_residuals() {
    remove_kept();
    Solver::resolve(backend_, spectrum_, residuals_, /*over_shift=*/false);
  }

  B& backend_;
  Spectrum<Space, double> spectrum_;
  Workspace<B> scratch_;
  Columns maps_;       ///< s · X
  Columns along_;      ///< (n, depth, k)
  Columns overlap_;    ///< (n, k, k)
  Columns residuals_;  ///< (n, side, k)
};

/// The solver's decompose(), refined or redone where a double map needs it.
template <class Solver, Backend B, Real T>
void decompose(B& backend, Spectrum<typename B::Space, T> const& spectrum) {
  Solver::decompose(backend, spectrum);
  if constexpr (std::same_as<T, double>) {
    if (Refinement<Solver, B>::rounds(spectrum) > 0)
      Refinement<Solver, B>(backend, spectrum).decompose();
    if (may_hold(spectrum, IsSteep{})) decompose_steep_maps(backend, spectrum);
  }
}

/// The solver's resolve(), likewise.
template <class Solver, Backend B, Real T>
void resolve(B& backend, Spectrum<typename B::Space, T> const& spectrum, Out<B, T, 3> columns,
             bool over_shift) {
  if constexpr (std::same_as<T, double>) {
    Workspace scratch(backend);
    bool const has_steep = may_hold(spectrum, IsSteep{});
    auto const of_steep = has_steep ? scratch.template take<T>(columns.shape()) : columns;
    if (has_steep) resolve_steep_maps(backend, spectrum, columns, of_steep, over_shift);
    if (Refinement<Solver, B>::rounds(spectrum) > 0) {
      Refinement<Solver, B>(backend, spectrum).resolve(columns, over_shift);
    } else {
      Solver::resolve(backend, spectrum, columns, over_shift);
    }
    if (has_steep) copy_samples<T>(backend, IsSteep{}, spectrum.summaries, of_steep, columns);
  } else {
    Solver::resolve(backend, spectrum, columns, over_shift);
  }
}

}  // namespace grassmann::detail
