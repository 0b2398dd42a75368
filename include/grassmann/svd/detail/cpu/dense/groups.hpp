// Moves a group of samples into the lanes, one in each, and back.
#pragma once

#include "grassmann/svd/detail/cpu/dense/staging.hpp"

namespace grassmann::detail::inline CCNN_ISA::dense {

template <class E>
CCNN_INLINE Matrix<Scalar<E>> one_lane(Matrix<E> const& m, int lane) {
  return {&lane_of(*m.data(), lane),
          m.shape(),
          {m.stride(0) * matrices_in<E>, m.stride(1) * matrices_in<E>}};
}

/// The samples of a group in the lanes of `target`. Lanes that are left over repeat the last.
template <Real T, class E>
void gather(View<T, 3> const& group, Matrix<E> const& target) {
  constexpr int width = matrices_in<E>;
  Index const count = group.extent(0);
  Index const size = target.size();
  if (count == 1 || !lies(group[0], runs_by_columns(target))) {
    for (Index i = 0; i < target.extent(0); ++i) {
      for (Index j = 0; j < target.extent(1); ++j) target(i, j) = group(count - 1, i, j) - E{};
    }
    for (int lane = 0; lane + 1 < count; ++lane) copy(group[lane], one_lane(target, lane));
    return;
  }
  for (Index first = 0; first < size; first += width) {
    simd::FirstLanes<T> const entries(std::min<Index>(width, size - first));
    E square[width];
    CCNN_UNROLL
    for (int lane = 0; lane < width; ++lane)
      square[lane] =
          entries.load(group.data() + std::min<Index>(lane, count - 1) * group.stride(0) + first);
    simd::transpose<T>(square);
    CCNN_UNROLL
    for (int i = 0; i < width; ++i) {
      if (first + i < size) target.data()[first + i] = square[i];
    }
  }
}

/// The reverse, for the lanes that are chosen. The samples may have the other layout.
template <Real T, class E>
void scatter(Matrix<E> const& source, View<T, 3> const& group, Mask<E> chosen = for_all<E>()) {
  constexpr int width = matrices_in<E>;
  Index const count = group.extent(0);
  Index const size = source.size();
  bool const by_columns = runs_by_columns(group[0]);
  if (count < 3 || size == 1 || !all(chosen) || !lies(group[0], by_columns)) {
    for (int lane = 0; lane < count; ++lane) {
      for (Index i = 0; i < source.extent(0) && chosen[lane] != 0; ++i) {
        for (Index j = 0; j < source.extent(1); ++j)
          group(lane, i, j) = lane_of(source(i, j), lane);
      }
    }
    return;
  }
  auto const in_order = by_columns ? source.transposed() : source;
  Index const pitch = group.stride(0);
  for (Index first = 0, row = 0, column = 0; first < size; first += width) {
    E square[width];
    CCNN_UNROLL
    for (int i = 0; i < width; ++i) {
      square[i] = first + i < size ? in_order(row, column) : E{};
      if (++column < in_order.extent(1)) continue;
      column = 0;
      ++row;
    }
    simd::transpose<T>(square);
    T* const targets = group.data() + first;
    CCNN_UNROLL
    for (int lane = 0; lane < width; ++lane) {
      if (lane < count) simd::store_first(targets + lane * pitch, square[lane], size - first);
    }
  }
}

/// gather() into a new matrix, in the samples' own layout.
template <Real T>
Matrix<Pack<T>> gathered(Scratch<Pack<T>>& scratch, View<T, 3> const& group) {
  auto const lanes = scratch.like(group[0]);
  gather(group, lanes);
  return lanes;
}

}  // namespace grassmann::detail::inline CCNN_ISA::dense
