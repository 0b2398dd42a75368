// The gradient of pooling. With C = A Aᵀ, Ū the gradient of U, and M = UᵀŪ:
//
//   zᵢ = (λᵢ − C)⁺ (I − UUᵀ) ūᵢ  +  Σⱼ uⱼ (Mⱼᵢ − Mᵢⱼ) / 2(λᵢ − λⱼ)        Ā = Z (UᵀA) + U (ZᵀA)
//
// The first term divides only by gaps between a kept and a dropped eigenvalue, so dead channels and
// ties on either side of the cut are harmless. The second vanishes for a loss that depends on the
// subspace alone. The λᵢ = σᵢ² and uᵢ are C's eigenpairs, by Eq. (1) of the pooling paper, which
// gives no equation for the gradient itself.
#pragma once

#include "grassmann/svd/detail/unit_range.hpp"
#include "grassmann/svd/subspace.hpp"

namespace grassmann {
namespace detail {

/// Copies U and Ū without their columns past the rank, which are constants. Unless the gradients
/// are of usual size, it takes a power of two out of them. Then it finds ‖Ū‖.
template <class Space, Real T>
struct TakeLiveColumns {
  View<T const, 3, Space> subspaces;
  View<T const, 3, Space> gradient;
  View<T const, 2, Space> values_gradient;
  Summary const* summaries;
  View<T, 3, Space> u;
  View<T, 3, Space> z;
  GradientSize* sizes;

  CCNN_HD void operator()(auto& team) const {
    Index const n = team.index();
    int const rank = summaries[n].rank;
    auto const k = static_cast<int>(u.extent(2));
    auto const rows = static_cast<int>(u.extent(1));
    T* const live = &z(n, 0, 0);
    auto const take = [&](View<T const, 2, Space> source, T* target) {
      if (rank == k && source.stride(0) == k && source.stride(1) == 1)
        return team.each(rows * k, [&](int i) { target[i] = source.data()[i]; });
      team.each(rows, k, [&](int i, int j) { target[i * k + j] = j < rank ? source(i, j) : 0; });
    };
    take(subspaces[n], &u(n, 0, 0));
    take(gradient[n], live);
    auto const squares = [&] { return team.sum(rows * k, [&](int i) { return square(live[i]); }); };
    GradientSize size{std::sqrt(double{squares()}), 0};
    if (!is_usual(size.norm) || !values_gradient.empty()) {
      double const of_basis = team.max(rows * k, [&](int i) { return std::abs(live[i]); });
      double const of_values = team.max(values_gradient.empty() ? 0 : rank,
                                        [&](int i) { return std::abs(values_gradient(n, i)); });
      size.exponent = gradient_exponent(of_basis, of_values, summaries[n].scale);
      TimesPowerOfTwo const scaled(-size.exponent);
      team.each(rows * k, [&](int i) { live[i] = scaled(live[i]); });
      size.norm = std::sqrt(double{squares()});
    }
    team.once([&] { sizes[n] = size; });
  }
};

/// The coefficients of the second term.
template <class Space, Real T>
struct TurnWithinSubspace {
  Spectrum<Space, T> spectrum;
  View<T const, 3, Space> overlap;
  GradientSize const* sizes;
  View<T, 3, Space> turns;

  CCNN_HD void operator()(Index row, Index i) const {
    Index const n = row / spectrum.k();
    Index const j = row % spectrum.k();
    double const twist = (overlap(n, j, i) - overlap(n, i, j)) / 2;
    turns(n, j, i) = 0;
    double const usual = sizes[n].norm / std::sqrt(static_cast<double>(spectrum.k()));
    if (!is_more_than_rounding<T, double>(twist, usual, overlap(n, j, j), overlap(n, i, i))) return;
    double const top = spectrum.values(n, 0);
    double const upper = spectrum.values(n, smaller(i, j));
    double const lower = spectrum.values(n, larger(i, j));
    bool const tied = lack_known_gap<T>(upper, lower, top, spectrum.summaries[n].noise);
    double const gap = spectrum.values(n, i) - spectrum.values(n, j);
    turns(n, j, i) = static_cast<T>(twist * damped_inverse(gap, tied ? tie_damping * top : 0));
  }
};

/// A gradient σ̄ of the singular values adds Σ (σ̄ᵢ / σᵢ) uᵢ uᵢᵀA to Ā, and so uᵢ σ̄ᵢ / 2σᵢ to zᵢ.
template <class Space, Real T>
struct StretchAlongVectors {
  Spectrum<Space, T> spectrum;
  View<T const, 2, Space> values_gradient;
  GradientSize const* sizes;
  View<T, 3, Space> turns;

