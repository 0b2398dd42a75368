// A Gram matrix squares the condition. For a float map the remedy is double. A double map whose
// Gram matrix is too coarse is refined here: residuals come from X (XᵀV), which rounds as the map
// does, and the solver's resolvent turns them into corrections.
#pragma once

#include "grassmann/svd/detail/gram_schmidt.hpp"
#include "grassmann/svd/detail/jacobi_svd.hpp"
#include "grassmann/svd/detail/samples.hpp"
#include "grassmann/svd/detail/steep_maps.hpp"
#include "grassmann/svd/detail/unit_range.hpp"

#if !defined(__CUDACC__)
#include "grassmann/svd/detail/cpu/ritz.hpp"
#endif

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

/// The steps of a refinement that a family of backends may have kernels for.
template <Backend B>
struct RefinementSteps {
  using Space = typename B::Space;

  static void multiply(B& backend, In<B, double, 3> a, In<B, double, 3> b, Out<B, double, 3> c,
                       ccnn::Product product) {
    ccnn::matmul(backend, a, b, c, product);
  }

  static void correct(B& backend, Spectrum<Space, double> const& spectrum,
                      In<B, double, 3> corrections, int round) {
    Workspace scratch(backend);
    auto const plan = plan_gram_schmidt<double>(scratch, corrections.shape());
    backend.for_each_team({spectrum.count(), 256, plan.shared_bytes},
                          CorrectVectors<Space>{spectrum, corrections, round, plan});
  }

  static void turn(B& backend, Spectrum<Space, double> const& spectrum, Out<B, double, 3> along) {
    Workspace scratch(backend);
    backend.for_each_team(
        {spectrum.count(), 256},
        TurnToSingularVectors<Space>{spectrum, jacobi_teams<double>(along, scratch, scratch),
                                     scratch.template take<double>(spectrum.vectors.shape())});
  }
};

template <Backend B>
struct TunedRefinementSteps : RefinementSteps<B> {};

#if !defined(__CUDACC__)
/// It takes one sample at a time.
template <>
struct TunedRefinementSteps<ccnn::Cpu> {
  using Sample = Spectrum<ccnn::Host, double>;

  template <std::same_as<ccnn::Cpu> B>
  static void multiply(B& backend, In<B, double, 3> a, In<B, double, 3> b, Out<B, double, 3> c,
                       ccnn::Product product) {
    dense::multiply_on(backend, dense::writable(a[0]), dense::writable(b[0]), c[0], product.scale,
                       product.accumulate ? c.data() : nullptr);
  }

  template <std::same_as<ccnn::Cpu> B>
  static void correct(B& backend, Sample const& sample, In<B, double, 3> corrections, int round) {
    if (!dense::add_and_orthonormalise(backend, sample.vectors[0], dense::writable(corrections[0])))
      RefinementSteps<B>::correct(backend, sample, corrections, round);
  }

  template <std::same_as<ccnn::Cpu> B>
  static void turn(B& backend, Sample const& sample, Out<B, double, 3> along) {
    if (!dense::turn_to_first_order(backend, along[0], sample.vectors[0], sample.values.data()))
      return RefinementSteps<B>::turn(backend, sample, along);
    sample.summaries->noise *= epsilon<double>;
  }
};
#endif

/// Every round computes the whole batch, and keeps the result only for the samples that asked for
/// it. So a sample's bits do not depend on its batch.
template <class Solver, Backend B>
class Refinement {
  using Space = typename B::Space;
  using Columns = Out<B, double, 3>;
  using Steps = TunedRefinementSteps<B>;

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
        is_copied_(spectrum.count() > 1 || may_hold(spectrum, HasUnusualScale{})),
        maps_(is_copied_ ? scaled_copy<double>(spectrum, scratch_) : spectrum.rows),
        scaled_{.scale = is_copied_ ? 1 : spectrum.summaries->scale},
        along_(scratch_.template take<double>(spectrum.count(), spectrum.k(), maps_.extent(2))
                   .transposed()),
        overlap_(scratch_.template take<double>(spectrum.count(), spectrum.k(), spectrum.k())),
        residuals_(scratch_.template take<double>(spectrum.vectors.shape())) {}

  /// Newton's method for the invariant subspace. It follows the solver's decompose().
  void decompose() {
    // A whole space needs no correction.
    for (int round = 0; round < rounds(spectrum_) && spectrum_.k() < spectrum_.side(); ++round) {
      multiply_by_gram(spectrum_.vectors);
      solve_residuals();
      Steps::correct(backend_, spectrum_, residuals_, round);
    }
    Steps::multiply(backend_, maps_.transposed(), spectrum_.vectors, along_, scaled_);
    Steps::turn(backend_, spectrum_, along_);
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
    Steps::multiply(backend_, maps_.transposed(), columns, along_, scaled_);
    Steps::multiply(backend_, maps_, along_, residuals_, scaled_);
  }

  /// The solver removes its own kept vectors, which are not yet the refined ones.
  void remove_kept() {
    Steps::multiply(backend_, spectrum_.vectors.transposed(), residuals_, overlap_, {});
    Steps::multiply(backend_, spectrum_.vectors, overlap_, residuals_,
                    {.scale = -1, .accumulate = true});
  }

  void solve_residuals() {
    remove_kept();
    Solver::resolve(backend_, spectrum_, residuals_, /*over_shift=*/false);
  }

  B& backend_;
  Spectrum<Space, double> spectrum_;
  Workspace<B> scratch_;
  bool is_copied_;
  In<B, double, 3> maps_;  ///< s · X, or X if the products can take the scale.
  ccnn::Product scaled_;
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
