// Fetches into the cache what a kernel needs next, a little at a time while it multiplies. One core
// can wait for only a few lines at once, so fetching them in a burst would stall it. This takes
// a list of scattered spans; Prefetcher takes one matrix, and needs no memory for a list.
#pragma once

#include "ccnn/backend/cpu/detail/simd.hpp"
#include "ccnn/core/tensor.hpp"

namespace ccnn::detail::inline CCNN_ISA {

template <Real T>
class Lookahead {
 public:
  struct Span {
    T const* start;
    Index size;
  };

  /// `room` must hold all the spans that are added between two calls of clear().
  explicit Lookahead(Span* room) : first_(room), next_(room), end_(room) {}

  void clear() {
    next_ = end_ = first_;
    lines_ = done_ = 0;
  }

  void add(T const* start, Index size) {
    if (size <= 0) return;
    *end_++ = {start, size};
    lines_ += divide_up(size, line);
  }

  /// Spreads the spans over this many calls of advance().
  void pace(Index calls) { rate_ = divide_up(lines_, larger<Index>(calls, 1)); }

  CCNN_INLINE void advance() {
    Span const* next = next_;
    Index done = done_;
    for (Index left = rate_; left > 0 && next != end_; --left) {
      simd::prefetch(next->start + done);
      done += line;
      if (done >= next->size) ++next, done = 0;
    }
    next_ = next;
    done_ = done;
  }

 private:
  static constexpr Index line = alignment / sizeof(T);

  Span* first_;
  Span const* next_;
  Span* end_;
  Index lines_ = 0;
  Index rate_ = 0;
  Index done_ = 0;  ///< Of the next span's values.
};

}  // namespace ccnn::detail::inline CCNN_ISA
