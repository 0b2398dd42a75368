// Batch normalisation over all samples and positions, and over all processes.
#pragma once

#include <cmath>

#include "ccnn/nn/convolution.hpp"

namespace ccnn {

struct BatchNormOptions {
  Index channels = 0;
  double momentum = 0.9;  ///< Of the running statistics.
  double epsilon = 1e-5;

  void fields(auto&& visit) {
    visit("channels", channels);
    visit("momentum", momentum);
    visit("epsilon", epsilon);
  }
};

namespace detail {

/// Σ a and Σ a·b down the columns of a slab of rows. A team takes one slab.
template <Real T>
struct SumSlabs {
  static constexpr Index slab = 256;
  T const* a;
  T const* b;
  Index rows;
  Index columns;
  double* sums;  ///< (slabs, 2, columns)

  CCNN_HD void operator()(auto& team) const {
    double* const plain = sums + 2 * team.index() * columns;
    double* const products = plain + columns;
    team.each(2 * columns, [=](Index i) { plain[i] = 0; });
    for (Index row = team.index() * slab; row < smaller(rows, (team.index() + 1) * slab); ++row) {
      team.each(columns, [=, left = a + row * columns, right = b + row * columns](Index i) {
        plain[i] += left[i];
        products[i] += double{left[i]} * right[i];
      });
    }
  }
};

/// target = x · scale + shift, or with a second operand x · scale + y · slope + shift.
template <Real T, bool HasSecond = false>
struct ScaleChannels {
  T* target;
  Index channels;
  T const* x;
  T const* scale;
  T const* shift;
  T const* y = nullptr;
  T const* slope = nullptr;

  CCNN_HD void operator()(Index row, Index channel) const {
    Index const at = row * channels + channel;
    T value = x[at] * scale[channel] + shift[channel];
    if constexpr (HasSecond) value += y[at] * slope[channel];
    target[at] = value;
  }
};

}  // namespace detail

template <Backend B, Real T = float>
class BatchNorm final : public Layer<B, T> {
  using Features = In<B, T, 4>;
  using Numbers = Out<B, double, 1>;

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
    return affine(mean_.view(), variance_.view(), memory);
  }

 private:
  struct Moments {
    Numbers mean;
    Numbers variance;
  };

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

  Affine affine(auto mean, auto variance, Workspace<B>& memory) const {
    Affine const map{memory.template take<T>(options_.channels),
                     memory.template take<T>(options_.channels)};
    assign(memory.backend(), map.scale, scale_.value / sqrt(variance + options_.epsilon));
    assign(memory.backend(), map.shift, shift_.value - map.scale * mean);
    return map;
  }

  /// This process's Σ a for each channel, its Σ a·b for each, and its count of terms.
  Numbers sum_positions(Features a, Features b, Pass<B>& pass) const {
    using Kernel = detail::SumSlabs<T>;
    Index const channels = options_.channels;
    Index const rows = a.size() / channels;
    auto const sums = pass.template take<double>(2 * channels + 1);
    Workspace scratch(pass.backend());
    auto const slabs =
        scratch.template take<double>(detail::divide_up(rows, Kernel::slab), 2 * channels);
    pass.backend().for_each_team({slabs.extent(0), 256},
                                 Kernel{a.data(), b.data(), rows, channels, slabs.data()});
    assign(pass.backend(), sums.slice(0, 0, 2 * channels).repeated(1), sum<0>(slabs));
    assign(pass.backend(), count_in(sums), rows);
    return sums;
  }

  [[nodiscard]] Numbers plain_in(Numbers sums) const { return sums.slice(0, 0, options_.channels); }
  [[nodiscard]] Numbers products_in(Numbers sums) const {
    return sums.slice(0, options_.channels, options_.channels);
  }
  static Numbers count_in(Numbers sums) { return sums.slice(0, sums.size() - 1, 1); }

  Affine training_map(Features input, Pass<B>& pass) const {
    Numbers const sums = sum_positions(input, input, pass);
    pass.sum_across_processes(sums);
    Moments const batch{plain_in(sums), products_in(sums)};
    auto const count = maximum(count_in(sums), 1);
    assign(pass.backend(), batch.mean, batch.mean / count);
    assign(pass.backend(), batch.variance,
           maximum(batch.variance / count - squared(batch.mean), 0));
    pass.save(batch);
    return affine(batch.mean, batch.variance, pass);
  }

  Features compute(Features input, Pass<B>& pass) const override {
    Affine const map = pass.is_training() ? training_map(input, pass) : inference_map(pass);
    auto const output = pass.template take<T>(input.shape());
    pass.backend().for_each(input.size() / options_.channels, options_.channels,
                            detail::ScaleChannels<T>{output.data(), options_.channels, input.data(),
                                                     map.scale.data(), map.shift.data()});
    return output;
  }

  /// With x̂ the normalised input and g the gradient: dx = γ/σ · (g − mean g − x̂ · mean(g x̂)).
  Features differentiate(Backward<B, T> const& call, Pass<B>& pass) override {
    B& backend = pass.backend();
    auto const batch = pass.template restore<Moments>();
    auto const deviation = sqrt(batch.variance + options_.epsilon);
    Numbers const sums = sum_positions(call.gradient, call.input, pass);
    Numbers const plain = plain_in(sums);
    Numbers const along = products_in(sums);
    assign(backend, along, (along - batch.mean * plain) / deviation);
    assign(backend, shift_.gradient, shift_.gradient + plain);
    assign(backend, scale_.gradient, scale_.gradient + along);

    pass.sum_across_processes(sums);
    auto const count = maximum(count_in(sums), 1);
    double const share = 1 - options_.momentum;
    assign(backend, mean_, mean_ + share * (batch.mean - mean_));
    assign(backend, variance_,
           variance_ + share * (batch.variance * count / maximum(count - 1, 1) - variance_));
    if (!call.wants_input_gradient) return {};

    Affine const map = affine(batch.mean, batch.variance, pass);
    auto const slope = pass.template take<T>(options_.channels);
    assign(backend, slope, -map.scale * along / (count * deviation));
    assign(backend, map.shift, -map.scale * plain / count - slope * batch.mean);
    auto const input_gradient = pass.template take<T>(call.input.shape());
    backend.for_each(call.input.size() / options_.channels, options_.channels,
                     detail::ScaleChannels<T, true>{
                         input_gradient.data(), options_.channels, call.gradient.data(),
                         map.scale.data(), map.shift.data(), call.input.data(), slope.data()});
    return input_gradient;
  }

  Options options_;
  Weights<B, T, 1> scale_;
  Weights<B, T, 1> shift_;
  TensorOn<B, T, 1> mean_;
  TensorOn<B, T, 1> variance_;
};

}  // namespace ccnn
