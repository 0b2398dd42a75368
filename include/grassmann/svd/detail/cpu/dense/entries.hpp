// The entries of the CPU's dense algebra. An entry E is a number, or else a pack that holds that
// number for several matrices, one in each lane. So an algorithm is written once, and runs on one
// large matrix with the lanes along its rows, or on a group of small ones with no lane wasted.
// Where it would branch on a value it has a Mask, which says for which of the matrices it holds.
#pragma once

#include "ccnn/backend/cpu/detail/simd.hpp"
#include "grassmann/common.hpp"

namespace grassmann::detail::inline CCNN_ISA::dense {

template <class E>
struct EntryFacts {
  using Scalar = std::remove_cvref_t<decltype(E{}[0])>;
};

template <Real T>
struct EntryFacts<T> {
  using Scalar = T;
};

template <class E>
using Scalar = typename EntryFacts<E>::Scalar;
template <class E>
using Pack = simd::Pack<Scalar<E>>;
template <class E>
using Mask = decltype(E{} < E{});

template <class E>
inline constexpr Index entries_in_pack = Real<E> ? simd::width<Scalar<E>> : 1;
template <class E>
inline constexpr int matrices_in = Real<E> ? 1 : simd::width<Scalar<E>>;
template <class E>
inline constexpr Scalar<E> rounding = epsilon<Scalar<E>>;

template <class E>
CCNN_INLINE E constant(double value) {
  return static_cast<Scalar<E>>(value) - E{};
}

template <class E>
CCNN_INLINE Mask<E> for_all() {
  return E{} < constant<E>(1);
}

template <class M>
CCNN_INLINE bool any(M mask) {
  if constexpr (std::integral<M>) {
    return mask;
  } else {
    return simd::any(mask);
  }
}

template <class M>
CCNN_INLINE bool all(M mask) {
  return !any(!mask);
}

/// One matrix's part of an entry.
template <class E>
CCNN_INLINE Scalar<E>& lane_of(E& entry, int lane) {
  return reinterpret_cast<Scalar<E>*>(&entry)[lane];
}

/// The largest value of any matrix, or 0.
template <class E>
CCNN_INLINE Scalar<E> largest_of(E entry) {
  Scalar<E> largest = 0;
  for (int lane = 0; lane < matrices_in<E>; ++lane) largest = larger(largest, lane_of(entry, lane));
  return largest;
}

template <class E>
CCNN_INLINE E root(E x) {
  if constexpr (Real<E>) {
    return std::sqrt(x);
  } else {
    return simd::root(x);
  }
}

template <class E>
CCNN_INLINE E magnitude(E x) {
  if constexpr (Real<E>) {
    return std::abs(x);
  } else {
    return simd::magnitude(x);
  }
}

/// Adds up the entries that a pack holds.
template <class E>
CCNN_INLINE E sum_entries(Pack<E> pack) {
  if constexpr (Real<E>) {
    return simd::sum(pack);
  } else {
    return pack;
  }
}

/// Whether a sum of squares is so far within its type's range that no term which counts was lost.
template <class E>
CCNN_INLINE Mask<E> is_in_range(E squares) {
  constexpr double most = std::same_as<Scalar<E>, float> ? 1e20 : 1e150;
  return constant<E>(1 / most) < squares && squares < constant<E>(most);
}

}  // namespace grassmann::detail::inline CCNN_ISA::dense
