// Batch normalisation over all samples and positions, and over all processes.
#pragma once

#include <cmath>

#include "ccnn/nn/convolution.hpp"
#include "ccnn/nn/detail/channel_sums.hpp"

namespace ccnn {

struct BatchNormOptions {
  Index channels = 0;
  double momentum = 0.9;  ///< The fraction of the running statistics that each step keeps.
  double epsilon = 1e-5;  ///< Added to the variance.

  void fields(auto&& visit) {
    visit("channels", channels);
    visit("momentum", momentum);
    visit("epsilon", epsilon);
  }
};

namespace detail {

/// What batch normalisation knows of each channel in one training batch.
template <Real T>
struct BatchMoments {
  double* mean;
  double* variance;
  T* scale;  ///< γ/σ
};

template <Real T>
struct FindMoments {
  BatchNormOptions options;
  double const* sums;  ///< Of x and of x², from sum_channels().
  T const* gamma;
  T const* beta;
  BatchMoments<T> batch;
  T* shift;

  CCNN_HD void operator()(Index c) const {
    double const count = larger(sums[2 * options.channels], 1.0);
    double const mean = batch.mean[c] = sums[c] / count;
    batch.variance[c] = larger(sums[options.channels + c] / count - square(mean), 0.0);
    batch.scale[c] = static_cast<T>(gamma[c] / std::sqrt(batch.variance[c] + options.epsilon));
    shift[c] = static_cast<T>(beta[c] - batch.scale[c] * mean);
  }
};

/// The running moments, in the place of a batch's.
template <Real T>
struct TakeRunningMoments {
  double epsilon;
  T const* mean;
  T const* variance;
  T const* gamma;
  BatchMoments<T> batch;

  CCNN_HD void operator()(Index c) const {
    batch.mean[c] = mean[c];
    batch.variance[c] = variance[c];
    batch.scale[c] = static_cast<T>(gamma[c] / std::sqrt(variance[c] + epsilon));
  }
};

/// With x̂ the normalised input and g the gradient, dx = γ/σ · (g − mean g − x̂ · mean(g x̂)), which
/// is g · scale + x · slope + shift. This also moves the running moments. Moments that are kept do
/// not depend on x, so then `all_sums` is null and dx is g · scale.
template <Real T>
struct DifferentiateMoments {
  BatchNormOptions options;
  BatchMoments<T> batch;
  double const* own_sums;  ///< Of g and of g·x, in this process.
  double const* all_sums;
  T* gamma_gradient;
  T* beta_gradient;
  T* running_mean;
  T* running_variance;
  T* slope;
  T* shift;

  CCNN_HD void operator()(Index c) const {
    double const mean = batch.mean[c];
    double const deviation = std::sqrt(batch.variance[c] + options.epsilon);
    auto const along = [&](double const* sums) {
      return (sums[options.channels + c] - mean * sums[c]) / deviation;
    };
    auto const add = [c](T* array, double amount) { array[c] = static_cast<T>(array[c] + amount); };
    add(beta_gradient, own_sums[c]);
    add(gamma_gradient, along(own_sums));
    slope[c] = shift[c] = 0;
    if (all_sums == nullptr) return;

    double const count = larger(all_sums[2 * options.channels], 1.0);
    double const unbiased = batch.variance[c] * count / larger(count - 1, 1.0);
    add(running_mean, (1 - options.momentum) * (mean - running_mean[c]));
    add(running_variance, (1 - options.momentum) * (unbiased - running_variance[c]));
    slope[c] = static_cast<T>(-batch.scale[c] * along(all_sums) / (count * deviation));
    shift[c] = static_cast<T>(-batch.scale[c] * all_sums[c] / count - slope[c] * mean);
  }
};

}  // namespace detail

template <Backend B, Real T>
class ConvNorm;

/// Gives each channel a mean of 0 and a variance of 1, then a learnt scale and shift. Training uses
/// the batch's statistics, and inference their running means. The shape stays the same.
template <Backend B, Real T = float>
class BatchNorm final : public Layer<B, T> {
  using Features = In<B, T, 4>;
  using Moments = detail::BatchMoments<T>;

 public:
  using Options = BatchNormOptions;

  /// What the layer does to each channel: x · scale + shift.
  struct Affine {
    Out<B, T, 1> scale;
    Out<B, T, 1> shift;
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

  /// The map of inference, for a convolution to fold into its weights.
  [[nodiscard]] Affine inference_map(Workspace<B>& memory) const {
    Affine const map{memory.template take<T>(options_.channels),
                     memory.template take<T>(options_.channels)};
    assign(memory.backend(), map.scale, scale_.value / sqrt(variance_ + options_.epsilon));
    assign(memory.backend(), map.shift, shift_.value - map.scale * mean_);
    return map;
  }

 private:
  friend class ConvNorm<B, T>;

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
    list.add("weight", scale_, Role::bias);  // It does not decay.
    list.add("bias", shift_, Role::bias);
    list.add("running_mean", mean_);
    list.add("running_var", variance_);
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
    auto const sums = detail::sum_channels<T>(input, input, scratch)[0];
    pass.sum_across_processes(sums);
    Moments const batch = blank_moments(pass);
    T* const shift = per_channel<T>(scratch);
    for_each(pass.backend(), options_.channels,
             detail::FindMoments<T>{options_, sums.data(), scale_.value.data(), shift_.value.data(),
                                    batch, shift});
    pass.save(batch);
    return {.scale = batch.scale, .shift = shift, .relu = rectifies_};
  }

  Moments running_moments(Workspace<B>& memory) const {
    Moments const kept = blank_moments(memory);
    for_each(memory.backend(), options_.channels,
             detail::TakeRunningMoments<T>{options_.epsilon, mean_.data(), variance_.data(),
                                           scale_.value.data(), kept});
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
    auto const sums = detail::sum_channels<T>(call.gradient, call.input, scratch);
    if (of_batch) pass.sum_across_processes(sums[1]);
    T* const slope = per_channel<T>(scratch);
    T* const shift = per_channel<T>(scratch);
    for_each(pass.backend(), options_.channels,
             detail::DifferentiateMoments<T>{options_, batch, sums[0].data(),
                                             of_batch ? sums[1].data() : nullptr,
                                             scale_.gradient.data(), shift_.gradient.data(),
                                             mean_.data(), variance_.data(), slope, shift});
    Out<B, T, 4> input_gradient;
    if (call.wants_input_gradient) {
      input_gradient = pass.template take<T>(call.input.shape());
      detail::map_channels<B, T>(
          pass.backend(),
          {.scale = batch.scale, .shift = shift, .addend = call.input.data(), .slope = slope},
          call.gradient, input_gradient);
    }
    // Small as they are, they would part the large gaps on either side.
    Shape const channels{options_.channels};
    detail::give_back(pass, In<B, double, 1>(batch.mean, channels));
    detail::give_back(pass, In<B, double, 1>(batch.variance, channels));
    detail::give_back(pass, In<B, T, 1>(batch.scale, channels));
    return input_gradient;
  }

  Moments blank_moments(Workspace<B>& memory) const {
    return {per_channel<double>(memory), per_channel<double>(memory), per_channel<T>(memory)};
  }

  template <Real Number>
  Number* per_channel(Workspace<B>& memory) const {
    return memory.template take<Number>(options_.channels).data();
  }

  Options options_;
  bool rectifies_ = false;  ///< For a ConvNorm, which then differentiates the ReLU itself.
  Weights<B, T, 1> scale_;
  Weights<B, T, 1> shift_;
  TensorOn<B, T, 1> mean_;
  TensorOn<B, T, 1> variance_;
};

}  // namespace ccnn
