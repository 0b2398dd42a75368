// Quick tests of an operation's arguments. What fails one is only suspect, and is then examined.
//
// Past a few columns, a product XᵀY would cost as much as the operation. So it is tried on two
// fixed vectors, in 8 c k operations and with a quarter of the tolerance, and is formed only if
// that fails.
#pragma once

#include <array>

#include "grassmann/manifold/detail/cpu/curves.hpp"
#include "grassmann/manifold/detail/screening.hpp"

namespace grassmann::detail::inline CCNN_ISA::dense {

template <Real T>
bool is_worth_probing(Matrix<T> const& x) {
  return x.extent(1) > (runs_by_columns(x) ? 4 : 8) && x.size() > 200;
}

/// (2, k), with magnitudes from 1 to 2 that follow no pattern.
template <Real T>
Matrix<T> probes(Scratch<T>& scratch, Index k) {
  static constexpr auto table = [] {
    std::array<T, 521> values{};
    std::uint32_t state = 1;
    for (T& value : values) {
      state = state * 1664525 + 1013904223;
      T const drawn = static_cast<T>(state >> 8) / (1 << 23) - 1;
      value = drawn < 0 ? drawn - 1 : drawn + 1;
    }
    return values;
  }();
  auto const rows = scratch.take(2, k);
  for (Index first = 0; first < 2 * k; first += std::ssize(table))
    transform(
        std::min<Index>(2 * k - first, std::ssize(table)), rows.data() + first,
        [](auto x) { return x; }, table.data());
  return rows;
}

template <class E>
Mask<E> are_within(Matrix<E> const& m, E bound) {
  return count_beyond(m, bound) == 0;
}

template <Real T>
bool maps_probes_to_themselves(Scratch<T> scratch, Matrix<T> const& x, double tolerance) {
  auto const v = probes(scratch, x.extent(1));
  multiply(product(scratch, v, x.transposed()), x, v, -1, v.data());
  return are_within(v, constant<T>(tolerance / 4));
}

/// Whether XᵀH, or on Stiefel XᵀH + HᵀX, maps them to nearly nothing.
template <Real T>
bool cancels_probes(Scratch<T> scratch, Geometry geometry, Matrix<T> const& x, Matrix<T> const& h,
                    T allowed) {
  auto const v = probes(scratch, x.extent(1));
  auto const image = product(scratch, v, h.transposed());
  auto const along = product(scratch, image, x);
  if (geometry == Geometry::stiefel) {
    multiply(v, x.transposed(), image);
    multiply(image, h, along, 1, along.data());
  }
  return are_within(along, allowed / 4);
}

template <class E>
Mask<E> seems_orthonormal(Scratch<E> scratch, Matrix<E> const& x, double tolerance) {
  if constexpr (Real<E>) {
    if (is_worth_probing(x) && maps_probes_to_themselves(scratch, x, tolerance)) return true;
  }
  return is_identity(gram(scratch, x), 0.9 * tolerance);
}

template <class E>
Mask<E> seems_finite(Matrix<E> const& m) {
  return sum_of(m.size(), [](auto x) { return 0 * x; }, m.data()) == 0;
}

/// XᵀH is zero for a tangent H on Grassmann, and skew on Stiefel.
template <class E>
Mask<E> seems_tangent(Scratch<E> scratch, Geometry geometry, Matrix<E> const& x,
                      Matrix<E> const& h) {
  E const squares = squared_norm(h);
  Mask<E> const is_finite = squares < largest_finite<Scalar<E>>;
  E const allowed =
      constant<E>(tangent_tolerance) * root(squares) + constant<E>(orthonormal_tolerance);
  if constexpr (Real<E>) {
    if (is_worth_probing(x) && cancels_probes(scratch, geometry, x, h, allowed)) return is_finite;
  }
  auto const along = normal_coordinates(scratch, geometry, x, h);
  return is_finite && are_within(along, constant<E>(0.9) * allowed);
}

}  // namespace grassmann::detail::inline CCNN_ISA::dense
