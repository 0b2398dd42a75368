// Things that hide part of a face, drawn from a seed: six kinds in 16 variants each. They sit where
// LFW's mean face has its features in the centre crop of 0.7.
#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "ccnn/core/random.hpp"
#include "ccnn/core/scalar.hpp"
#include "ccnn/core/tensor.hpp"

namespace ccnn {

namespace detail {

enum class Occluder : std::uint8_t { hair, hand, mask, moustache, painting, glasses };

/// One variant, as a function of the plane. The crop is the unit square, and y runs down.
class OccluderShape {
 public:
  OccluderShape(Occluder kind, Random random) : kind_(kind), random_(random) {}

  /// The fraction of the crop to hide. It leaves room within 5–25% for a shift over the edge.
  [[nodiscard]] double area() const {
    constexpr double least[] = {0.14, 0.12, 0.13, 0.06, 0.08, 0.09};
    constexpr double most[] = {0.20, 0.20, 0.22, 0.08, 0.18, 0.14};
    return between(0, least[static_cast<int>(kind_)], most[static_cast<int>(kind_)]);
  }

  /// It grows with `scale`.
  [[nodiscard]] bool covers(double x, double y, double scale) const {
    double const u = x - 0.5;
    switch (kind_) {
      case Occluder::hair:  // A fringe, swept to one side, with ragged ends.
        return inside(u / 0.33, (y - 0.4) / 0.36) &&
               y < 0.36 * scale + between(1, -0.5, 0.5) * u +
                       0.03 * std::sin(between(2, 30, 60) * u);
      case Occluder::hand:
        return covers_hand((u - between(1, -0.17, 0.17)) / scale,
                           (y - between(2, 0.55, 0.72)) / scale);
      case Occluder::mask:  // Over the nose and mouth, with straps.
        return std::pow(std::abs(u / scale / 0.26), between(1, 2, 4)) +
                       square((y - 0.69) / scale / between(2, 0.16, 0.21)) <
                   1 ||
               (std::abs(u) < 0.34 && std::abs(y - 0.7 + 0.5 * std::abs(u)) < 0.015);
      case Occluder::moustache:
        return inside((std::abs(u) / scale - 0.11) / 0.13,
                      ((y - 0.64) / scale - between(1, -1, 3) * square(u / scale)) / 0.07);
      case Occluder::painting:  // Three daubs on the face.
        for (int daub = 1; daub < 10; daub += 3) {
          if (inside((u - between(daub, -0.2, 0.2)) / scale / between(daub + 1, 0.07, 0.16),
                     (y - between(daub + 2, 0.3, 0.7)) / scale / 0.12))
            return true;
        }
        return false;
      default:  // Two dark lenses and the frame.
        return inside((std::abs(u) - 0.14) / scale / 0.13,
                      (y - 0.43) / scale / between(1, 0.09, 0.13)) ||
               (std::abs(u) < 0.33 && std::abs(y - 0.4) < 0.015);
    }
  }

  /// 0 to 1: a colour of the kind's brightness, with stripes.
  [[nodiscard]] double colour(double x, double y, Index channel) const {
    constexpr double darkest[] = {0.05, 0.5, 0.6, 0.03, 0.1, 0.02};
    constexpr double brightest[] = {0.55, 0.85, 0.95, 0.35, 0.9, 0.25};
    double const base =
        between(20, darkest[static_cast<int>(kind_)], brightest[static_cast<int>(kind_)]);
    bool const vivid = kind_ == Occluder::painting;
    double const tint = (vivid ? between(21, -0.3, 0.3) : 0.06) * static_cast<double>(1 - channel);
    double const wave = std::sin(between(22, 10, 60) * x + between(23, -30, 30) * y);
    return std::clamp(base + tint + (vivid ? 0.3 : 0.06) * wave, 0.0, 1.0);
  }

 private:
  static bool inside(double u, double v) { return u * u + v * v < 1; }

  [[nodiscard]] double between(Index draw, double low, double high) const {
    return std::lerp(low, high, double{random_.uniform(draw)});
  }

