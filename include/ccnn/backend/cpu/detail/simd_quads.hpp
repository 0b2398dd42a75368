// The part of the SIMD layer that treats a pack as groups of four lanes.
#pragma once

#include "ccnn/backend/cpu/detail/simd.hpp"

#if defined(__AVX__)
#include <immintrin.h>
#endif

namespace ccnn::detail::inline CCNN_ISA::simd {

/// The lanes of `a` and `b` in turn, from lane `First` of each.
template <int First, class Vector, int... Lane>
CCNN_INLINE Vector zip(Vector a, Vector b, std::integer_sequence<int, Lane...> /*lanes*/) {
  return __builtin_shufflevector(a, b, (First + Lane / 2 + Lane % 2 * int{sizeof...(Lane)})...);
}

/// In each quad, lanes `First` and `First` + 2 of `a`, and then those of `b`.
template <int First, class Vector, int... Lane>
CCNN_INLINE Vector pick_in_quads(Vector a, Vector b,
                                 std::integer_sequence<int, Lane...> /*lanes*/) {
  return __builtin_shufflevector(
      a, b, (First + Lane / 4 * 4 + Lane % 2 * 2 + Lane % 4 / 2 * int{sizeof...(Lane)})...);
}

/// In each quad, four times its lane `Chosen`.
template <int Chosen, class Vector, int... Lane>
CCNN_INLINE Vector fill_quads(Vector pack, std::integer_sequence<int, Lane...> /*lanes*/) {
  return __builtin_shufflevector(pack, pack, (Lane / 4 * 4 + Chosen)...);
}

/// Lane i of each quad fills that quad in packs[i].
template <class Vector>
CCNN_INLINE void spread_quads(Vector pack, Vector (&packs)[4]) {
  constexpr auto lanes = std::make_integer_sequence<int, sizeof pack / sizeof pack[0]>{};
  packs[0] = fill_quads<0>(pack, lanes);
  packs[1] = fill_quads<1>(pack, lanes);
  packs[2] = fill_quads<2>(pack, lanes);
  packs[3] = fill_quads<3>(pack, lanes);
}

/// Four values, in every quad of a pack.
template <Real T>
CCNN_INLINE Pack<T> repeat_quad(T const* source) {
#if defined(__AVX512F__)
  if constexpr (std::same_as<T, float>)
    return _mm512_maskz_broadcast_f32x4(0xffff, _mm_loadu_ps(source));
  if constexpr (std::same_as<T, double>)
    return _mm512_maskz_broadcast_f64x4(0xff, _mm256_loadu_pd(source));
#elif defined(__AVX__)
  if constexpr (std::same_as<T, float>)
    return _mm256_set_m128(_mm_loadu_ps(source), _mm_loadu_ps(source));
#endif
  Pack<T> pack;
  CCNN_UNROLL
  for (int lane = 0; lane < width<T>; ++lane) pack[lane] = source[lane % 4];
  return pack;
}

/// Lane i is source[indices[i] % 4].
template <Real T, class Indices>
CCNN_INLINE Pack<T> look_up(T const* source, Indices indices) {
  Pack<T> const table = repeat_quad(source);
#if defined(__AVX__) && !defined(__AVX512F__)
  // AMD's processors move lanes within a quad several times faster than across quads.
  if constexpr (std::same_as<T, float>) return _mm256_permutevar_ps(table, __m256i(indices));
#endif
#if defined(__clang__)
  return __builtin_shufflevector(table, indices);
#else
  return __builtin_shuffle(table, indices);
#endif
}

/// The first `count` bytes, as integers as wide as T. The other lanes are zero.
template <Real T>
CCNN_INLINE auto load_bytes(std::uint8_t const* source, Index count) {
  using Integers = decltype(Pack<T>{} < Pack<T>{});
  Pack<std::uint8_t, width<T>> bytes{};
  if (count >= width<T>) {
    bytes = load<std::uint8_t, width<T>>(source);
  } else {
    CCNN_UNROLL
    for (int lane = 0; lane < width<T>; ++lane) bytes[lane] = lane < count ? source[lane] : 0;
  }
#if defined(__AVX512F__)
  if constexpr (std::same_as<T, float>)
    return Integers(_mm512_maskz_cvtepu8_epi32(0xffff, __m128i(bytes)));
#elif defined(__AVX2__)
  if constexpr (std::same_as<T, float>)
    return Integers(_mm256_cvtepu8_epi32(_mm_loadu_si64(&bytes)));
#endif
  return __builtin_convertvector(bytes, Integers);
}

/// Integers as wide as T, from 0 to 127, as bytes.
template <Real T, class Integers>
CCNN_INLINE Pack<std::uint8_t, width<T>> to_bytes(Integers pack) {
#if defined(__AVX2__) && !defined(__AVX512F__)
  if constexpr (std::same_as<T, float>) {  // g++ 12 would move them one by one.
    __m128i const words = _mm_packs_epi32(_mm256_castsi256_si128(__m256i(pack)),
                                          _mm256_extracti128_si256(__m256i(pack), 1));
    return Pack<std::uint8_t, width<T>>(_mm_packs_epi16(words, words)[0]);
  }
#endif
  return __builtin_convertvector(pack, Pack<std::uint8_t, width<T>>);
}

/// Four packs become a row of quads, each of which has one lane from every pack.
template <class Vector>
CCNN_INLINE void interleave(Vector (&packs)[4]) {
  constexpr int size = sizeof(Vector) / sizeof packs[0][0];
  constexpr auto lanes = std::make_integer_sequence<int, size>{};
  CCNN_UNROLL
  for (int round = 0; round < 2; ++round) {
    auto const [a, b, c, d] = packs;
    packs[0] = zip<0>(a, c, lanes);
    packs[1] = zip<size / 2>(a, c, lanes);
    packs[2] = zip<0>(b, d, lanes);
    packs[3] = zip<size / 2>(b, d, lanes);
  }
}

/// Undoes interleave(), or with `InQuads` does so within each quad of the packs.
template <bool InQuads = false, class Vector>
CCNN_INLINE void deinterleave(Vector (&packs)[4]) {
  constexpr auto lanes = std::make_integer_sequence<int, sizeof(Vector) / sizeof packs[0][0]>{};
  CCNN_UNROLL
  for (int round = 0; round < 2; ++round) {
    auto const [a, b, c, d] = packs;
    packs[0] = InQuads ? pick_in_quads<0>(a, b, lanes) : pick<0, 2>(a, b, lanes);
    packs[1] = InQuads ? pick_in_quads<0>(c, d, lanes) : pick<0, 2>(c, d, lanes);
    packs[2] = InQuads ? pick_in_quads<1>(a, b, lanes) : pick<1, 2>(a, b, lanes);
    packs[3] = InQuads ? pick_in_quads<1>(c, d, lanes) : pick<1, 2>(c, d, lanes);
  }
}

/// Loads a row of quads, and undoes interleave().
template <Real T>
CCNN_INLINE void load_deinterleaved(T const* source, Pack<T> (&packs)[4]) {
  // AVX moves lanes slowly from one quad to the other, so its loads put the quads in place.
  constexpr bool in_quads = width<T> == 8 && std::same_as<T, float>;
  CCNN_UNROLL
  for (int j = 0; j < 4; ++j) {
    if constexpr (in_quads) {
      packs[j] = pick<0, 1>(load<T, 4>(source + 4 * j), load<T, 4>(source + 16 + 4 * j),
                            std::make_integer_sequence<int, 8>{});
    } else {
      packs[j] = load(source + j * width<T>);
    }
  }
  deinterleave<in_quads>(packs);
}

/// Each quad of the result holds the sums of that quad in a, b, c and d.
template <class Vector>
CCNN_INLINE Vector sum_quads(Vector a, Vector b, Vector c, Vector d) {
  auto const add = [](Vector x, Vector y) {
    constexpr auto lanes = std::make_integer_sequence<int, sizeof x / sizeof x[0]>{};
    return pick_in_quads<0>(x, y, lanes) + pick_in_quads<1>(x, y, lanes);
  };
  return add(add(a, b), add(c, d));
}

}  // namespace ccnn::detail::inline CCNN_ISA::simd
