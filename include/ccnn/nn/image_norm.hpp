// Takes the exposure out of each image.
#pragma once

#include "ccnn/backend/detail/scaling.hpp"
#include "ccnn/nn/layer.hpp"

namespace ccnn {
namespace detail {

/// A team takes one image. Given the gradient of the output, it writes that of the image instead.
template <Real T>
struct NormaliseImages {
  T const* images;
  T const* gradient;
  T* target;
  Index size;
  double epsilon;
  T kept;

  CCNN_HD void operator()(auto& team) const {
    T const* const x = images + team.index() * size;
    T* const y = target + team.index() * size;
    T const share = 1 / static_cast<T>(size);
    T const mean = team.sum(size, [=](Index i) { return x[i] * share; });
    double const norm = sum_squares(team, size, [=](Index i) { return x[i] - mean; }).root();
    auto const inverse =
        static_cast<T>(1 / std::hypot(norm * std::sqrt(double{share}), std::sqrt(epsilon)));
    auto const normalised = [=](Index i) { return (x[i] - mean) * inverse; };
    T const level = kept * mean;
    if (gradient == nullptr) return team.each(size, [=](Index i) { y[i] = normalised(i) + level; });
    T const* const g = gradient + team.index() * size;
    T const centre = team.sum(size, [=](Index i) { return g[i] * share; });
    T const along = team.sum(size, [=](Index i) { return g[i] * share * normalised(i); });
    T const of_level = kept * centre;
    team.each(size, [=](Index i) {
      y[i] = (g[i] - centre - normalised(i) * along) * inverse + of_level;
    });
  }
};

}  // namespace detail

/// Gives each image a mean of 0 and a variance of 1, over all its pixels and channels. It has no
/// weights, and the shape stays the same.
template <Backend B, Real T = float>
class ImageNorm final : public Layer<B, T> {
  using Features = In<B, T, 4>;

 public:
  struct Options {
    double epsilon = 1e-3;  ///< Added to the variance, so that a blank image's noise stays small.
    /// This fraction of the image's mean is added back, for classes that differ in brightness.
    double brightness = 0;

    void fields(auto&& visit) { visit("epsilon", epsilon, "brightness", brightness); }
  };

  explicit ImageNorm(Options const& options = {}) : options_(options) {
    detail::require(options.epsilon > 0 && std::isfinite(options.brightness),
                    "ImageNorm: epsilon must be positive, and brightness finite");
  }

  [[nodiscard]] std::string_view kind() const override { return "ImageNorm"; }
  [[nodiscard]] Blueprint blueprint() const override { return this->blueprint_of(options_); }
  [[nodiscard]] Shape<4> output_shape(Shape<4> input) const override { return input; }

 private:
  [[nodiscard]] bool is_fixed() const override { return true; }

  Features apply(Features images, T const* gradient, Pass<B>& pass) const {
    auto const target = pass.template take<T>(images.shape());
    pass.backend().for_each_team(
        {images.extent(0), 256},
        detail::NormaliseImages<T>{images.data(), gradient, target.data(),
                                   images.shape().with(0, 1).size(), options_.epsilon,
                                   static_cast<T>(options_.brightness)});
    return target;
  }

  Features compute(Features input, Pass<B>& pass) const override {
    return apply(input, nullptr, pass);
  }

  Features differentiate(Backward<B, T> const& call, Pass<B>& pass) override {
    return call.wants_input_gradient ? apply(call.input, call.gradient.data(), pass) : Features();
  }

  Options options_;
};

}  // namespace ccnn
