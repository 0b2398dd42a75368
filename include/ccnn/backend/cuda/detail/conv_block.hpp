// The fused convolution block of a device backend. Each launch covers all nodes of a level, and
// the routes never leave the device.
#pragma once

#include "ccnn/backend/cuda/backend.hpp"
#include "ccnn/backend/cuda/detail/conv_block_backward.hpp"
#include "ccnn/backend/cuda/detail/conv_block_forward.hpp"

namespace ccnn::detail {

/// An image must fit in shared memory, and the filters in cache. Larger layers go to cuBLAS.
template <class Vendor>
bool can_fuse_conv_block(DeviceBackend<Vendor> const& backend, ConvGeometry const& g,
                         Index scalar_bytes) {
  constexpr Index cache_bytes = Index{128} * 1024;
  return backend.uses_fused_kernels() &&
         Index{g.taps()} * g.filters * scalar_bytes <= cache_bytes &&
         FilterGradientTeams<float>::shared_bytes(g, scalar_bytes) <= backend.shared_memory_limit();
}

template <class Vendor, Real T>
void fused_conv_block(DeviceBackend<Vendor>& backend, ConvBlockForward<T> const& call) {
  ConvGeometry const& g = call.geometry;
  StagedImage const image{g};
  int const quads = divide_up(g.filters, 4);
  Workspace scratch(backend);
  auto const packed =
      scratch.template take<Quad<T>>(call.routes.nodes * (g.kernel * image.run() + 1), quads);
  backend.for_each(packed.extent(0), 4 * quads,
                   PackFiltersByTap<T>{image, call.filters, reinterpret_cast<T*>(packed.data())});
  backend.for_each_team({call.routes.samples, g.cells() * quads, image.size() * Index{sizeof(T)}},
                        ConvBlockForwardTeams<T>{image, call.routes, packed.data(), call.input,
                                                 call.output, call.winners, call.floor});
}

template <class Vendor, Real T>
void fused_conv_block(DeviceBackend<Vendor>& backend, ConvBlockBackward<T> const& call) {
  using FilterGradients = FilterGradientTeams<T>;
  using SumSlots = SumSlotTeams<T>;
  ConvGeometry const& g = call.geometry;
  Routes const& routes = call.routes;
  if (routes.samples == 0) return;
  Workspace scratch(backend);

  constexpr Index most_teams = 1024;  // Enough to fill a GPU; it bounds the slots' memory.
  Index const share = divide_up(routes.samples, most_teams);
  Index const teams = divide_up(routes.samples, share);
  int const slot_size = g.filters * (g.taps() + 1);
  T* const slots = scratch.template take<T>(teams + routes.nodes, slot_size).data();
  backend.for_each_team(
      {teams, g.filters * g.kernel * g.channels, FilterGradients::shared_bytes(g, sizeof(T))},
      FilterGradients{{g}, routes, share, call.input, call.winners, call.output_gradient, slots});
  backend.for_each_team(
      {Index{routes.nodes} * divide_up(slot_size, SumSlots::columns), SumSlots::most_workers,
       SumSlots::most_workers * Index{sizeof(T)}},
      SumSlots{routes, share, g.filters * g.taps(), slot_size, slots, call.filter_gradients});
  if (call.input_gradient == nullptr) return;

  int const quads = divide_up(g.channels, 4);
  auto const packed =
      scratch.template take<Quad<T>>(routes.nodes * g.filters * g.kernel * g.kernel, quads);
  backend.for_each(packed.extent(0), 4 * quads,
                   PackFiltersByChannel<T>{g, call.filters, reinterpret_cast<T*>(packed.data())});
  backend.for_each_team({routes.samples, g.height * g.width * quads,
                         Index{g.cells()} * g.filters * Index{sizeof(WinnerTerm<T>)}},
                        ImageGradientTeams<T>{g, routes, packed.data(), call.winners,
                                              call.output_gradient, call.input_gradient});
}

}  // namespace ccnn::detail
