// The index type, and the annotations that let one kernel source compile for host and device.
#pragma once

#include <cstdint>

#if defined(__CUDACC__)
#define CCNN_HD __host__ __device__
#else
#define CCNN_HD
#endif

#define CCNN_INLINE inline __attribute__((always_inline))

// Register tiles stay in registers only if every loop over them is unrolled, at -O2 as well.
#if defined(__CUDA_ARCH__) || defined(__clang__)
#define CCNN_UNROLL _Pragma("unroll")
#elif defined(__CUDACC__) || \
    defined(__SANITIZE_ADDRESS__)  // Instrumenting every copy takes minutes.
#define CCNN_UNROLL
#else
#define CCNN_UNROLL _Pragma("GCC unroll 32")
#endif

// Tells GCC that a loop's iterations are independent, so it vectorises without alias checks.
#if defined(__CUDACC__) || defined(__clang__)
#define CCNN_INDEPENDENT
#else
#define CCNN_INDEPENDENT _Pragma("GCC ivdep")
#endif

namespace ccnn {

/// Every size, count and position.
using Index = std::int64_t;

}  // namespace ccnn
