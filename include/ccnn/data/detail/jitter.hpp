// The small changes of framing and light that LoaderOptions::jitter draws for one image.
#pragma once

#include "ccnn/core/random.hpp"
#include "ccnn/core/scalar.hpp"

namespace ccnn::detail {

class Jitter {
 public:
  CCNN_HD Jitter(double strength, bool relights, Random draws, int height, int width)
      : last_y_(static_cast<float>(height - 1)), last_x_(static_cast<float>(width - 1)) {
    auto const up_to = [&](float most, Index draw) {
      return most * static_cast<float>(strength) * (2 * draws.uniform(draw) - 1);
    };
    float const zoom = std::exp(up_to(0.15F, 0));
    float const tilt = up_to(0.175F, 1);
    cosine_ = zoom * std::cos(tilt);
    sine_ = zoom * std::sin(tilt);
    if (!relights) return;
    lift_ = up_to(0.4F, 2);
    gain_down_ = up_to(0.6F, 3) / static_cast<float>(height);
    gain_right_ = up_to(0.6F, 4) / static_cast<float>(width);
  }

  /// The changed image at (y, x), where level(y, x) gives the original's pixels in −1 … 1.
  template <Real T>
  [[nodiscard]] CCNN_HD T at(int y, int x, auto const& level) const {
    float const down = static_cast<float>(y) - last_y_ / 2;
    float const right = static_cast<float>(x) - last_x_ / 2;
    float const from_y =
        larger(0.0F, smaller(last_y_ / 2 + cosine_ * down + sine_ * right, last_y_));
    float const from_x =
        larger(0.0F, smaller(last_x_ / 2 + cosine_ * right - sine_ * down, last_x_));
    auto const top = static_cast<int>(from_y);
    auto const left = static_cast<int>(from_x);
    auto const between = [](T a, T b, float share) { return a + share * (b - a); };
    auto const along = [&](int row) {
      return between(level(row, left), level(row, smaller(left + 1, static_cast<int>(last_x_))),
                     from_x - static_cast<float>(left));
    };
    T const plain = between(along(top), along(smaller(top + 1, static_cast<int>(last_y_))),
                            from_y - static_cast<float>(top));
    T const exposed = plain + lift_ * (1 - plain * plain);  // Black and white stay.
    return (exposed + 1) * (1 + gain_down_ * down + gain_right_ * right) - 1;
  }

 private:
  float last_y_;
  float last_x_;
  float cosine_;
  float sine_;
  float lift_ = 0;
  float gain_down_ = 0;
  float gain_right_ = 0;
};

}  // namespace ccnn::detail
