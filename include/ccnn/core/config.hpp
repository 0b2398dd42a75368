// The index type, and the annotations that let one kernel source compile for host and device.
#pragma once

#include <cstdint>

#include "ccnn/version.hpp"

// The kernels look for NaN and infinity, and order their products so that none overflows.
#if defined(__FAST_MATH__) || __FINITE_MATH_ONLY__
#error \
    "ccnn: -ffast-math, -Ofast and -ffinite-math-only remove its checks for NaN and infinity; add -fno-fast-math after them"
#elif defined(__ASSOCIATIVE_MATH__) || defined(__RECIPROCAL_MATH__)
#error \
    "ccnn: -funsafe-math-optimizations, -fassociative-math and -freciprocal-math change its results; add -fno-fast-math after them"
#elif defined(__clang__) && !defined(__CUDACC__)
// Clang has no macro for these, but refuses this pragma under them, and prints its line.
// clang-format off
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wignored-pragmas"
#pragma float_control(except, on, push)  // ccnn: unsafe math flags change its results; add -fno-fast-math after them
#pragma float_control(pop)
#pragma clang diagnostic pop
// clang-format on
#endif

#if defined(__CUDACC__)
#define CCNN_HD __host__ __device__
#else
#define CCNN_HD
#endif

#define CCNN_INLINE inline __attribute__((always_inline))

// A function whose definition is in a header NAME-inl.hpp. The target ccnn::compiled builds those
// once, and defines CCNN_COMPILED so that no other file includes them.
#ifdef CCNN_COMPILED
#define CCNN_API
#else
#define CCNN_API inline
#endif

// That target also builds the templates for Cpu and float, which nvcc never sees.
#if defined(CCNN_COMPILED) && !defined(__CUDACC__)
#define CCNN_COMPILED_CPU
#endif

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

namespace detail {

#if defined(__clang__) && !defined(__CUDACC__)
__attribute__((error(
    "ccnn: -fno-honor-nans and -fno-honor-infinities remove its checks for NaN and infinity"))) void
checks_are_gone();

/// Nor has Clang a macro for these two flags. Under them, its optimiser knows the answer for any
/// number.
inline void refuse_finite_math() {
  double const volatile stored = 0;
  double const unknown = stored;
  if (__builtin_constant_p(__builtin_isnan(unknown)) ||
      __builtin_constant_p(__builtin_isinf(unknown)))
    checks_are_gone();
}
#else
inline void refuse_finite_math() {}
#endif

}  // namespace detail

}  // namespace ccnn
