// Asks for a matrix's memory ahead of its use, a row at a time, while arithmetic hides the wait.
// The processor's own prefetcher does not follow short pieces of many rows.
#pragma once

#include "ccnn/backend/cpu/detail/simd.hpp"
#include "ccnn/core/view.hpp"

namespace ccnn::detail::inline CCNN_ISA {

class Prefetcher {
 public:
  Prefetcher() = default;

  /// Does nothing for a matrix that has no dense axis.
  template <class T>
  explicit Prefetcher(View<T, 2> matrix) {
    if (matrix.stride(1) != 1) matrix = matrix.transposed();
    if (matrix.stride(1) != 1 || matrix.empty()) return;
    first_ = reinterpret_cast<char const*>(matrix.data());
    rows_ = matrix.extent(0);
    row_bytes_ = matrix.extent(1) * Index{sizeof(T)};
    pitch_ = matrix.stride(0) * Index{sizeof(T)};
  }

  template <class T>
  Prefetcher(T const* values, Index count) : Prefetcher(View<T const, 2>(values, {1, count})) {}

  /// Asks for the next few cache lines, if any are left. Five hold four packs that are not aligned.
  template <int Lines = 5>
  CCNN_INLINE void advance() {
    if (row_ == rows_) return;
    char const* const row = first_ + row_ * pitch_;
    CCNN_UNROLL
    for (int i = 0; i < Lines; ++i, offset_ += line)
      simd::prefetch(row + smaller(offset_, row_bytes_ - 1));
    if (offset_ < row_bytes_ + line - 1) return;
    offset_ = 0;
    ++row_;
  }

 private:
  static constexpr Index line = 64;

  char const* first_ = nullptr;
  Index rows_ = 0;
  Index row_bytes_ = 0;
  Index pitch_ = 0;
  Index row_ = 0;
  Index offset_ = 0;
};

}  // namespace ccnn::detail::inline CCNN_ISA
