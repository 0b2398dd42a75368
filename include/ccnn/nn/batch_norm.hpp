// Batch normalisation over all samples and positions, and over all processes.
#pragma once

#include "ccnn/backend/detail/scaling.hpp"
#include "ccnn/nn/detail/channel_sums.hpp"
#include "ccnn/nn/detail/convolution.hpp"

namespace ccnn {

namespace detail {

struct NormSettings {
  Index channels;
  double momentum, epsilon;
};

/// The sums are in double, which has the range and the digits to square a float as it is. A double
/// is first moved to (x − origin) · unit, with an origin and a unit for each channel.
template <Real T>
struct ChannelFrames {
  static constexpr bool moves = std::same_as<T, double>;
  double* origin;
  double* unit;

  [[nodiscard]] CCNN_HD double origin_of(Index c) const { return moves ? origin[c] : 0; }
  [[nodiscard]] CCNN_HD double unit_of(Index c) const { return moves ? unit[c] : 1; }
  [[nodiscard]] CCNN_HD double moved(double x, Index c) const {
    return (x - origin_of(c)) * unit_of(c);
  }
};

/// x and |x|, shrunk so that their sums cannot overflow.
struct SizeTerms {
  static constexpr double shrinkage = 0x1p-48;
  double const* x;

  CCNN_HD TwoTerms operator()(Index at, Index /*c*/) const {
    return {shrinkage * x[at], shrinkage * std::abs(x[at])};
  }
};

struct FindFrames {
  Index channels;
  double const* sums;  ///< Of SizeTerms.
  ChannelFrames<double> frames;

  CCNN_HD void operator()(Index c) const {
    double const weight = SizeTerms::shrinkage * larger(sums[2 * channels], 1.0);
    frames.origin[c] = sums[c] / weight;
    frames.unit[c] = scale_for<double>(sums[channels + c] / weight);
  }
};

/// x and x², after the move.
template <Real T>
struct MomentTerms {
  T const* x;
  ChannelFrames<T> frames;

  CCNN_HD TwoTerms operator()(Index at, Index c) const {
    double const moved = frames.moved(x[at], c);
    return {moved, square(moved)};
  }
};

/// g and g · x, after the move.
template <Real T>
struct GradientTerms {
  T const* gradient;
  T const* x;
  ChannelFrames<T> frames;

  CCNN_HD TwoTerms operator()(Index at, Index c) const {
    return {gradient[at], gradient[at] * frames.moved(x[at], c)};
  }
};

/// What batch normalisation knows of each channel in one training batch.
template <Real T>
struct BatchMoments {
  double* mean;
  double* variance;
  double* inverse;  ///< 1/σ, where σ² is the variance plus ε.

  [[nodiscard]] CCNN_HD ChannelFrames<T> frames() const { return {mean, inverse}; }

  /// `spread` is the variance's root, which fits where the variance may not.
  CCNN_HD void set(Index c, double centre, double spread, double epsilon) const {
    mean[c] = centre;
    variance[c] = square(spread);
    inverse[c] = 1 / std::hypot(spread, std::sqrt(epsilon));
  }
};

/// The arrays of a ChannelMap that takes x to x̂ · scale + shift + addend · slope, with x̂ the
/// normalised input.
template <Real T>
struct NormalisedMap {
  T* mean;
  T* unit;
  T* scale;
  T* shift;
  T* slope;

  /// The shift takes up what rounding the mean to T leaves over.
  CCNN_HD void set(Index c, BatchMoments<T> const& batch, double factor, double constant) const {
    mean[c] = static_cast<T>(batch.mean[c]);
    unit[c] = static_cast<T>(batch.inverse[c]);
    scale[c] = static_cast<T>(factor);
    shift[c] = static_cast<T>(constant - (batch.mean[c] - mean[c]) * batch.inverse[c] * factor);
  }
};

template <Real T>
struct FindMoments {
  NormSettings options;
  double const* sums;  ///< Of MomentTerms.
  ChannelFrames<T> frames;
  T const* gamma;
  T const* beta;
  BatchMoments<T> batch;
  NormalisedMap<T> map;

  CCNN_HD void operator()(Index c) const {
    double const count = larger(sums[2 * options.channels], 1.0);
    double const mean = sums[c] / count;
    double const spread = std::sqrt(larger(sums[options.channels + c] / count - square(mean), 0.0));
    double const unit = frames.unit_of(c);
    batch.set(c, frames.origin_of(c) + mean / unit, spread / unit, options.epsilon);
    map.set(c, batch, gamma[c], beta[c]);
    map.scale[c] *= map.unit[c];  // γ/σ fits, so the map can do without its unit.
  }
};

/// The running moments, in the place of a batch's.
template <Real T>
struct TakeRunningMoments {
  double epsilon;
  T const* mean;
  T const* variance;
  BatchMoments<T> batch;

