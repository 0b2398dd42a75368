// Runs layers from host arrays to host arrays.
#pragma once

#include <vector>

#include "ccnn/nn/gradient_check.hpp"
#include "support/helpers.hpp"

namespace ccnn::testing {

template <class OnBackend>
void check_layer_gradients(OnBackend& backend, Layer<OnBackend, double>& layer, Shape<4> shape) {
  layer.initialise(backend, 1);
  for (auto const& parameter : layer.parameters()) {  // Zero biases would put dead units on a kink.
    if (parameter.role == Role::bias)
      fill_uniform(backend, parameter.value, Random(3).fork(parameter.name), 0.1);
  }
  auto const input = upload(backend, normal<double>(shape, 2));
  auto const result = check_gradients(backend, layer, input, {.probes = 12});
  CHECK_MESSAGE(result.passed, layer.kind(), ": ", result.worst);
}

template <class OnBackend, class T>
Tensor<T, 4> infer(OnBackend& backend, Layer<OnBackend, T> const& layer, auto const& input) {
  auto const there = upload(backend, input);
  auto pass = inference_pass(backend, input.extent(0));
  return download(backend, layer.forward(there, pass));
}

/// The output, the input's gradient and the parameters' gradients, for a random output gradient.
template <class OnBackend, class T>
std::vector<Tensor<T, 1>> trip(OnBackend& backend, Layer<OnBackend, T>& layer,
                               Tensor<T, 4> const& input) {
  auto const there = upload(backend, input);
  auto const gradient = upload(backend, normal<T>(layer.output_shape(input.shape()), 9));
  zero_gradients(backend, layer.parameters());
  Pass<OnBackend> pass(backend, {.samples = input.extent(0), .training = true});
  std::vector<Tensor<T, 1>> results;
  results.push_back(download(backend, layer.forward(there, pass).flat()));
  results.push_back(download(backend, layer.backward_to_input(gradient, pass).flat()));
  for (auto const& parameter : layer.parameters().trainable())
    results.push_back(download(backend, parameter.gradient.flat()));
  pass.check();
  return results;
}

template <class T>
void check_same(std::vector<Tensor<T, 1>> const& actual, std::vector<Tensor<T, 1>> const& expected,
                double limit) {
  REQUIRE(actual.size() == expected.size());
  for (std::size_t i = 0; i < actual.size(); ++i) {
    CAPTURE(i);
    CHECK(difference(actual[i], expected[i]) <= limit);
  }
}

}  // namespace ccnn::testing
