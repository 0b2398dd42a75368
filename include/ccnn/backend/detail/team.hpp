// A team kernel is a series of phases with a barrier after each. It sees a `team` that offers:
//
//   index()                  which team this is
//   shared()                 the team's fast memory, unwritten at the start
//   each(count, f)           a phase: f(i) for every i, shared out among the workers
//   each(rows, columns, f)   the same over a grid; neighbouring workers get neighbouring columns
//   once(f)                  a phase that one worker runs
//   sum(count, f)            a phase that gives every worker Σ f(i), added in a fixed order
//   max(count, f)            the same for the largest f(i), or 0 if that is larger
//   read(pointer)            gives every worker one value from memory
//
// Within a phase no item may touch what another item writes. Code between phases runs in every
// worker: it writes no memory, and uses read() for whatever a phase writes.
#pragma once

#include <cstddef>

#include "ccnn/core/scalar.hpp"

namespace ccnn::detail {

/// A team of one, as host backends run them. `Owner` keeps each backend's instantiations apart.
template <class Owner>
class SoloTeam {
 public:
  SoloTeam(Index index, std::byte* shared) : index_(index), shared_(shared) {}

  [[nodiscard]] CCNN_HD Index index() const { return index_; }
  [[nodiscard]] CCNN_HD std::byte* shared() const { return shared_; }

  template <std::integral Count>
  CCNN_HD CCNN_INLINE static void each(Count count, auto const& body) {
    CCNN_INDEPENDENT
    for (Count i = 0; i < count; ++i) body(i);
  }

  CCNN_HD CCNN_INLINE static void each(int rows, int columns, auto const& body) {
    for (int row = 0; row < rows; ++row) {
      CCNN_INDEPENDENT
      for (int column = 0; column < columns; ++column) body(row, column);
    }
  }

  CCNN_HD static void once(auto const& body) { body(); }

  /// Sixteen running sums: they vectorise without fast-math, and lose fewer digits than one.
  template <std::integral Count>
  CCNN_HD static auto sum(Count count, auto const& term) {
    constexpr int lanes = 16;
    decltype(term(count)) partial[lanes]{};
    Count const whole = count - count % lanes;
    for (Count i = 0; i < whole; i += lanes) {
      for (int lane = 0; lane < lanes; ++lane) partial[lane] += term(i + lane);
    }
    for (int lane = 0; lane < count - whole; ++lane) partial[lane] += term(whole + lane);
    for (int lane = 1; lane < lanes; ++lane) partial[0] += partial[lane];
    return partial[0];
  }

  template <std::integral Count>
  CCNN_HD static auto max(Count count, auto const& term) {
    constexpr int lanes = 8;  // One running maximum would wait for each comparison in turn.
    decltype(term(count)) largest{};
    Count const whole = count - count % lanes;
    if (whole > 0) {
      decltype(largest) partial[lanes]{};
      for (Count i = 0; i < whole; i += lanes) {
        for (int lane = 0; lane < lanes; ++lane)
          partial[lane] = larger(partial[lane], term(i + lane));
      }
      for (auto const one : partial) largest = larger(largest, one);
    }
    for (Count i = whole; i < count; ++i) largest = larger(largest, term(i));
    return largest;
  }

  template <class T>
  CCNN_HD static T read(T const* pointer) {
    return *pointer;
  }

 private:
  Index index_;
  std::byte* shared_;
};

}  // namespace ccnn::detail