  CCNN_HD void operator()(Index c) const {
    batch.set(c, mean[c], std::sqrt(double{variance[c]}), epsilon);
  }
};

/// With g the gradient, dx = γ/σ · (g − mean g − x̂ · mean(g x̂)). This also moves the running
/// moments. Moments that are kept do not depend on x, so then `all_sums` is null and dx is γ/σ · g.
template <Real T>
struct DifferentiateMoments {
  NormSettings options;
  BatchMoments<T> batch;
  double const* own_sums;  ///< Of GradientTerms, in this process.
  double const* all_sums;
  T const* gamma;
  T* gamma_gradient;
  T* beta_gradient;
  T* running_mean;
  T* running_variance;
  NormalisedMap<T> map;

  CCNN_HD void operator()(Index c) const {
    double const mean = batch.mean[c];
    auto const along = [&](double const* sums) {  // Σ g x̂
      double const products = sums[options.channels + c];
      return ChannelFrames<T>::moves ? products : (products - mean * sums[c]) * batch.inverse[c];
    };
    auto const add = [c](T* array, double amount) { array[c] = static_cast<T>(array[c] + amount); };
    add(beta_gradient, own_sums[c]);
    if (gamma_gradient != nullptr) add(gamma_gradient, along(own_sums));
    double const slope = gamma[c] * batch.inverse[c];
    map.slope[c] = static_cast<T>(slope);
    if (all_sums == nullptr) return map.set(c, batch, 0, 0);

    double const count = larger(all_sums[2 * options.channels], 1.0);
    double const unbiased = batch.variance[c] * count / larger(count - 1, 1.0);
    add(running_mean, (1 - options.momentum) * (mean - running_mean[c]));
    add(running_variance, (1 - options.momentum) * (unbiased - running_variance[c]));
    map.set(c, batch, -slope * (along(all_sums) / count), -slope * (all_sums[c] / count));
  }
};

template <Backend B, Real T>
class ConvNorm;
template <Backend B, Real T>
class BlockNorm;

}  // namespace detail

/// Gives each channel a mean of 0 and a variance of 1, then a learnt scale and shift. Training uses
/// the batch's statistics, and inference their running means. The shape stays the same.
template <Backend B, Real T = float>
class BatchNorm final : public Layer<B, T> {
  using Features = In<B, T, 4>;
  using Moments = detail::BatchMoments<T>;

 public:
  struct Options {
    Index channels = 0;
    double momentum = 0.9;  ///< The fraction of the running statistics that each step keeps.
    double epsilon = 1e-5;  ///< Added to the variance.

    void fields(auto&& visit) {
      visit("channels", channels, "momentum", momentum, "epsilon", epsilon);
    }
  };

  explicit BatchNorm(Options const& options) : options_(options) {
    detail::require_positive("BatchNorm", "channels", options.channels);
    detail::require(0 <= options.momentum && options.momentum < 1 && options.epsilon > 0,
                    "BatchNorm: momentum must be at least 0 and under 1, and epsilon positive");
  }

  [[nodiscard]] std::string_view kind() const override { return "BatchNorm"; }
  [[nodiscard]] Blueprint blueprint() const override { return Blueprint::of(kind(), options_); }

  [[nodiscard]] Shape<4> output_shape(Shape<4> input) const override {
    detail::require_shape("BatchNorm", "the input", input, input.with(3, options_.channels),
                          "the scale", Shape{options_.channels});
    return input;
  }

 private:
  friend class detail::ConvNorm<B, T>;
  friend class detail::BlockNorm<B, T>;

  void set_up(B& backend, Random /*random*/) override {
    Shape const shape{options_.channels};
    scale_.reset(backend, shape);
    shift_.reset(backend, shape);
    detail::reset_to_zeros(backend, mean_, shape);
    detail::reset_to_zeros(backend, variance_, shape);
    assign(backend, scale_.value, 1);
    assign(backend, variance_, 1);
  }

  void list_parameters(ParameterList<B, T>& list) override {
    if (learns_scale_) list.add("weight", scale_, Role::bias);  // It does not decay.
    list.add("bias", shift_, Role::bias);
    list.add("running_mean", mean_);
    list.add("running_var", variance_);
  }

  /// Gives a convolution the map of inference, x · scale + shift, to fold into its weights.
  void fold_into(detail::FusedConvCall<T>& call, Workspace<B>& memory) const {
    auto const scales = memory.template take<T>(options_.channels);
    auto const shifts = memory.template take<T>(options_.channels);
    assign(memory.backend(), scales, scale_.value / sqrt(variance_ + options_.epsilon));
    assign(memory.backend(), shifts, shift_.value - scales * mean_);
    call.scales = scales.data();
    call.biases = shifts.data();
  }

  [[nodiscard]] detail::ChannelMap<T> by_running_moments() const {
    return {.mean = mean_.data(),
            .variance = variance_.data(),
            .epsilon = static_cast<T>(options_.epsilon),
            .scale = scale_.value.data(),
            .shift = shift_.value.data(),
            .relu = rectifies_};
  }

