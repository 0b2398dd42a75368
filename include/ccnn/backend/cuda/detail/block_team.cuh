// A team as one CUDA thread block.
#pragma once

#include "ccnn/backend/cuda/detail/vendor_calls.hpp"

namespace ccnn::detail {

class BlockTeam {
 public:
  /// Two rows of one slot for each warp. Reductions alternate between the rows, so that one may
  /// start while slower warps still read the last, and each needs only one barrier.
  using Slots = double[2][warp_size];

  __device__ BlockTeam(std::byte* shared, Slots& slots) : shared_(shared), slots_(slots) {}

  [[nodiscard]] __device__ static Index index() { return blockIdx.x; }
  [[nodiscard]] __device__ std::byte* shared() const { return shared_; }

  template <std::integral Count, class Body>
  __device__ CCNN_INLINE static void each(Count count, Body const& body) {
    for (Count i = worker(); i < count; i += workers()) body(i);
    __syncthreads();
  }

  template <class Body>
  __device__ CCNN_INLINE static void each(int rows, int columns, Body const& body) {
    for (int i = worker(); i < rows * columns; i += workers()) {
      int const row = static_cast<int>(static_cast<unsigned>(i) / static_cast<unsigned>(columns));
      body(row, i - row * columns);
    }
    __syncthreads();
  }

  template <class Body>
  __device__ CCNN_INLINE static void once(Body const& body) {
    if (worker() == 0) body();
    __syncthreads();
  }

  template <std::integral Count, class Term>
  __device__ CCNN_INLINE auto sum(Count count, Term const& term) {
    return fold(count, term, [](auto a, auto b) { return a + b; });
  }

  template <std::integral Count, class Term>
  __device__ CCNN_INLINE auto max(Count count, Term const& term) {
    return fold(count, term, [](auto a, auto b) { return larger(a, b); });
  }

  template <class T>
  __device__ static T read(T const* pointer) {
    T const value = *pointer;
    __syncthreads();
    return value;
  }

 private:
  __device__ static int worker() { return static_cast<int>(threadIdx.x); }
  __device__ static int workers() { return static_cast<int>(blockDim.x); }

  /// A butterfly: every lane ends with the same bits.
  template <class T, class Combine>
  __device__ CCNN_INLINE static T across_warp(T value, Combine combine) {
    CCNN_UNROLL
    for (int distance = warp_size / 2; distance > 0; distance /= 2) {
      value = combine(value, __shfl_xor_sync(~0U, value, distance));
    }
    return value;
  }

  template <class Count, class Term, class Combine>
  __device__ CCNN_INLINE auto fold(Count count, Term const& term, Combine combine) {
    using T = decltype(term(count));
    T* const slots = reinterpret_cast<T*>(slots_[row_ ^= 1]);
    int const busy_warps = divide_up(static_cast<int>(smaller<Count>(count, workers())), warp_size);
    if (worker() / warp_size < busy_warps) {
      T value{};
      for (Count i = worker(); i < count; i += workers()) value = combine(value, term(i));
      value = across_warp(value, combine);
      if (worker() % warp_size == 0) slots[worker() / warp_size] = value;
    }
    __syncthreads();
    T total{};
    for (int warp = 0; warp < busy_warps; ++warp) total = combine(total, slots[warp]);
    return total;
  }

  std::byte* shared_;
  Slots& slots_;
  int row_ = 0;
};

/// Unless it is told that one block may have a multiprocessor to itself, the assembler spills
/// registers to fit more.
template <class Kernel, int MostWorkers>
__global__ void __launch_bounds__(MostWorkers, 1) run_teams(__grid_constant__ Kernel const kernel) {
  extern __shared__ __align__(16) std::byte team_memory[];
  __shared__ BlockTeam::Slots slots;
  BlockTeam team(team_memory, slots);
  kernel(team);
}

}  // namespace ccnn::detail
