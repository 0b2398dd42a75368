// The gradient of pooling is linear in the incoming gradients, and inversely so in the map. Its
// steps multiply by the square of the map's scale and divide by small gaps, so they can leave the
// type's range where the result does not. A map or a gradient of unusual size is therefore brought
// near 1 by a power of two, which the last step puts back.
#pragma once

#include <climits>

#include "grassmann/svd/detail/samples.hpp"

namespace grassmann::detail {

/// With a map and a gradient in this range, the smallest gap cannot overflow a float.
inline constexpr double most_usual = 0x1p20;
CCNN_HD inline bool is_usual(double size) { return 1 / most_usual <= size && size <= most_usual; }

/// Multiplies by 2ᵉ, which itself may fit no type.
struct TimesPowerOfTwo {
  double first;
  double second;

  CCNN_HD explicit TimesPowerOfTwo(int exponent)
      : first(std::ldexp(1.0, smaller(exponent / 2, 1023))),
        second(std::ldexp(1.0, smaller(exponent - exponent / 2, 1023))) {}

  template <Real T>
  CCNN_HD T operator()(T value) const {
    return static_cast<T>(value * first * second);
  }
};

struct GradientSize {
  double norm;   ///< Of Ū, after the power of two is taken out.
  int exponent;  ///< Of that power.
};

/// Takes the largest entries of Ū and of σ̄. The latter counts as σ̄ / s, which may fit no type.
CCNN_HD inline int gradient_exponent(double of_basis, double of_values, double scale) {
  auto const exponent = [](double largest, int less) {
    return largest > 0 && is_finite(largest) ? std::ilogb(largest) - less : INT_MIN;
  };
  int const top = larger(exponent(of_basis, 0), exponent(of_values, std::ilogb(scale)));
  return top == INT_MIN || is_usual(std::ldexp(1.0, top)) ? 0 : top;
}

struct HasUnusualScale {
  CCNN_HD bool operator()(Summary const& summary) const { return !is_usual(summary.scale); }
};

/// Divides each s between a copy of the map, which takes it if it is unusual, and what is left.
struct DivideScales {
  Summary const* summaries;
  Summary* taken;
  Summary* left;

  CCNN_HD void operator()(Index n) const {
    taken[n] = left[n] = summaries[n];
    (is_usual(summaries[n].scale) ? taken : left)[n].scale = 1;
  }
};

/// The same spectrum, of maps whose scales are all usual.
template <Backend B, Real T>
auto at_usual_scale(Spectrum<typename B::Space, T> spectrum, Workspace<B>& memory) {
  if (!may_hold(spectrum, HasUnusualScale{})) return spectrum;
  auto const parts = memory.template take<Summary>(2, spectrum.count());
  ccnn::for_each(memory.backend(), spectrum.count(),
                 DivideScales{spectrum.summaries, parts[0].data(), parts[1].data()});
  spectrum.summaries = parts[0].data();
  spectrum.rows = scaled_copy<T>(spectrum, memory);
  spectrum.summaries = parts[1].data();
  return spectrum;
}

/// Puts back what was taken out of the map and of the gradients. A team takes one sample.
template <class Space, Real T>
struct RestoreScale {
  Summary const* summaries;
  GradientSize const* sizes;
  View<T, 3, Space> maps_gradient;

  CCNN_HD void operator()(auto& team) const {
    Index const n = team.index();
    double const scale = summaries[n].scale;
    int const exponent = sizes[n].exponent + (is_usual(scale) ? 0 : std::ilogb(scale));
    if (exponent == 0) return;
    auto gradient = maps_gradient[n];
    if (gradient.stride(0) == 1) gradient = gradient.transposed();  // Walk along memory.
    TimesPowerOfTwo const restored(exponent);
    team.each(static_cast<int>(gradient.extent(0)), static_cast<int>(gradient.extent(1)),
              [&](int i, int j) { gradient(i, j) = restored(gradient(i, j)); });
  }
};

}  // namespace grassmann::detail
