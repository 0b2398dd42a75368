// The one place that includes Eigen.
#pragma once

#if defined(__CUDACC__)
#error "ccnn: nvcc turns Eigen's SIMD off, so use ccnn::Cpu from a .cpp file"
#endif

// g++ 12 warns about the deliberately undefined vectors inside its own AVX-512 intrinsics.
#pragma GCC diagnostic push
#if !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wuninitialized"
#endif
#include <Eigen/Core>
#include <Eigen/Eigenvalues>
#pragma GCC diagnostic pop
