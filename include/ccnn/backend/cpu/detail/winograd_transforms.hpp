// Winograd's algorithm on the points 0, ±1, ±2 and ∞, for a kernel of side 3 or 5. A tile of
// outputs, of side 4 or 2, is Aᵀ [Σ over channels of (G w Gᵀ) ⊙ (Bᵀ x B)] A, which takes 36
// products.
#pragma once

#include "ccnn/backend/cpu/detail/simd.hpp"

namespace ccnn::detail::inline CCNN_ISA {

template <Real T, int Kernel>
struct WinogradTransforms {
  using Pack = simd::Pack<T>;
  static constexpr int points = 36;
  static constexpr int outputs = 7 - Kernel;

  /// y = Bᵀ x. These three read x(i) and call y(i, value).
  CCNN_INLINE static void apply_b(auto const& x, auto const& y) {
    Pack const x1 = x(1);
    Pack const x2 = x(2);
    Pack const x3 = x(3);
    Pack const x4 = x(4);
    y(0, T{4} * x(0) - T{5} * x2 + x4);
    y(1, (x4 - T{4} * x2) + (x3 - T{4} * x1));
    y(2, (x4 - T{4} * x2) - (x3 - T{4} * x1));
    y(3, (x4 - x2) + T{2} * (x3 - x1));
    y(4, (x4 - x2) - T{2} * (x3 - x1));
    y(5, T{4} * x1 - T{5} * x3 + x(5));
  }

  /// y = G x
  CCNN_INLINE static void apply_g(auto const& x, auto const& y) {
    constexpr T sixth = T{1} / 6;
    Pack const x0 = x(0);
    Pack const x1 = x(1);
    Pack const x2 = x(2);
    Pack inner_even = x0 + x2;
    Pack inner_odd = x1;
    Pack outer_even = T{0.25} * x0 + x2;
    Pack outer_odd = T{0.5} * x1;
    if constexpr (Kernel == 5) {
      inner_odd += x(3);
      inner_even += x(4);
      outer_odd += T{2} * x(3);
      outer_even += T{4} * x(4);
    }
    y(0, T{0.25} * x0);
    y(1, -sixth * (inner_even + inner_odd));
    y(2, -sixth * (inner_even - inner_odd));
    y(3, sixth * (outer_even + outer_odd));
    y(4, sixth * (outer_even - outer_odd));
    y(5, x(Kernel - 1));
  }

  /// y = Aᵀ x
  CCNN_INLINE static void apply_a(auto const& x, auto const& y) {
    Pack const inner_sum = x(1) + x(2);
    Pack const inner_difference = x(1) - x(2);
    Pack const outer_sum = x(3) + x(4);
    Pack const outer_difference = x(3) - x(4);
    y(0, x(0) + inner_sum + outer_sum);
    if constexpr (outputs == 4) {
      y(1, inner_difference + T{2} * outer_difference);
      y(2, inner_sum + T{4} * outer_sum);
    }
    y(outputs - 1, inner_difference + T{outputs == 4 ? 8 : 2} * outer_difference + x(5));
  }

  /// From (kernel, kernel, size) to (6, 6, pitch).
  static void transform_filters(T const* filters, Index size, T* target, Index pitch) {
    for (Index at = 0; at < size; at += simd::width<T>) {
      Pack half[6][Kernel];
      for (int j = 0; j < Kernel; ++j) {
        apply_g([&](int i) { return simd::load(filters + (Kernel * i + j) * size + at); },
                [&](int i, Pack value) { half[i][j] = value; });
      }
      for (int i = 0; i < 6; ++i) {
        T* const row = target + 6 * i * pitch + at;
        apply_g([&](int j) { return half[i][j]; },
                [&](int j, Pack value) { simd::store(row + j * pitch, value); });
      }
    }
  }
};

}  // namespace ccnn::detail::inline CCNN_ISA
