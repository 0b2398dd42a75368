// The portable SIMD layer: the compiler's vector types, as wide as the target's registers.
#pragma once

#include <string_view>
#include <utility>

#if defined(__AVX__)
#include <immintrin.h>
#elif defined(__SSE2__)
#include <emmintrin.h>
#endif

#include "ccnn/core/scalar.hpp"

// Objects built with different -march get linked together, so all that depends on the instruction
// set lives in an inline namespace named for it.
#if defined(__AVX512F__)
#define CCNN_ISA avx512
#define CCNN_VECTOR_BYTES 64
#define CCNN_VECTOR_REGISTERS 32
#elif defined(__AVX2__) && defined(__FMA__)
#define CCNN_ISA avx2
#define CCNN_VECTOR_BYTES 32
#define CCNN_VECTOR_REGISTERS 16
#elif defined(__AVX__)
#define CCNN_ISA avx
#define CCNN_VECTOR_BYTES 32
#define CCNN_VECTOR_REGISTERS 16
#elif defined(__aarch64__)
#define CCNN_ISA neon
#define CCNN_VECTOR_BYTES 16
#define CCNN_VECTOR_REGISTERS 32
#else
#define CCNN_ISA baseline
#define CCNN_VECTOR_BYTES 16
#define CCNN_VECTOR_REGISTERS 16
#endif

#define CCNN_QUOTE_TOKEN(token) #token
#define CCNN_QUOTE(macro) CCNN_QUOTE_TOKEN(macro)

namespace ccnn::detail::inline CCNN_ISA::simd {

inline constexpr std::string_view instruction_set = CCNN_QUOTE(CCNN_ISA);
inline constexpr int registers = CCNN_VECTOR_REGISTERS;
/// Whether a part of a pack is loaded or stored as fast as a whole one.
inline constexpr bool has_masks = CCNN_VECTOR_BYTES == 64;

template <class T>
inline constexpr int width = CCNN_VECTOR_BYTES / sizeof(T);

template <class T, int Lanes>
struct VectorOf {
  // GCC drops the attribute from a dependent alias declaration.
  typedef T Type __attribute__((vector_size(Lanes * sizeof(T))));  // NOLINT(modernize-use-using)
};

/// Arithmetic, comparison and `mask ? a : b` work lane by lane, and a scalar operand broadcasts.
template <class T, int Lanes = width<T>>
using Pack = typename VectorOf<T, Lanes>::Type;

template <class T, int Lanes = width<T>>
CCNN_INLINE Pack<T, Lanes> load(T const* source) {
  Pack<T, Lanes> pack;
  std::memcpy(&pack, source, sizeof pack);
  return pack;
}

/// A pack of T from values of another type.
template <class T, class Source>
CCNN_INLINE Pack<T> load_as(Source const* source) {
  auto const values = load<Source, width<T>>(source);
  // g++ 12 would widen each half by itself.
  [[maybe_unused]] constexpr bool widens = std::same_as<Source, float> && std::same_as<T, double>;
#if defined(__AVX512F__)
  if constexpr (widens) return _mm512_maskz_cvtps_pd(0xFF, values);
#elif defined(__AVX__)
  if constexpr (widens) return _mm256_cvtps_pd(values);
#endif
  return __builtin_convertvector(values, Pack<T>);
}

template <class T, class Vector>
CCNN_INLINE void store(T* target, Vector pack) {
  std::memcpy(target, &pack, sizeof pack);
}

/// Loads the first `count` lanes, from one to all of them. The others are zero.
template <Real T>
class FirstLanes {
 public:
#if defined(__AVX512F__)
  CCNN_INLINE explicit FirstLanes(Index count) : mask_(static_cast<__mmask16>((1U << count) - 1)) {}

  CCNN_INLINE Pack<T> load(T const* source) const {
    if constexpr (std::same_as<T, float>) {
      return _mm512_maskz_loadu_ps(mask_, source);
    } else {
      return _mm512_maskz_loadu_pd(static_cast<__mmask8>(mask_), source);
    }
  }

 private:
  __mmask16 mask_;
#elif defined(__AVX__)
  CCNN_INLINE explicit FirstLanes(Index count) {
    static constexpr std::int32_t window[16] = {-1, -1, -1, -1, -1, -1, -1, -1};
    std::memcpy(&mask_, window + 8 - count * (8 / width<T>), sizeof mask_);
  }

  CCNN_INLINE Pack<T> load(T const* source) const {
    if constexpr (std::same_as<T, float>) {
      return _mm256_maskload_ps(source, mask_);
    } else {
      return _mm256_maskload_pd(source, mask_);
    }
  }

