// A one-thread backend for each of a Cpu's threads. With it, generic code takes a few samples
// through all of its steps while they are in cache, where it would sweep the batch once a step.
#pragma once

#include <exception>
#include <mutex>

#include "ccnn/backend/cpu/backend.hpp"

namespace ccnn::detail::inline CCNN_ISA {

class ThreadBackends {
 public:
  /// As Cpu::in_parallel, but calls body(thread's backend, begin, end), which may throw.
  static void in_parallel(Cpu& backend, Index count, auto const& body) {
    if (backend.threads() == 1) return body(backend, Index{0}, count);
    auto& own = backend.thread_backends_;
    while (std::ssize(own) < backend.threads()) {
      own.emplace_back(CpuOptions{.threads = 1,
                                  .fused_kernels = backend.uses_fused_kernels(),
                                  .recycle_workspace = backend.arenas().recycle});
    }
    std::exception_ptr failure;
    std::mutex guard;
    backend.in_parallel(count, [&](Index begin, Index end, int part) {
      try {
        body(own[static_cast<std::size_t>(part)], begin, end);
      } catch (...) {
        std::scoped_lock const lock(guard);
        failure = std::current_exception();
      }
    });
    if (failure) std::rethrow_exception(failure);
  }
};

}  // namespace ccnn::detail::inline CCNN_ISA