  CCNN_HD void operator()(Index n, Index i) const {
    Summary const summary = spectrum.summaries[n];
    if (i >= summary.rank) return;
    double const scaled =
        std::ldexp(double{values_gradient(n, i)}, -sizes[n].exponent - std::ilogb(summary.scale));
    turns(n, i, i) = static_cast<T>(scaled / (2 * std::sqrt(spectrum.values(n, i))));
  }
};

/// Where the cut is a tie, the vectors of the values that stand clear of it still have derivatives.
/// Pooling damps them all, since a loss on the whole subspace has none.
template <class Space, Real T>
struct FindSeparateColumns {
  Spectrum<Space, T> spectrum;

  CCNN_HD void operator()(Index n) const {
    Summary& summary = spectrum.summaries[n];
    double const* const values = &spectrum.values(n, 0);
    while (summary.status != Status::ok && summary.separate < summary.rank &&
           !are_tied<T>(values[summary.separate], values[summary.rank], values[0], summary.noise))
      ++summary.separate;
  }
};

/// zᵢ ← Re(1/μᵢ) zᵢ
template <class Space, Real T>
struct DivideByShifts {
  Spectrum<Space, T> spectrum;
  View<T, 3, Space> z;
  T* factors;  ///< (n, k)

  CCNN_HD void operator()(auto& team) const {
    Index const n = team.index();
    int const k = spectrum.k();
    Summary const summary = spectrum.summaries[n];
    double const damping = summary.refinements > 0 ? 0 : summary.damping;
    T* const inverses = factors + n * k;
    T* const entries = &z(n, 0, 0);
    team.each(k, [&](int i) {
      inverses[i] = static_cast<T>(damped_inverse(spectrum.values(n, i), damping));
    });
    team.each(static_cast<int>(z.extent(1)), k,
              [=](int row, int i) { entries[Index{row} * k + i] *= inverses[i]; });
  }
};

/// s · [U Z U], whose first two thirds and last two thirds are the factors of Ā.
template <class Space, Real T>
struct JoinFactors {
  View<T const, 3, Space> u;
  T const* z;
  Summary const* summaries;
  T* joined;

