// The last step of pooling on a CPU, for the usual map: one of full rank whose basis has dense rows
// and is already orthogonal to within the square root of the rounding.
#pragma once

#include "ccnn/backend/cpu/backend.hpp"
#include "grassmann/common.hpp"

namespace grassmann::detail::inline CCNN_ISA {

/// With N the columns' norms and I + E their cosines, Gram–Schmidt multiplies the basis by
/// N⁻¹ (I − the part of E above its diagonal), to within E². Does nothing if that is too much.
template <Real T>
bool orthonormalise_to_first_order(ccnn::Cpu& backend, View<T, 2> basis) {
  Index const k = basis.extent(1);
  Workspace scratch(backend);
  auto const factor = scratch.template take<T>(k, k);
  T* const inverse_norms = scratch.template take<T>(k).data();
  ccnn::matmul(backend, basis.transposed(), basis, factor);
  for (Index i = 0; i < k; ++i) inverse_norms[i] = 1 / std::sqrt(factor(i, i));
  T squared_error = 0;
  for (Index i = 0; i < k; ++i) {
    for (Index j = 0; j < i; ++j) factor(i, j) = 0;
    factor(i, i) = inverse_norms[i];
    for (Index j = i + 1; j < k; ++j) {
      T const cosine = factor(i, j) * inverse_norms[i] * inverse_norms[j];
      squared_error += square(cosine);
      factor(i, j) = -cosine * inverse_norms[i];
    }
  }
  if (!(squared_error < epsilon<T> / 4)) return false;
  auto const copy = scratch.template take<T>(basis.extent(0), round_up(k, Index{simd::width<T>}));
  pack_panel<T, T>(basis, copy.data(), copy.extent(1));
  ccnn::matmul(backend, copy.slice(1, 0, k), factor, basis);
  return true;
}

template <Real T>
void make_largest_entries_positive(View<T, 2> basis) {
  using Pack = simd::Pack<T>;
  for (Index j = 0; j < basis.extent(1); j += simd::width<T>) {
    Index const count = basis.extent(1) - j;
    Pack highest{};
    Pack lowest{};
    for (Index i = 0; i < basis.extent(0); ++i) {
      Pack const entries = simd::load_first(&basis(i, j), count);
      highest = entries > highest ? entries : highest;
      lowest = entries < lowest ? entries : lowest;
    }
    Pack const signs = highest < -lowest ? Pack{} - 1 : Pack{} + 1;
    for (Index i = 0; i < basis.extent(0); ++i)
      simd::store_first(&basis(i, j), signs * simd::load_first(&basis(i, j), count), count);
  }
}

/// Does what FinishSubspaces does to a basis of full rank, or returns false and leaves it as it is.
template <Real T>
bool finish_usual_basis(ccnn::Cpu& backend, View<T, 2> basis, bool tall) {
  if (basis.stride(1) != 1 || (tall && !orthonormalise_to_first_order(backend, basis)))
    return false;
  make_largest_entries_positive(basis);
  return true;
}

}  // namespace grassmann::detail::inline CCNN_ISA