 private:
  __m256i mask_;
#else
  CCNN_INLINE explicit FirstLanes(Index count) : count_(count) {}

  CCNN_INLINE Pack<T> load(T const* source) const {
    if (count_ == width<T>) return simd::load(source);
    Pack<T> pack{};
    CCNN_UNROLL
    for (int lane = 0; lane + 1 < width<T>; ++lane) pack[lane] = lane < count_ ? source[lane] : 0;
    return pack;
  }

 private:
  Index count_;
#endif
};

/// The same for one load, where the count may be more than a pack.
template <Real T>
CCNN_INLINE Pack<T> load_first(T const* source, Index count) {
  return count >= width<T> ? load(source) : FirstLanes<T>(count).load(source);
}

/// Stores the first `count` lanes, under a mask or in pieces of halving width.
template <class T, int Lanes = width<T>>
CCNN_INLINE void store_first(T* target, Pack<T, Lanes> pack, Index count) {
  if (count >= Lanes) return store(target, pack);
#if defined(__AVX512F__)
  [[maybe_unused]] unsigned const mask = count > 0 ? (1U << count) - 1 : 0;
  if constexpr (std::same_as<T, float> && Lanes == width<T>)
    return _mm512_mask_storeu_ps(target, static_cast<__mmask16>(mask), pack);
  if constexpr (std::same_as<T, double> && Lanes == width<T>)
    return _mm512_mask_storeu_pd(target, static_cast<__mmask8>(mask), pack);
#endif
  if constexpr (Lanes > 2) {
    constexpr int half = Lanes / 2;
    Pack<T, half> halves[2];
    std::memcpy(halves, &pack, sizeof pack);
    store_first<T, half>(target, halves[0], count);
    if (count > half) store_first<T, half>(target + half, halves[1], count - half);
  } else if (count > 0) {
    *target = pack[0];
  }
}

/// first, first + 1, …
template <class T>
CCNN_INLINE Pack<T> counting_from(int first) {
  Pack<T> lanes;
  CCNN_UNROLL
  for (int lane = 0; lane < width<T>; ++lane) lanes[lane] = static_cast<T>(lane);
  return lanes + static_cast<T>(first);
}

template <int First, int Step, class Vector, int... Lane>
CCNN_INLINE auto pick(Vector a, Vector b, std::integer_sequence<int, Lane...> /*lanes*/) {
  return __builtin_shufflevector(a, b, (First + Step * Lane)...);
}

/// Adds the upper half of the lanes to the lower, until `Count` are left.
template <int Count, class Vector>
CCNN_INLINE auto fold(Vector pack) {
  constexpr int half = sizeof pack / sizeof pack[0] / 2;
  if constexpr (half < Count) {
    return pack;
  } else {
    constexpr auto lanes = std::make_integer_sequence<int, half>{};
    return fold<Count>(pick<0, 1>(pack, pack, lanes) + pick<half, 1>(pack, pack, lanes));
  }
}

template <class Vector>
CCNN_INLINE auto sum(Vector pack) {
  auto const two = fold<2>(pack);
  return two[0] + two[1];
}

/// The lower (0) or upper (1) halves of a and b, interleaved in units of `Unit` lanes, within each
/// run of `Run` lanes.
template <int Half, int Unit, int Run, class Vector, int... Lane>
CCNN_INLINE Vector zip(Vector a, Vector b, std::integer_sequence<int, Lane...> /*lanes*/) {
  return __builtin_shufflevector(
      a, b,
      (Lane / Unit % 2 * sizeof...(Lane) + Lane / Run * Run + Half * Run / 2 +
       Lane % Run / (2 * Unit) * Unit + Lane % Unit)...);
}

/// Lane i is the sum of the lanes of packs[i], for two packs or four, which share their additions.
template <int Count, class Vector>
CCNN_INLINE auto sums(Vector const (&packs)[Count]) {
  constexpr int block = 16 / sizeof packs[0][0];
  constexpr auto lanes = std::make_integer_sequence<int, sizeof(Vector) / sizeof packs[0][0]>{};
  Vector const first =
      zip<0, 1, block>(packs[0], packs[1], lanes) + zip<1, 1, block>(packs[0], packs[1], lanes);
  if constexpr (Count == 2) {
    return fold<2>(first);
  } else {
    Vector const second =
        zip<0, 1, block>(packs[2], packs[3], lanes) + zip<1, 1, block>(packs[2], packs[3], lanes);
    return fold<4>(zip<0, 2, 4>(first, second, lanes) + zip<1, 2, 4>(first, second, lanes));
  }
}

template <class Vector>
CCNN_INLINE Vector magnitude(Vector pack) {
  using Bits = decltype(Vector{} < Vector{});
  return Vector(Bits(pack) & ~Bits(-Vector{}));
}

template <class Vector>
CCNN_INLINE Vector root(Vector pack) {
  [[maybe_unused]] constexpr bool in_float = sizeof pack[0] == sizeof(float);
#if defined(__AVX512F__)
  // Without a mask, g++ 12 warns about its own header.
  if constexpr (in_float) return _mm512_maskz_sqrt_ps(0xFFFF, pack);
  if constexpr (!in_float) return _mm512_maskz_sqrt_pd(0xFF, pack);
#elif defined(__AVX__)
  if constexpr (in_float) return _mm256_sqrt_ps(pack);
  if constexpr (!in_float) return _mm256_sqrt_pd(pack);
#elif defined(__SSE2__)
  if constexpr (in_float) return _mm_sqrt_ps(pack);
  if constexpr (!in_float) return _mm_sqrt_pd(pack);
#else
  CCNN_UNROLL
  for (unsigned lane = 0; lane < sizeof pack / sizeof pack[0]; ++lane)
    pack[lane] = std::sqrt(pack[lane]);
  return pack;
#endif
}

/// 1 in each lane of integers that is negative, and 0 in the others.
template <class Integers>
CCNN_INLINE Integers sign_bits(Integers pack) {
  using Bits = Pack<std::make_unsigned_t<std::remove_cvref_t<decltype(pack[0])>>>;
  return Integers(Bits(pack) >> (8 * sizeof pack[0] - 1));
}

/// Whether a comparison holds in some lane.
template <class Mask>
CCNN_INLINE bool any(Mask mask) {
#if defined(__AVX512F__)
  return _mm512_test_epi32_mask(__m512i(mask), __m512i(mask)) != 0;
#elif defined(__AVX__)
  return _mm256_testz_si256(__m256i(mask), __m256i(mask)) == 0;
#else
  return sum(mask) != 0;
#endif
}

/// The larger of `largest` and |pack|, lane by lane.
template <class Vector>
CCNN_INLINE Vector larger_magnitude(Vector largest, Vector pack) {
  return largest < magnitude(pack) ? magnitude(pack) : largest;
}

/// Transposes the squares of Run / Unit units that rows `Unit` apart make.
template <int Unit, int Run, class Vector, int Size>
CCNN_INLINE void transpose_units(Vector (&rows)[Size]) {
  constexpr auto lanes = std::make_integer_sequence<int, Size>{};
  CCNN_UNROLL
  for (int round = Unit; round < Run; round *= 2) {
    Vector next[Size];
    CCNN_UNROLL
    for (int i = 0; i < Size; ++i) {
      int const first = i / Run * Run + i % Run / (2 * Unit) * Unit + i % Unit;
      next[i] = i / Unit % 2 == 0 ? zip<0, Unit, Run>(rows[first], rows[first + Run / 2], lanes)
                                  : zip<1, Unit, Run>(rows[first], rows[first + Run / 2], lanes);
    }
    CCNN_UNROLL
    for (int i = 0; i < Size; ++i) rows[i] = next[i];
  }
}

/// Transposes a square of packs: within each 16 bytes, and then those, which is one instruction for
/// each row and round.
template <class T>
CCNN_INLINE void transpose(Pack<T> (&rows)[width<T>]) {
  constexpr int block = 16 / sizeof(T);
  transpose_units<1, block>(rows);
  if constexpr (block < width<T>) transpose_units<block, width<T>>(rows);
}

/// Asks for a cache line in the level-2 cache, and does not wait for it.
CCNN_INLINE void prefetch(void const* address) { __builtin_prefetch(address, 0, 2); }

/// The same pointer, of which the compiler now knows nothing. So it neither turns it into a base
/// and an index, which cost an instruction more, nor a short loop over it into a call of memcpy.
template <class T>
CCNN_INLINE T* in_own_register(T* pointer) {
  __asm__("" : "+r"(pointer));
  return pointer;
}

/// The same pack, which the compiler cannot now load again for each use.
template <class Vector>
  requires(!std::is_pointer_v<Vector>)
CCNN_INLINE Vector in_own_register(Vector pack) {
#if defined(__x86_64__)
  __asm__("" : "+v"(pack));
#endif
  return pack;
}

/// Calls body.operator()<count>() for a run-time count in 1 … Most, to pick a register tile.
template <int Most>
CCNN_INLINE void with_constant(Index count, auto const& body) {
  if constexpr (Most > 1) {
    if (count < Most) return with_constant<Most - 1>(count, body);
  }
  body.template operator()<Most>();
}

}  // namespace ccnn::detail::inline CCNN_ISA::simd