  detail::ChannelMap<T> by_batch_moments(Features input, Pass<B>& pass,
                                         Workspace<B>& scratch) const {
    auto const frames = find_frames(input, pass, scratch);
    auto const sums = detail::sum_channels(
        input.shape(), detail::MomentTerms<T>{input.data(), frames}, scratch)[0];
    pass.sum_across_processes(sums);
    Moments const batch = blank_moments(pass);
    auto const map = blank_map(scratch);
    for_each(pass.backend(), options_.channels,
             detail::FindMoments<T>{settings(), sums.data(), frames, scale_.value.data(),
                                    shift_.value.data(), batch, map});
    pass.save(batch);
    return {.mean = map.mean, .scale = map.scale, .shift = map.shift, .relu = rectifies_};
  }

  detail::ChannelFrames<T> find_frames(Features input, Pass<B>& pass, Workspace<B>& scratch) const {
    detail::ChannelFrames<T> frames{};
    if constexpr (detail::ChannelFrames<T>::moves) {
      frames = {per_channel<double>(scratch), per_channel<double>(scratch)};
      auto const sums =
          detail::sum_channels(input.shape(), detail::SizeTerms{input.data()}, scratch)[0];
      pass.sum_across_processes(sums);
      for_each(pass.backend(), options_.channels,
               detail::FindFrames{options_.channels, sums.data(), frames});
    }
    return frames;
  }

  Moments running_moments(Workspace<B>& memory) const {
    Moments const kept = blank_moments(memory);
    for_each(memory.backend(), options_.channels,
             detail::TakeRunningMoments<T>{options_.epsilon, mean_.data(), variance_.data(), kept});
    return kept;
  }

  [[nodiscard]] bool is_self_contained() const override { return true; }

  Features compute(Features input, Pass<B>& pass) const override {
    Workspace scratch(pass.backend());
    auto const map = pass.uses_batch_statistics() ? by_batch_moments(input, pass, scratch)
                                                  : by_running_moments();
    auto const output = pass.template take<T>(input.shape());
    detail::map_channels(pass.backend(), map, input, output);
    return output;
  }

  Features differentiate(Backward<B, T> const& call, Pass<B>& pass) override {
    bool const of_batch = pass.uses_batch_statistics();
    auto const batch = of_batch ? pass.template restore<Moments>() : running_moments(pass);
    Workspace scratch(pass.backend());
    auto const sums = detail::sum_channels(
        call.input.shape(),
        detail::GradientTerms<T>{call.gradient.data(), call.input.data(), batch.frames()}, scratch);
    if (of_batch) pass.sum_across_processes(sums[1]);
    auto const map = blank_map(scratch);
    for_each(pass.backend(), options_.channels,
             detail::DifferentiateMoments<T>{
                 settings(), batch, sums[0].data(), of_batch ? sums[1].data() : nullptr,
                 scale_.value.data(), learns_scale_ ? scale_.gradient.data() : nullptr,
                 shift_.gradient.data(), mean_.data(), variance_.data(), map});
    Out<B, T, 4> input_gradient;
    if (call.wants_input_gradient) {
      input_gradient = pass.template take<T>(call.input.shape());
      detail::map_channels<B, T>(pass.backend(),
                                 {.mean = map.mean,
                                  .unit = map.unit,
                                  .scale = map.scale,
                                  .shift = map.shift,
                                  .addend = call.gradient.data(),
                                  .slope = map.slope},
                                 call.input, input_gradient);
    }
    // Small as they are, they would part the large gaps on either side.
    Shape const channels{options_.channels};
    detail::give_back(pass, In<B, double, 1>(batch.mean, channels));
    detail::give_back(pass, In<B, double, 1>(batch.variance, channels));
    detail::give_back(pass, In<B, double, 1>(batch.inverse, channels));
    return input_gradient;
  }

  detail::NormSettings settings() const {
    return {options_.channels, options_.momentum, options_.epsilon};
  }

  Moments blank_moments(Workspace<B>& memory) const {
    return {per_channel<double>(memory), per_channel<double>(memory), per_channel<double>(memory)};
  }

  detail::NormalisedMap<T> blank_map(Workspace<B>& memory) const {
    auto const array = [&] { return per_channel<T>(memory); };
    return {array(), array(), array(), array(), array()};
  }

  template <Real Number>
  Number* per_channel(Workspace<B>& memory) const {
    return memory.template take<Number>(options_.channels).data();
  }

  Options options_;
  bool rectifies_ = false;  ///< For a friend, which then differentiates the ReLU itself.
  bool learns_scale_ = true;
  Weights<B, T, 1> scale_;
  Weights<B, T, 1> shift_;
  TensorOn<B, T, 1> mean_;
  TensorOn<B, T, 1> variance_;
};

}  // namespace ccnn
