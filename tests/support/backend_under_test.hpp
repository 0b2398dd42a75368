// The shared suites are compiled once for each backend, which they know as B.
#pragma once

#include <cstdlib>
#include <string_view>

#if defined(CCNN_TEST_CUDA)
#include "ccnn/backend/cuda/cuda.cuh"
#elif defined(CCNN_TEST_CHECKING)
#include "support/checking_backend.hpp"
#elif defined(CCNN_TEST_REFERENCE)
#include "ccnn/backend/reference/reference.hpp"
#else
#include "ccnn/backend/cpu/cpu.hpp"
#endif

namespace ccnn::testing {

/// CTest runs a suite several times, with variants named in the environment.
inline bool is_variant(std::string_view name) {
  char const* const chosen = std::getenv("CCNN_TEST_VARIANT");
  return chosen != nullptr && std::string_view(chosen).find(name) != std::string_view::npos;
}

#if defined(CCNN_TEST_CUDA)
using B = Cuda;
inline B make_backend() {
  // "generic" is the default route.
  return B({.fused_kernels = !is_variant("generic") && !is_variant("jacobi"),
            .recycle_workspace = !is_variant("watched"),
            .jacobi_eigensolver = is_variant("jacobi")});
}
#elif defined(CCNN_TEST_CHECKING)
using B = Checking;
inline B make_backend() {
  if (is_variant("forwards")) return B({.order = Order::forwards});
  if (is_variant("backwards")) return B({.order = Order::backwards});
  if (is_variant("generic")) return B({.fused_kernels = false});  // Cuda's default route.
  if (is_variant("cramped")) return B({.shared_memory = 4096});   // So that kernels spill.
  return B({.order = Order::shuffled});
}
#elif defined(CCNN_TEST_REFERENCE)
using B = Reference;
inline B make_backend() { return {}; }
#else
using B = Cpu;
inline B make_backend() {
  return B({.threads = is_variant("watched") ? 1 : 3, .recycle_workspace = !is_variant("watched")});
}
#endif

}  // namespace ccnn::testing
