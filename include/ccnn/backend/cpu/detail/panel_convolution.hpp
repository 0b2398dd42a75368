// What both tuned convolutions do: multiply each block of the input by each panel of filters.
#pragma once

#include "ccnn/backend/cpu/detail/direct_convolution.hpp"
#include "ccnn/backend/cpu/detail/shared_range.hpp"
#include "ccnn/backend/cpu/detail/winograd.hpp"

namespace ccnn::detail::inline CCNN_ISA {

/// `room` is (threads, at least the method's packing room).
template <class Method, Real T>
void pack_panels(Cpu& backend, FusedConvCall<T> const& call, T* packed, View<T, 2> room) {
  ConvGeometry const& g = call.geometry;
  backend.in_parallel(FilterPanel<T>::count(g), [&](Index begin, Index end, int part) {
    for (Index i = begin; i < end; ++i)
      Method::pack(call, static_cast<int>(i), packed + i * Method::panel_size(g),
                   room[part].data());
  });
}

/// A thread enters a block, and then multiplies it by the panels in turn. No sum depends on the
/// blocks or the threads, so neither does its rounding.
template <class Method, Real T>
void convolve_by_panels(Cpu& backend, FusedConvCall<T> const& call) {
  ConvGeometry const& g = call.geometry;
  int const panels = FilterPanel<T>::count(g);
  Index const size = Method::panel_size(g);
  Workspace<Cpu> scratch(backend);
  Method const method(call, scratch);
  T const* packed = call.packed;
  // Both are taken whichever is used, so that the scratch does not change with the batch.
  T* const all = scratch.take<T>(packed == nullptr ? panels : 0, size).data();
  auto const own =
      scratch.take<T>(backend.threads(), packed == nullptr ? size + Method::packing_room(g) : 0);
  // A panel that is used once is packed just before, and so stays in the cache.
  if (packed == nullptr && method.blocks() > 1) {
    pack_panels<Method>(backend, call, all, own);
    packed = all;
  }
  share_range(backend, method.blocks() * panels, [&](int part, auto const& take) {
    Index entered = -1;
    take([&](Index begin, Index end) {
      for (Index item = begin; item < end; ++item) {
        Index const block = item / panels;
        auto const index = static_cast<int>(item % panels);
        if (std::exchange(entered, block) != block) method.enter(block, part);
        if (packed != nullptr) {
          method.multiply(block, index, packed + index * size, packed + (index + 1) % panels * size,
                          part);
        } else {
          T* const panel = own[part].data();
          Method::pack(call, index, panel, panel + size);
          method.multiply(block, index, panel, nullptr, part);
        }
      }
    });
  });
}

/// These three make Cpu a PacksFilters.
template <Real T>
PackedLayout packed_layout(Cpu const& /*backend*/, FusedConvCall<T> const& call) {
  ConvGeometry const& g = call.geometry;
  bool const winograd = Winograd<T>::suits(g);
  return {.method = winograd ? 1 : 0,
          .size = FilterPanel<T>::count(g) *
                  (winograd ? Winograd<T>::panel_size(g) : DirectConvolution<T>::panel_size(g))};
}

template <Real T>
void pack_filters(Cpu& backend, FusedConvCall<T> const& call, T* packed) {
  ConvGeometry const& g = call.geometry;
  Workspace<Cpu> scratch(backend);
  auto const room = scratch.take<T>(
      backend.threads(),
      std::max(Winograd<T>::packing_room(g), DirectConvolution<T>::packing_room(g)));
  if (Winograd<T>::suits(g)) return pack_panels<Winograd<T>>(backend, call, packed, room);
  pack_panels<DirectConvolution<T>>(backend, call, packed, room);
}

template <Real T>
void fused_convolution(Cpu& backend, FusedConvCall<T> const& call) {
  if (Winograd<T>::suits(call.geometry)) return convolve_by_panels<Winograd<T>>(backend, call);
  convolve_by_panels<DirectConvolution<T>>(backend, call);
}

}  // namespace ccnn::detail::inline CCNN_ISA
