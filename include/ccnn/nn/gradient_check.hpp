// Compares a layer's backward pass with central differences of its forward pass.
#pragma once

#include "ccnn/nn/layer.hpp"

namespace ccnn {

/// What check_gradients() found.
struct GradientCheck {
  struct Options {
    double step = 1e-6;       ///< Of the central differences.
    double tolerance = 1e-6;  ///< On the difference, relative to the array's largest gradient or 1.
    Index probes = 24;        ///< The entries tried in the input and in each parameter.
    std::uint64_t seed = 0;
  };

  bool passed = true;
  double error = 0;   ///< The largest relative difference.
  std::string worst;  ///< Where it was, and the two values.
};

namespace detail {

/// Nudges entries of `values` and compares the change in loss() with `analytic`.
template <Backend B>
void probe_gradient(B& backend, std::string const& name, Out<B, double, 1> values,
                    Tensor<double, 1> const& analytic, auto const& loss,
                    GradientCheck::Options const& options, GradientCheck& result) {
  double scale = 1;
  for (Index i = 0; i < analytic.size(); ++i) scale = std::max(scale, std::abs(analytic(i)));
  auto const original = download(backend, values);
  Random const random = Random(options.seed).fork(name);
  for (Index probe = 0; probe < std::min(options.probes, values.size()); ++probe) {
    Index const i = values.size() <= options.probes ? probe : random.below(values.size(), probe);
    auto const loss_at = [&](double value) {
      assign(backend, values.slice(0, i, 1), value);
      return loss();
    };
    double const numeric =
        (loss_at(original(i) + options.step) - loss_at(original(i) - options.step)) /
        (2 * options.step);
    assign(backend, values.slice(0, i, 1), original(i));
    double const error = std::abs(numeric - analytic(i)) / scale;
    if (beats(error, result.error)) {
      result = {
          error <= options.tolerance, error,
          text(name, '[', i, "]: backward gives ", analytic(i), ", differences give ", numeric)};
    }
  }
}

}  // namespace detail

/// Checks the gradients of the input and of every parameter of an initialised layer, for a random
/// linear function of its output plus any loss that it adds. It leaves the layer as it found it,
/// with its gradients zeroed. An input within `step` of a kink, such as ReLU's, fails the check.
template <Backend B>
[[nodiscard]] GradientCheck check_gradients(B& backend, Layer<B, double>& layer,
                                            In<B, double, 4> input,
                                            GradientCheck::Options const& options = {}) {
  auto point = detail::evaluate(backend, input);
  TensorOn<B, double, 4> weights(backend, layer.output_shape(input.shape()));
  fill_normal(backend, weights.view(), Random(options.seed));
  typename Pass<B>::Options const training{.samples = input.extent(0), .training = true};
  auto const loss = [&] {
    Pass<B> pass(backend, training);
    double const linear_part = total(backend, layer.forward(point, pass) * weights);
    return linear_part + pass.loss();
  };

  auto const parameters = layer.parameters();
  zero_gradients(backend, parameters);
  auto const input_gradient = [&] {
    std::vector<TensorOn<B, double, 3>> before;  // Backward updates the statistics.
    for (auto const& parameter : parameters)
      before.push_back(detail::evaluate(backend, parameter.value));
    Pass<B> pass(backend, training);
    layer.forward(point, pass);
    auto gradient = download(backend, layer.backward_to_input(weights, pass).flat());
    for (auto saved = before.begin(); auto const& parameter : parameters)
      assign(backend, parameter.value, *saved++);
    return gradient;
  }();

  GradientCheck result;
  detail::probe_gradient(backend, "input", point.view().flat(), input_gradient, loss, options,
                         result);
  for (auto const& parameter : parameters.trainable()) {
    detail::probe_gradient(backend, parameter.name, parameter.value.flat(),
                           download(backend, parameter.gradient.flat()), loss, options, result);
  }
  zero_gradients(backend, parameters);
  return result;
}

}  // namespace ccnn
