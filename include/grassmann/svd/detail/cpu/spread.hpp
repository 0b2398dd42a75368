// The last step of the gradient on a CPU, Ā = s² (Z Uᵀ + U Zᵀ) A, in the order that is cheapest for
// the map's shape and layout.
#pragma once

#include "ccnn/backend/cpu/backend.hpp"
#include "grassmann/svd/spectrum.hpp"

namespace grassmann::detail::inline CCNN_ISA {

/// joined = factor · [U Z U]. All three have dense rows.
template <Real T>
void join_factors(View<T const, 2> u, View<T const, 2> z, T factor, View<T, 2> joined) {
  Index const k = u.extent(1);
  for (Index j = 0; j < k; j += simd::width<T>) {
    for (Index i = 0; i < u.extent(0); ++i) {
      auto const outer = factor * simd::load_first(&u(i, j), k - j);
      simd::store_first(&joined(i, j), outer, k - j);
      simd::store_first(&joined(i, k + j), factor * simd::load_first(&z(i, j), k - j), k - j);
      simd::store_first(&joined(i, 2 * k + j), outer, k - j);
    }
  }
}

template <Real T>
void spread_gradient(ccnn::Cpu& backend, Summary const* summaries, View<T const, 3> maps,
                     View<T const, 3> u, View<T const, 3> z, View<T, 3> maps_gradient) {
  Index const channels = maps.extent(1);
  Index const positions = maps.extent(2);
  Index const k = u.extent(2);
  Workspace scratch(backend);
  auto const joined = scratch.template take<T>(channels, 3 * k);
  auto const uz = joined.slice(1, 0, 2 * k);
  auto const zu = joined.slice(1, k, 2 * k);

  if (channels * (positions + 2 * k) <=
      5 * k * positions) {  // A square product is the faster kind.
    auto const symmetric = scratch.template take<T>(channels, channels);
    for (Index n = 0; n < maps.extent(0); ++n) {
      ccnn::Product const scaled{.scale = summaries[n].scale};
      join_factors<T>(u[n], z[n], 1, joined);
      ccnn::matmul(backend, zu, uz.transposed(), symmetric, scaled);
      ccnn::matmul(backend, symmetric, maps[n], maps_gradient[n], scaled);
    }
    return;
  }
  // The lanes run along the positions if those are dense, and many enough to waste few lanes.
  bool const by_positions = maps.stride(2) == 1 && positions >= 8 * simd::width<T>;
  auto const along = by_positions ? scratch.template take<T>(2 * k, positions)
                                  : scratch.template take<T>(positions, 2 * k).transposed();
  for (Index n = 0; n < maps.extent(0); ++n) {
    join_factors<T>(u[n], z[n], static_cast<T>(summaries[n].scale), joined);
    ccnn::matmul(backend, uz.transposed(), maps[n], along);
    ccnn::matmul(backend, zu, along, maps_gradient[n]);
  }
}

}  // namespace grassmann::detail::inline CCNN_ISA
