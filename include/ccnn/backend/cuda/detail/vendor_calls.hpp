// What a device backend asks of its vendor layer, in the vendor's own column-major terms.
#pragma once

#include "ccnn/backend/concept.hpp"

namespace ccnn::detail {

/// cublas?gemm, strided and batched: C = alpha · op(A) op(B) + beta · C, where op(A) is m × k.
/// Leading dimensions and strides count elements. C is not read if beta is 0.
template <Real T>
struct GemmCall {
  struct Operand {
    T const* data;
    bool transposed;
    int leading;
    Index stride;
  };
  int m, n, k, batch;
  T alpha, beta;
  Operand a, b;
  T* c;
  int c_leading;
  Index c_stride;
  bool tolerates_tf32;
};

/// cusolverDnXsyevBatched: each matrix's upper triangle is read, and its columns become the
/// eigenvectors. Eigenvalues rise. `info` is nonzero where the solver failed.
template <Real T>
struct EigenCall {
  int side, batch;
  T* matrices;  ///< (batch, side, side)
  T* values;    ///< (batch, side)
  int* info;    ///< (batch)
};

/// cub::DeviceRadixSort::SortPairs: stable, over the low `bits` of the keys, and not in place.
struct SortCall {
  int count, bits;
  std::uint32_t const* keys;
  std::uint32_t* sorted_keys;
  std::int32_t const* values;
  std::int32_t* sorted_values;
};

inline constexpr int warp_size = 32;

/// The largest team that a kernel is compiled for. More workers mean fewer registers for each.
template <class Kernel>
constexpr int most_workers() {
  if constexpr (requires { Kernel::most_workers; }) {
    return Kernel::most_workers;
  } else {
    return 256;
  }
}

}  // namespace ccnn::detail
