// The CPU backend, with its tuned convolutions; see TunesConvolution and FusesConvBlock.
#pragma once

#include "ccnn/backend/cpu/detail/attention.hpp"
#include "ccnn/backend/cpu/detail/conv_block_backward.hpp"
#include "ccnn/backend/cpu/detail/conv_block_forward.hpp"
#include "ccnn/backend/cpu/detail/conv_block_quads.hpp"
#include "ccnn/backend/cpu/detail/conv_block_winograd.hpp"
#include "ccnn/backend/cpu/detail/gated_block.hpp"
#include "ccnn/backend/cpu/detail/panel_convolution.hpp"

namespace ccnn::detail::inline CCNN_ISA {

template <Real T>
void tuned_convolution(Cpu& backend, ConvCall<T> const& call) {
  fused_convolution(backend, FusedConvCall<T>{call});
}

/// The fused kernels sweep all filters for every few cells, so they need them in cache. Larger
/// layers are better off as matrix products.
inline bool can_fuse_conv_block(Cpu const& backend, ConvGeometry const& g, Index scalar_bytes) {
  constexpr Index cache_bytes = Index{512} * 1024;
  return backend.uses_fused_kernels() && Index{g.taps()} * g.filters * scalar_bytes <= cache_bytes;
}

template <Real T>
void fused_conv_block(Cpu& backend, ConvBlockForward<T> const& call) {
  auto const run = [&]<class Thread>() {
    Workspace<Cpu> scratch(backend);
    auto const memory = scratch.take<T>(backend.threads(), Thread::scratch_size(call.geometry));
    backend.in_parallel(call.routes.samples, [&](Index begin, Index end, int part) {
      Thread(call, memory[part].data()).run(begin, end);
    });
  };
  if (ConvBlockWinogradThread<T>::suits(call.geometry))
    return run.template operator()<ConvBlockWinogradThread<T>>();
  if constexpr (has_quad_kernels<T>) {
    using Quads = ConvBlockQuadsThread<T>;
    if (Quads::suits(call.geometry)) return run.template operator()<Quads>();
  }
  run.template operator()<ConvBlockForwardThread<T>>();
}

template <Real T>
void tuned_gated_block(Cpu& backend, GatedBlockCall<T> const& call) {
  using Thread = GatedBlockThread<T>;
  Workspace<Cpu> scratch(backend);
  auto const values = scratch.take<T>(backend.threads(), Thread::value_count(call.geometry));
  auto const lists = scratch.take<int>(backend.threads(), Thread::list_size(call.geometry));
  backend.in_parallel(call.samples, [&](Index begin, Index end, int part) {
    Thread(call, values[part].data(), lists[part].data()).run(begin, end);
  });
}

template <Real T>
void fused_conv_block(Cpu& backend, ConvBlockBackward<T> const& call) {
  using Thread = ConvBlockBackwardThread<T>;
  ConvGeometry const& g = call.geometry;
  PackedFilterLayout<T> const layout(g);
  int const threads = backend.threads();
  Workspace<Cpu> scratch(backend);
  auto const values = scratch.take<T>(threads, Thread::value_count(g));
  auto const offsets = scratch.take<int>(threads, Thread::offset_count(g));
  auto const terms = scratch.take<typename Thread::Term>(threads, Thread::term_count(g));
  auto const banks = scratch.take<T>(threads, call.routes.nodes, layout.bank_size);
  std::fill_n(banks.data(), banks.size(), T{0});

  backend.in_parallel(call.routes.samples, [&](Index begin, Index end, int part) {
    Thread(call, {values[part].data(), offsets[part].data(), terms[part].data()})
        .run(begin, end, banks[part].data());
  });

  for (int node = 0; node < call.routes.nodes; ++node) {
    T* const weights = call.filter_gradients.weights[node];
    T* const biases = call.filter_gradients.biases[node];
    for (int part = 0; part < threads; ++part) {
      T const* const bank = &banks(part, node, 0);
      for (Index row = 0; row < g.filters * g.kernel; ++row) {
        for (int i = 0; i < layout.run; ++i)
          weights[row * layout.run + i] += bank[layout.row(row) + i];
      }
      for (int i = 0; i < g.filters; ++i) biases[i] += bank[g.filters * layout.size + i];
    }
  }
}

}  // namespace ccnn::detail::inline CCNN_ISA
