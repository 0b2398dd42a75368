// The gradient of pooling. With C = A Aᵀ, Ū the gradient of U, and M = UᵀŪ:
//
//   zᵢ = (λᵢ − C)⁺ (I − UUᵀ) ūᵢ  +  Σⱼ uⱼ (Mⱼᵢ − Mᵢⱼ) / 2(λᵢ − λⱼ)        Ā = Z (UᵀA) + U (ZᵀA)
//
// The first term divides only by gaps between a kept and a dropped eigenvalue, so dead channels and
// ties on either side of the cut are harmless. The second vanishes for a loss that depends on the
// subspace alone. The λᵢ = σᵢ² and uᵢ are C's eigenpairs, by Eq. (1) of the pooling paper, which
// gives no equation for the gradient itself.
#pragma once

#include <cmath>

#include "grassmann/svd/subspace.hpp"

namespace grassmann {
namespace detail {

/// Copies U and Ū without their columns past the rank, which are constants, and finds ‖Ū‖.
template <class Space, Real T>
struct TakeLiveColumns {
  View<T const, 3, Space> subspaces;
  View<T const, 3, Space> gradient;
  Summary const* summaries;
  View<T, 3, Space> u;
  View<T, 3, Space> z;
  double* norms;

  CCNN_HD void operator()(auto& team) const {
    Index const n = team.index();
    int const rank = summaries[n].rank;
    auto const k = static_cast<int>(u.extent(2));
    auto const rows = static_cast<int>(u.extent(1));
    auto const basis = subspaces[n];
    auto const incoming = gradient[n];
    T* const kept = &u(n, 0, 0);
    T* const live = &z(n, 0, 0);
    team.each(rows, k, [&](int i, int j) {
      kept[i * k + j] = j < rank ? basis(i, j) : 0;
      live[i * k + j] = j < rank ? incoming(i, j) : 0;
    });
    double const squares = team.sum(rows * k, [&](int i) { return square<double>(live[i]); });
    team.once([&] { norms[n] = std::sqrt(squares); });
  }
};

/// The coefficients of the second term. What is only rounding noise is dropped, or a tie among the
/// kept eigenvalues would amplify it.
template <class Space, Real T>
struct TurnWithinSubspace {
  Spectrum<Space, T> spectrum;
  View<T const, 3, Space> overlap;
  double const* norms;
  View<T, 3, Space> turns;

  CCNN_HD void operator()(Index row, Index i) const {
    Index const n = row / spectrum.k();
    Index const j = row % spectrum.k();
    double const twist = (overlap(n, j, i) - overlap(n, i, j)) / 2;
    turns(n, j, i) = 0;
    if (std::abs(twist) <= 8 * epsilon<T> * norms[n]) return;
    double const top = spectrum.values(n, 0);
    double const upper = spectrum.values(n, smaller(i, j));
    double const lower = spectrum.values(n, larger(i, j));
    bool const tied = upper - lower < known_gap * spectrum.summaries[n].noise ||
                      are_equal_in<T>(upper, lower, top);
    double const gap = spectrum.values(n, i) - spectrum.values(n, j);
    turns(n, j, i) = static_cast<T>(twist * damped_inverse(gap, tied ? tie_damping * top : 0));
  }
};

/// zᵢ ← Re(1/μᵢ) zᵢ
template <class Space, Real T>
struct DivideByShifts {
  Spectrum<Space, T> spectrum;
  View<T, 3, Space> z;

