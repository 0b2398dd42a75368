// A one-thread backend for each of a Cpu's threads. With it, generic code takes a few samples
// through all of its steps while they are in cache, where it would sweep the batch once a step.
#pragma once

#include <mutex>

#include "ccnn/backend/cpu/backend.hpp"

namespace ccnn::detail::inline CCNN_ISA {

/// As Cpu::in_parallel, but calls body(thread's backend, begin, end), which may throw.
void on_thread_backends(Cpu& backend, Index count, auto const& body) {
  if (backend.threads() == 1) return body(backend, Index{0}, count);
  auto& pools = backend.arenas().of_threads;
  while (std::ssize(pools) < backend.threads())
    pools.push_back({.recycle = backend.arenas().recycle});
  std::exception_ptr failure;
  std::mutex guard;
  backend.in_parallel(count, [&](Index begin, Index end, int part) {
    Cpu own({.threads = 1, .fused_kernels = backend.uses_fused_kernels()});
    std::swap(own.arenas(), pools.data()[part]);
    try {
      body(own, begin, end);
    } catch (...) {
      std::scoped_lock const lock(guard);
      failure = std::current_exception();
    }
    std::swap(own.arenas(), pools.data()[part]);
  });
  if (failure) std::rethrow_exception(failure);
}

}  // namespace ccnn::detail::inline CCNN_ISA
