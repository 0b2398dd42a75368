// A split whose two children are mirror images of one another, and so need only one set of weights.
#pragma once

#include "ccnn/nn/cosine.hpp"

namespace ccnn {
namespace detail {

/// A team takes one image, and writes (height − 1, width / 2): how much stronger its horizontal
/// edges are at each place on the left than at the same place on the right. Edges follow the pose,
/// where the pixels themselves would follow the light.
template <Real T>
struct CompareSides {
  Shape<4> shape;
  T const* images;
  T* asymmetries;

  CCNN_HD void operator()(auto& team) const {
    auto const rows = static_cast<int>(shape[1] - 1);
    auto const width = static_cast<int>(shape[2]);
    Index const channels = shape[3];
    Index const down = width * channels;
    T const* const image = images + team.index() * shape[1] * down;
    T* const target = asymmetries + team.index() * rows * (width / 2);
    team.each(rows, width / 2, [=](int y, int x) {
      T const* const left = image + y * down + x * channels;
      T const* const right = image + y * down + (width - 1 - x) * channels;
      T sum = 0;
      for (Index c = 0; c < channels; ++c)
        sum += std::abs(left[c] - left[c + down]) - std::abs(right[c] - right[c + down]);
      target[Index{y} * (width / 2) + x] = sum;
    });
  }
};

/// A team takes one image, and mirrors it if φ, with its noise, is negative.
template <Real T>
struct MirrorWhereNegative {
  Shape<4> shape;
  T const* asymmetries;
  T const* direction;
  Index length;
  double noise;
  Random random;
  Samples samples;
  T const* source;
  T* target;

  CCNN_HD void operator()(auto& team) const {
    Index const n = team.index();
    auto const width = static_cast<int>(shape[2]);
    Index const channels = shape[3];
    T const phi =
        team.sum(length, [&](Index i) { return asymmetries[n * length + i] * direction[i]; });
    bool const mirrors = phi + (noise > 0 ? noise * random.normal(samples.id(n)) : 0) < 0;
    for (Index c = 0; c < channels; ++c) {
      T const* const from = source + n * shape[1] * width * channels + c;
      T* const to = target + n * shape[1] * width * channels + c;
      team.each(static_cast<int>(shape[1]), width, [=](int y, int x) {
        Index const row = Index{y} * width;
        to[(row + x) * channels] = from[(row + (mirrors ? width - 1 - x : x)) * channels];
      });
    }
  }
};

}  // namespace detail

/// Mirrors each image (n, height, width, channels) that falls on one side of a hyperplane, so that
/// heads, say, all face one way. The layers after it then learn half as many poses. Mirroring an
/// image changes the sign of its φ, so an image and its mirror image give the same output. Use it
/// where the two have the same label.
template <Backend B, Real T = float>
class MirrorSplit final : public Layer<B, T> {
  using Features = In<B, T, 4>;

 public:
  struct Options {
    Shape<3> input;    ///< Of one sample: (height, width, channels).
    double noise = 0;  ///< As in SplitOptions.

    void fields(auto&& visit) { visit("input", input, "noise", noise); }
  };

  explicit MirrorSplit(Options const& options) : options_(options) {
    detail::require(options.input[0] >= 2 && options.input[1] >= 2 && options.input[2] >= 1,
                    "MirrorSplit: an image needs at least 2 rows and columns, not ", options.input);
    detail::require(options.noise >= 0 && std::isfinite(options.noise),
                    "MirrorSplit: noise must be finite and not negative, not ", options.noise);
  }

  /// Lays the hyperplane across the main way in which the two sides of these images differ, by
  /// power iteration. Until then, inference mirrors nothing.
  void fit(B& backend, Features images) {
    constexpr int iterations = 40;
    this->require_initialised();
    auto pass = inference_pass(backend, output_shape(images.shape())[0]);
    auto const rows = asymmetries(this->dense(images, pass), pass);
    auto const direction = direction_.view().repeated(1);
    auto const phi = pass.template take<T>(1, rows.extent(0));
    fill_normal(backend, phi, Random());
    for (int iteration = 0; iteration < iterations; ++iteration) {
      Workspace scratch(backend);
      matmul(backend, phi, rows, direction);
      assign(backend, direction, detail::scale_rows<B, T>(direction, nullptr, 1, scratch));
      matmul(backend, direction, rows.transposed(), phi);
    }
    // φ gets a deviation of 1, which is the noise's unit.
    auto const deviation = pass.template take<T>(1, 1);
    assign(backend, deviation, sqrt(mean<1>(squared(phi)) + detail::epsilon<T>));
    assign(backend, direction, direction / deviation);
  }

  [[nodiscard]] std::string_view kind() const override { return "MirrorSplit"; }
  [[nodiscard]] Blueprint blueprint() const override { return this->blueprint_of(options_); }

  [[nodiscard]] Shape<4> output_shape(Shape<4> input) const override {
    auto const& image = options_.input;
    detail::require_shape(kind(), "the input", input, {input[0], image[0], image[1], image[2]},
                          "the split's image", image);
    return input;
  }

  [[nodiscard]] Index multiply_adds(Shape<4> /*input*/) const override { return length(); }

 private:
  [[nodiscard]] Index length() const { return (options_.input[0] - 1) * (options_.input[1] / 2); }
  [[nodiscard]] bool is_fixed() const override { return true; }

  void set_up(B& backend, Random random) override {
    detail::reset_to_zeros(backend, direction_, Shape{length()});
    noises_ = random;
  }

  void list_parameters(ParameterList<B, T>& list) override { list.add("normal", direction_); }

  /// Of unit length, whatever an image's contrast.
  In<B, T, 2> asymmetries(Features images, Workspace<B>& memory) const {
    auto const rows = memory.template take<T>(images.extent(0), length());
    memory.backend().for_each_team(
        {images.extent(0), 256},
        detail::CompareSides<T>{images.shape(), images.data(), rows.data()});
    return detail::scale_rows<B, T>(rows, nullptr, 1, memory);
  }

  /// A copy of `source`, mirrored where the images are to be.
  Features mirror(Features images, Features source, Pass<B>& pass) const {
    auto const target = pass.template take<T>(source.shape());
    Workspace scratch(pass.backend());
    pass.backend().for_each_team(
        {images.extent(0), 256},
        detail::MirrorWhereNegative<T>{
            source.shape(), asymmetries(images, scratch).data(), direction_.data(), length(),
            pass.is_learning() ? options_.noise : 0, noises_.fork(pass.step()), pass.samples(),
            source.data(), target.data()});
    return target;
  }

  Features compute(Features images, Pass<B>& pass) const override {
    return mirror(images, images, pass);
  }

  Features differentiate(Backward<B, T> const& call, Pass<B>& pass) override {
    return mirror(call.input, call.gradient, pass);
  }

  Options options_;
  TensorOn<B, T, 1> direction_;
  Random noises_;
};

}  // namespace ccnn
