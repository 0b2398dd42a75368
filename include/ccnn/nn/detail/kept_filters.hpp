// The filters of a network's convolutions, packed once for many passes of inference. No layer keeps
// them, since a layer cannot tell when its weights are written: they belong to whoever knows that
// the weights stand still.
#pragma once

#include <map>
#include <mutex>

#include "ccnn/backend/conv_call.hpp"

namespace ccnn::detail {

/// Threads with a backend each may share one.
template <Backend B>
class KeptFilters {
 public:
  /// The packed filters of a layer. The first time, they are made by pack(memory).
  template <Real T>
  T const* of(void const* layer, PackedLayout layout, B& backend, auto const& pack) {
    std::scoped_lock const lock(mutex_);
    Allocation& kept = filters_[{layer, layout.method}];
    if (!kept) {
      Allocation fresh = backend.allocate(layout.size * Index{sizeof(T)});
      pack(reinterpret_cast<T*>(fresh.get()));
      backend.synchronise();
      kept = std::move(fresh);
    }
    return reinterpret_cast<T const*>(kept.get());
  }

 private:
  std::mutex mutex_;
  std::map<std::pair<void const*, int>, Allocation> filters_;
};

}  // namespace ccnn::detail
