// A one-thread backend for each of a Cpu's threads. With it, generic code takes a few samples
// through all of its steps while they are in cache, where it would sweep the batch once a step.
#pragma once

#include "ccnn/backend/cpu/detail/shared_range.hpp"

namespace ccnn::detail::inline CCNN_ISA {

/// Calls body(thread's backend, begin, end) on runs that cover 0 … count, and whose cut depends on
/// the timing. A single item gets the caller's backend, with all its threads. If any runs throw,
/// the earliest one's exception is passed on.
inline void on_thread_backends(Cpu& backend, Index count, FunctionRef<Cpu&, Index, Index> body) {
  if (count == 0) return;
  if (backend.threads() == 1 || count == 1) return body(backend, 0, count);
  auto& pools = backend.arenas().of_threads;
  while (std::ssize(pools) < backend.threads())
    pools.push_back({.recycle = backend.arenas().recycle});
  FirstFailure failure;
  share_range(backend, count, [&](int part, auto const& take) {
    Cpu own({.threads = 1, .fused_kernels = backend.uses_fused_kernels()});
    std::swap(own.arenas(), pools.data()[part]);
    take([&](Index begin, Index end) { failure.attempt(begin, [&] { body(own, begin, end); }); });
    std::swap(own.arenas(), pools.data()[part]);
  });
  failure.rethrow();
}

}  // namespace ccnn::detail::inline CCNN_ISA
