// A one-thread backend for each of a Cpu's threads. With it, generic code takes a few samples
// through all of its steps while they are in cache, where it would sweep the batch once a step.
#pragma once

#include <mutex>

#include "ccnn/backend/cpu/detail/shared_range.hpp"

namespace ccnn::detail::inline CCNN_ISA {

/// Calls body(thread's backend, begin, end) on runs that cover 0 … count, and whose cut depends on
/// the timing. A single item gets the caller's backend, with all its threads. If any runs throw,
/// the earliest one's exception is passed on.
inline void on_thread_backends(Cpu& backend, Index count, FunctionRef<Cpu&, Index, Index> body) {
  if (backend.threads() == 1 || count == 1) return body(backend, 0, count);
  auto& pools = backend.arenas().of_threads;
  while (std::ssize(pools) < backend.threads())
    pools.push_back({.recycle = backend.arenas().recycle});
  std::exception_ptr failure;
  Index failed_at = count;
  std::mutex guard;
  share_range(backend, count, [&](int part, auto const& take) {
    Cpu own({.threads = 1, .fused_kernels = backend.uses_fused_kernels()});
    std::swap(own.arenas(), pools.data()[part]);
    take([&](Index begin, Index end) {
      try {
        body(own, begin, end);
      } catch (...) {
        std::scoped_lock const lock(guard);
        if (begin < failed_at) failure = std::current_exception();
        failed_at = std::min(failed_at, begin);
      }
    });
    std::swap(own.arenas(), pools.data()[part]);
  });
  if (failure) std::rethrow_exception(failure);
}

}  // namespace ccnn::detail::inline CCNN_ISA