  /// A palm and four fingers, at an angle.
  [[nodiscard]] bool covers_hand(double x, double y) const {
    double const angle = between(3, -1, 1);
    double const u = x * std::cos(angle) + y * std::sin(angle);
    double const v = y * std::cos(angle) - x * std::sin(angle);
    for (double const finger : {-0.135, -0.045, 0.045, 0.135}) {
      if (inside((u - finger) / 0.04, (v + 0.12) / 0.2)) return true;
    }
    return inside(u / 0.18, (v - 0.07) / 0.14);
  }

  Occluder kind_;
  Random random_;
};

}  // namespace detail

/// All 96 occluders, drawn for images of one size.
class Occluders {
 public:
  static constexpr Index variants = 16;

  Occluders(Shape<3> image, std::uint64_t seed)
      : image_(image), sprites_({6 * variants, image[0], image[1], image[2] + 1}) {
    for (Index i = 0; i < 6 * variants; ++i)
      draw({static_cast<detail::Occluder>(i / variants), Random(seed).fork("occluder").fork(i)},
           sprites_.view()[i]);
  }

  /// Lays one over the image, shifted by up to a 16th of the side across and a 32nd down. Returns
  /// the name of its kind.
  char const* occlude(View<std::uint8_t, 3> image, Random random) const {
    detail::require_shape("occlude", "the image", image.shape(), image_, "the occluders", image_);
    Index const chosen = random.below(6 * variants, 0);
    auto const sprite = sprites_.view()[chosen];
    Index const down = random.below(2 * (image_[0] / 32) + 1, 1) - image_[0] / 32;
    Index const right = random.below(2 * (image_[1] / 16) + 1, 2) - image_[1] / 16;
    for (Index y = std::max<Index>(0, down); y < image_[0] + std::min<Index>(0, down); ++y) {
      for (Index x = std::max<Index>(0, right); x < image_[1] + std::min<Index>(0, right); ++x) {
        float const* const pixel = &sprite(y - down, x - right, 0);
        float const opacity = pixel[image_[2]];
        for (Index c = 0; c < image_[2] && opacity > 0; ++c) {
          image(y, x, c) = static_cast<std::uint8_t>(
              std::lround(std::lerp(static_cast<float>(image(y, x, c)), 255 * pixel[c], opacity)));
        }
      }
    }
    constexpr char const* names[] = {"hair", "hand", "mask", "moustache", "painting", "glasses"};
    return names[chosen / variants];
  }

 private:
  /// The fraction of a rectangle that the shape covers, on a grid of points × points.
  static double coverage(detail::OccluderShape const& shape, double scale,
                         std::array<double, 4> box, int points) {
    auto const [left, top, width, height] = box;
    int hits = 0;
    for (int row = 0; row < points; ++row) {
      for (int column = 0; column < points; ++column) {
        hits += static_cast<int>(shape.covers(left + width * (column + 0.5) / points,
                                              top + height * (row + 0.5) / points, scale));
      }
    }
    return static_cast<double>(hits) / (points * points);
  }

  void draw(detail::OccluderShape const& shape, View<float, 3> sprite) const {
    double scale = 1.5;  // By bisection, so that the shape has its area.
    for (int halving = 1; halving <= 8; ++halving)
      scale += std::ldexp(coverage(shape, scale, {0, 0, 1, 1}, 48) < shape.area() ? 1.5 : -1.5,
                          -halving);
    double const height = 1 / static_cast<double>(image_[0]);
    double const width = 1 / static_cast<double>(image_[1]);
    for (Index row = 0; row < image_[0]; ++row) {
      for (Index column = 0; column < image_[1]; ++column) {
        double const x = width * static_cast<double>(column);
        double const y = height * static_cast<double>(row);
        sprite(row, column, image_[2]) =
            static_cast<float>(coverage(shape, scale, {x, y, width, height}, 3));
        for (Index c = 0; c < image_[2]; ++c)
          sprite(row, column, c) = static_cast<float>(shape.colour(x, y, image_[2] == 1 ? 1 : c));
      }
    }
  }

  Shape<3> image_;
  Tensor<float, 4> sprites_;  ///< The last channel is the opacity.
};

}  // namespace ccnn
