// Moves a group of samples into the lanes, one in each, and back.
#pragma once

#include "grassmann/svd/detail/cpu/dense/matrix.hpp"

namespace grassmann::detail::inline CCNN_ISA::dense {

/// The dense algebra has one type of matrix, and writes to no argument.
template <class T, int Rank>
CCNN_INLINE auto writable(View<T, Rank> const& view) {
  using Value = std::remove_const_t<T>;
  return View<Value, Rank>(const_cast<Value*>(view.data()), view.shape(), view.strides());
}

/// Whether a matrix lies as laid_out() would put it.
template <class T>
CCNN_INLINE bool lies(View<T, 2> const& m, bool by_columns) {
  int const inner = by_columns ? 0 : 1;
  return (m.extent(inner) == 1 || m.stride(inner) == 1) &&
         (m.extent(1 - inner) == 1 || m.stride(1 - inner) == m.extent(inner));
}

template <class E>
CCNN_INLINE Matrix<Scalar<E>> one_lane(Matrix<E> const& m, int lane) {
  return {&lane_of(*m.data(), lane),
          m.shape(),
          {m.stride(0) * matrices_in<E>, m.stride(1) * matrices_in<E>}};
}

/// Each lane as a row.
template <class E>
CCNN_INLINE Matrix<Scalar<E>> by_lanes(Matrix<E> const& m, Index lanes) {
  return {&lane_of(*m.data(), 0), {lanes, m.size()}, {1, matrices_in<E>}};
}

/// The samples of a group in the lanes of `target`. Lanes that are left over repeat the first.
template <Real T, class E>
void gather(View<T, 3> const& group, Matrix<E> const& target) {
  auto const count = static_cast<int>(group.extent(0));
  if (count < matrices_in<E>) {
    for (Index i = 0; i < target.extent(0); ++i) {
      for (Index j = 0; j < target.extent(1); ++j) target(i, j) = group(0, i, j) - E{};
    }
    if (count == 1) return;
  }
  if (lies(group[0], runs_by_columns(target))) {
    return copy<T>({group.data(), {count, target.size()}, {group.stride(0), 1}},
                   by_lanes(target, count));
  }
  for (int lane = 0; lane < count; ++lane) copy(group[lane], one_lane(target, lane));
}

/// The reverse, for the lanes that are chosen.
template <Real T, class E>
void scatter(Matrix<E> const& source, View<T, 3> const& group, Mask<E> chosen = for_all<E>()) {
  auto const count = static_cast<int>(group.extent(0));
  if (count > 1 && all(chosen) && lies(group[0], runs_by_columns(source))) {
    return copy<T>(by_lanes(source, count),
                   {group.data(), {count, source.size()}, {group.stride(0), 1}});
  }
  for (int lane = 0; lane < count; ++lane) {
    if (chosen[lane] != 0) copy(one_lane(source, lane), group[lane]);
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
