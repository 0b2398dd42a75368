// What all tuned convolutions do: multiply each block of the input by each panel of filters.
#pragma once

#include "ccnn/backend/cpu/detail/direct_convolution.hpp"
#include "ccnn/backend/cpu/detail/shared_range.hpp"
#include "ccnn/backend/cpu/detail/strassen.hpp"
#include "ccnn/backend/cpu/detail/winograd.hpp"

namespace ccnn::detail::inline CCNN_ISA {

/// `room` is (threads, at least the method's packing room).
template <class Method, Real T>
void pack_panels(Cpu& backend, FusedConvCall<T> const& call, T* packed, View<T, 2> room) {
  ConvGeometry const& g = call.geometry;
  backend.in_parallel(Method::panels(g), [&](Index begin, Index end, int part) {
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
  int const panels = Method::panels(g);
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

/// Calls body<Method>(its number) for the fastest method that suits.
template <Real T>
auto with_method(ConvGeometry const& g, auto const& body) {
  if (Winograd<T>::suits(g)) return body.template operator()<Winograd<T>>(1);
  if (Strassen<T>::suits(g)) return body.template operator()<Strassen<T>>(2);
  return body.template operator()<DirectConvolution<T>>(0);
}

/// These three make Cpu a PacksFilters.
template <Real T>
PackedLayout packed_layout(Cpu const& /*backend*/, FusedConvCall<T> const& call) {
  ConvGeometry const& g = call.geometry;
  return with_method<T>(g, [&]<class Method>(int number) {
    return PackedLayout{.method = number, .size = Method::panels(g) * Method::panel_size(g)};
  });
}

template <Real T>
void pack_filters(Cpu& backend, FusedConvCall<T> const& call, T* packed) {
  with_method<T>(call.geometry, [&]<class Method>(int /*number*/) {
    Workspace<Cpu> scratch(backend);
    pack_panels<Method>(backend, call, packed,
                        scratch.take<T>(backend.threads(), Method::packing_room(call.geometry)));
  });
}

template <Real T>
void fused_convolution(Cpu& backend, FusedConvCall<T> const& call) {
  with_method<T>(call.geometry, [&]<class Method>(int /*number*/) {
    convolve_by_panels<Method>(backend, call);
    if (!call.gelu || std::same_as<Method, Strassen<T>>) return;  // Which has applied it.
    ConvGeometry const& g = call.geometry;
    backend.in_parallel(call.samples * g.out_height() * g.out_width(),
                        [&](Index begin, Index end, int /*part*/) {
                          apply_gelu(call.output + begin * g.filters, (end - begin) * g.filters);
                        });
  });
}

}  // namespace ccnn::detail::inline CCNN_ISA
