// A product of the dense algebra that a backend's threads share if it is large.
#pragma once

#include "ccnn/backend/cpu/backend.hpp"
#include "grassmann/svd/detail/cpu/dense/groups.hpp"
#include "grassmann/svd/detail/cpu/dense/product.hpp"

namespace grassmann::detail::inline CCNN_ISA::dense {

/// As multiply(). The bands depend on the shapes alone, and so do the bits.
template <class E>
void multiply_on(ccnn::Cpu const& backend, Matrix<E> const& a, Matrix<E> const& b,
                 Matrix<E> const& c, Scalar<E> scale = 1,
                 std::type_identity_t<E> const* addend = nullptr) {
  constexpr Index band = 384;
  constexpr Index few_terms = 1 << 21;
  Index const depth = a.extent(1);
  if (!Real<E> || c.size() * depth < few_terms) return multiply(a, b, c, scale, addend);
  int const axis = c.extent(0) >= c.extent(1) ? 0 : 1;
  Index const length = c.extent(axis);
  Index const each = round_up(divide_up(length, 2 * divide_up(length, 2 * band)), 48);
  backend.in_parallel(divide_up(length, each), [&](Index begin, Index end, int /*part*/) {
    for (Index first = begin * each; first < end * each; first += each) {
      Index const count = std::min(each, length - first);
      multiply(axis == 0 ? a.slice(0, first, count) : a, axis == 1 ? b.slice(1, first, count) : b,
               c.slice(axis, first, count), scale,
               addend == nullptr ? addend : addend + first * c.stride(axis));
    }
  });
}

/// Memory for a Scratch, with room for so many matrices of each of two shapes.
template <class E>
Scratch<E> reserve(Workspace<ccnn::Cpu>& memory, Index count, Shape<2> shape, Index other_count,
                   Shape<2> other) {
  Index const bytes = count * Scratch<E>::bytes_for(shape[0], shape[1]) +
                      other_count * Scratch<E>::bytes_for(other[0], other[1]) + 4096;
  return {memory.template take<std::byte>(bytes).data(), bytes};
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

}  // namespace grassmann::detail::inline CCNN_ISA::dense
