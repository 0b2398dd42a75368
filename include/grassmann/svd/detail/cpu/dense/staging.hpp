// Brings a caller's matrices into the layouts that the kernels take.
#pragma once

#include "grassmann/svd/detail/cpu/dense/copy.hpp"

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

/// The matrix that a kernel writes in place of a result: that, if it has no gaps and is not narrow.
template <Real T>
Matrix<T> stand_in_for(Scratch<T>& scratch, Matrix<T> const& m) {
  bool const by_columns = runs_by_columns(m) || is_narrow(m);
  return laid_out(lies(m, by_columns) ? m.data() : scratch.entries(m.size()), m.shape(),
                  by_columns);
}

/// The same, with the matrix's entries.
template <class T>
auto without_gaps(Scratch<std::remove_const_t<T>>& scratch, View<T, 2> const& given) {
  auto const dense = stand_in_for(scratch, writable(given));
  if (dense.data() != given.data()) copy(writable(given), dense);
  return dense;
}

/// A map, which may have gaps, by columns if it is narrow.
template <class T>
auto in_long_runs(Scratch<std::remove_const_t<T>>& scratch, View<T, 2> const& map) {
  return is_narrow(writable(map)) ? without_gaps(scratch, map) : writable(map);
}

/// A Scratch from a workspace, with room for so many matrices of each of two shapes, and some
/// vectors.
template <class E>
Scratch<E> reserve(auto& memory, Index count, Shape<2> shape, Index other_count, Shape<2> other) {
  Index const bytes = count * Scratch<E>::bytes_for(shape[0], shape[1]) +
                      other_count * Scratch<E>::bytes_for(other[0], other[1]) + 4096;
  return {memory.template take<std::byte>(bytes).data(), bytes};
}

}  // namespace grassmann::detail::inline CCNN_ISA::dense