  CCNN_HD void operator()(Index row, Index i) const {
    Index const n = row / z.extent(1);
    Summary const& summary = spectrum.summaries[n];
    double const damping = summary.refinements > 0 ? 0 : summary.damping;
    z(n, row % z.extent(1), i) *= static_cast<T>(damped_inverse(spectrum.values(n, i), damping));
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
/// zᵢ = Re[(r + A (μᵢ − AᵀA)⁻¹ Aᵀr) / μᵢ]. `overlap` comes in as M.
template <Backend B, Real T, class Solver>
void resolve_tall(B& backend, Decomposition<B, T, Solver> const& forward, In<B, T, 3> u,
                  Out<B, T, 3> overlap, Out<B, T, 3> z) {
  constexpr ccnn::Product subtract{.scale = -1, .accumulate = true};
  auto const& spectrum = forward.spectrum;
  Workspace scratch(backend);
  auto const scaled = scratch.template take<T>(z.shape());
  auto const short_side = scratch.template take<T>(spectrum.vectors.shape());
  ccnn::matmul(backend, u, overlap, z, subtract);
  apply_scale(backend, z, scaled, spectrum.summaries);
  ccnn::matmul(backend, forward.maps.transposed(), scaled, short_side);
  resolve<Solver>(backend, spectrum, short_side, /*over_shift=*/true);
  apply_scale(backend, short_side, short_side, spectrum.summaries);
  backend.for_each(z.extent(0) * z.extent(1), z.extent(2),
                   DivideByShifts<typename B::Space, T>{spectrum, z});
  ccnn::matmul(backend, forward.maps, short_side, z, {.accumulate = true});
  ccnn::matmul(backend, u.transposed(), z, overlap);  // A amplifies the rounding along U.
  ccnn::matmul(backend, u, overlap, z, subtract);
}

}  // namespace detail

/// Overwrites `maps_gradient` (n, c, hw), given the gradient of the subspaces (n, c, k).
template <Backend B, Real T, class Solver>
void top_subspace_backward(B& backend, Decomposition<B, T, Solver> const& forward,
                           In<B, T, 3> gradient, Out<B, std::type_identity_t<T>, 3> maps_gradient) {
  using Space = typename B::Space;
  forward.require_live("top_subspace_backward");
  auto const shape = forward.subspaces.shape();
  detail::require_shape("top_subspace_backward", "the gradient", gradient.shape(), shape,
                        "subspaces", shape);
  detail::require_shape("top_subspace_backward", "maps_gradient", maps_gradient.shape(),
                        forward.maps.shape(), "maps", forward.maps.shape());
  Index const count = shape[0];
  Index const k = shape[2];
  if (count == 0) return;
  auto const& spectrum = forward.spectrum;
  Workspace scratch(backend);

  auto const u = scratch.template take<T>(shape);
  auto const z = scratch.template take<T>(shape);
  auto const overlap = scratch.template take<T>(count, k, k);
  auto const turns = scratch.template take<T>(count, k, k);
  double* const norms = scratch.template take<double>(count).data();
  backend.for_each_team({count, 256},
                        detail::TakeLiveColumns<Space, T>{forward.subspaces, gradient,
                                                          spectrum.summaries, u, z, norms});
  ccnn::matmul(backend, u.transposed(), z, overlap);
  backend.for_each(count * k, k,
                   detail::TurnWithinSubspace<Space, T>{spectrum, overlap, norms, turns});

  if (detail::is_tall(forward.maps.shape())) {
    detail::resolve_tall(backend, forward, u, overlap, z);
  } else {
    detail::resolve<Solver>(backend, spectrum, z, /*over_shift=*/false);
  }
  ccnn::matmul(backend, u, turns, z, {.accumulate = true});

  auto const joined = scratch.template take<T>(shape.with(2, 3 * k));
  auto const along = scratch.template take<T>(count, forward.maps.extent(2), 2 * k);
  backend.for_each(count * shape[1], k,
                   detail::JoinFactors<Space, T>{u, z.data(), spectrum.summaries, joined.data()});
  ccnn::matmul(backend, forward.maps.transposed(), joined.slice(2, 0, 2 * k), along);
  ccnn::matmul(backend, joined.slice(2, k, 2 * k), along.transposed(), maps_gradient);
}

CCNN_EXPLAIN_MISFITS(top_subspace_backward,
                     "a decomposition and gradients (n, c, k) and (n, c, hw)",
                     detail::Axes<detail::names_scalar, 3, 3>)

}  // namespace grassmann