  CCNN_HD void operator()(Index row, Index j) const {
    Index const k = u.extent(2);
    auto const scale = static_cast<T>(summaries[row / u.extent(1)].scale);
    joined[3 * row * k + j] = joined[(3 * row + 2) * k + j] = scale * u.data()[row * k + j];
    joined[(3 * row + 1) * k + j] = scale * z[row * k + j];
  }
};

/// The first term for a tall map, from AᵀA: with r = (I − UUᵀ) ūᵢ,
/// zᵢ = Re[(r + A (μᵢ − AᵀA)⁻¹ Aᵀr) / μᵢ]. `overlap` is M. A amplifies the rounding along U, so
/// `turns` is made to take it out again.
template <class Solver, Backend B, Real T>
void resolve_tall(B& backend, Spectrum<typename B::Space, T> const& spectrum, In<B, T, 3> u,
                  In<B, T, 3> overlap, Out<B, T, 3> turns, Out<B, T, 3> z) {
  constexpr ccnn::Product subtract{.scale = -1, .accumulate = true};
  Workspace scratch(backend);
  auto const scaled = scratch.template take<T>(z.shape());
  auto const short_side = scratch.template take<T>(spectrum.vectors.shape());
  ccnn::matmul(backend, u, overlap, z, subtract);
  apply_scale(backend, z, scaled, spectrum.summaries);
  ccnn::matmul(backend, spectrum.rows, scaled, short_side);
  resolve<Solver>(backend, spectrum, short_side, /*over_shift=*/true);
  apply_scale(backend, short_side, short_side, spectrum.summaries);
  T* const factors = scratch.template take<T>(z.extent(0), z.extent(2)).data();
  backend.for_each_team({z.extent(0), 256},
                        DivideByShifts<typename B::Space, T>{spectrum, z, factors});
  ccnn::matmul(backend, spectrum.rows.transposed(), short_side, z, {.accumulate = true});
  ccnn::matmul(backend, u.transposed(), z, turns, subtract);
}

/// Ā = s² (Z (UᵀA) + U (ZᵀA))
template <Backend B, Real T>
void spread_gradient(B& backend, Summary const* summaries, In<B, T, 3> maps, In<B, T, 3> u,
                     In<B, T, 3> z, Out<B, T, 3> maps_gradient) {
  Index const k = u.extent(2);
  Workspace scratch(backend);
  auto const joined = scratch.template take<T>(u.shape().with(2, 3 * k));
  auto const along = scratch.template take<T>(u.extent(0), maps.extent(2), 2 * k);
  backend.for_each(u.extent(0) * u.extent(1), k,
                   JoinFactors<typename B::Space, T>{u, z.data(), summaries, joined.data()});
  ccnn::matmul(backend, maps.transposed(), joined.slice(2, 0, 2 * k), along);
  ccnn::matmul(backend, joined.slice(2, k, 2 * k), along.transposed(), maps_gradient);
}

template <class Space, Real T>
struct Turns {
  View<T, 3, Space> overlap;  ///< M
  View<T, 3, Space> turns;    ///< The coefficients of the second term, and of σ̄.
  GradientSize* sizes;
};

/// The first steps of a backward pass. `u` and `z` get TakeLiveColumns' copies, which may be made
/// in place.
template <Real T, Backend B>
Turns<typename B::Space, T> find_turns(Spectrum<typename B::Space, T> const& spectrum,
                                       In<B, T, 3> subspaces, In<B, T, 3> gradient,
                                       In<B, T, 2> values_gradient, Out<B, T, 3> u, Out<B, T, 3> z,
                                       Workspace<B>& memory) {
  using Space = typename B::Space;
  B& backend = memory.backend();
  Index const count = spectrum.count();
  Index const k = spectrum.k();
  auto const overlap = memory.template take<T>(count, k, k);
  auto const turns = memory.template take<T>(count, k, k);
  GradientSize* const sizes = memory.template take<GradientSize>(count).data();
  backend.for_each_team({count, 256},
                        TakeLiveColumns<Space, T>{subspaces, gradient, values_gradient,
                                                  spectrum.summaries, u, z, sizes});
  ccnn::matmul(backend, u.transposed(), z, overlap);
  backend.for_each(count * k, k, TurnWithinSubspace<Space, T>{spectrum, overlap, sizes, turns});
  if (!values_gradient.empty()) {
    backend.for_each(count, k,
                     StretchAlongVectors<Space, T>{spectrum, values_gradient, sizes, turns});
  }
  return {overlap, turns, sizes};
}

template <class Solver, Backend B, Real T>
void pool_backward(B& backend, Spectrum<typename B::Space, T> const& spectrum, In<B, T, 3> maps,
                   In<B, T, 3> subspaces, In<B, T, 3> gradient, Out<B, T, 3> maps_gradient,
                   In<B, T, 2> values_gradient = {}) {
  Workspace scratch(backend);
  auto const u = scratch.template take<T>(subspaces.shape());
  auto const z = scratch.template take<T>(subspaces.shape());
  auto const [overlap, turns, sizes] =
      find_turns<T>(spectrum, subspaces, gradient, values_gradient, u, z, scratch);
  auto const usual = at_usual_scale(spectrum, scratch);
  bool const tall = is_tall(maps.shape());
  if (tall) {
    resolve_tall<Solver>(backend, usual, u, overlap, turns, z);
  } else {
    resolve<Solver>(backend, usual, z, /*over_shift=*/false);
  }
  ccnn::matmul(backend, u, turns, z, {.accumulate = true});
  spread_gradient(backend, usual.summaries, tall ? usual.rows.transposed() : usual.rows,
                  In<B, T, 3>(u), In<B, T, 3>(z), maps_gradient);
  backend.for_each_team({spectrum.count(), 256}, RestoreScale<typename B::Space, T>{
                                                     spectrum.summaries, sizes, maps_gradient});
}

#if !defined(__CUDACC__)
/// Takes each sample through the CPU's kernels, or else calls generic(its spectrum, n).
template <class Solver, Real T>
void differentiate_samples(
    ccnn::Cpu& backend, Spectrum<ccnn::Host, T> const& spectrum, View<T const, 3> maps,
    View<T const, 3> subspaces, dense::Incoming<T> const& incoming, View<T, 3> maps_gradient,
    std::type_identity_t<FunctionRef<Spectrum<ccnn::Host, T> const&, Index>> generic) {
  auto const differentiate_one = [&](Index n) {
    auto sample = spectrum.samples(n, 1);
    auto const resolve_unscaled = [&](View<T, 2> columns) {
      dense::scale(columns, static_cast<T>(square(sample.summaries->scale)));
      resolve<Solver>(backend, sample, columns.repeated(1), /*over_shift=*/false);
    };
    Workspace memory(backend);
    if (sample.summaries->route == Route::plain &&
        dense::differentiate_plain_map(backend, dense::reserve_for<T>(memory, sample), sample,
                                       maps[n], subspaces[n], incoming, n, maps_gradient[n],
                                       resolve_unscaled))
      return;
    if (sample.summaries->route == Route::small) {  // The solver has yet to see it.
      sample.vectors = memory.template take<T>(sample.vectors.shape());
      sample.values = memory.template take<double>(sample.values.shape());
      sample.state = memory.template take<double>(sample.state.shape());
      sample.summaries = memory.template take<Summary>(1).data();
      decompose<Solver>(backend, sample);
    }
    generic(sample, n);
  };
  if constexpr (std::same_as<Solver, TopK>) {
    if (spectrum.side() <= dense::most_small_side) {
      return dense::SmallSides<T>(backend, spectrum, is_tall(maps.shape()))
          .differentiate(maps, subspaces, incoming, maps_gradient, differentiate_one);
    }
  }
  for (Index n = 0; n < spectrum.count(); ++n) differentiate_one(n);
}

template <class Solver, Real T>
void pool_backward(ccnn::Cpu& backend, Spectrum<ccnn::Host, T> const& spectrum,
                   In<ccnn::Cpu, T, 3> maps, In<ccnn::Cpu, T, 3> subspaces,
                   In<ccnn::Cpu, T, 3> gradient, View<T, 3> maps_gradient,
                   In<ccnn::Cpu, T, 2> values_gradient = {}) {
  auto const generic = [&](Spectrum<ccnn::Host, T> const& sample, Index n) {
    Portion const one{n, 1};
    pool_backward<Solver, ccnn::Cpu, T>(backend, sample, one(maps), one(subspaces), one(gradient),
                                        one(maps_gradient), one(values_gradient));
  };
  differentiate_samples<Solver, T>(backend, spectrum, maps, subspaces, {gradient, values_gradient},
                                   maps_gradient, generic);
}
#endif

}  // namespace detail

/// Overwrites `maps_gradient` (n, c, hw), given the gradient of the subspaces (n, c, k).
template <Backend B, Real T, class Solver>
void top_subspace_backward(B& backend, Decomposition<B, T, Solver> const& forward,
                           In<B, T, 3> gradient, Out<B, std::type_identity_t<T>, 3> maps_gradient) {
  forward.require_live("top_subspace_backward");
  auto const shape = forward.subspaces.shape();
  detail::require_shape("top_subspace_backward", "the gradient", gradient.shape(), shape,
                        "subspaces", shape);
  detail::require_shape("top_subspace_backward", "maps_gradient", maps_gradient.shape(),
                        forward.maps.shape(), "maps", forward.maps.shape());
  detail::in_portions(backend, forward.maps.shape(), [&](B& worker, Index first, Index size) {
    detail::Portion const portion{first, size};
    detail::pool_backward<Solver>(worker, forward.spectrum.samples(first, size),
                                  portion(forward.maps), portion(forward.subspaces),
                                  portion(gradient), portion(maps_gradient));
  });
}

CCNN_EXPLAIN_MISFITS(top_subspace_backward,
                     "a decomposition and gradients (n, c, k) and (n, c, hw)",
                     detail::Axes<detail::names_scalar, 3, 3>)

}  // namespace grassmann
