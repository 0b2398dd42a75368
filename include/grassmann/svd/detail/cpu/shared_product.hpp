// A product of the dense algebra that a backend's threads share if it is large.
#pragma once

#include "ccnn/backend/cpu/backend.hpp"
#include "grassmann/svd/detail/cpu/dense/product.hpp"
#include "grassmann/svd/detail/cpu/dense/staging.hpp"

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

}  // namespace grassmann::detail::inline CCNN_ISA::dense
