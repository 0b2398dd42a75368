// Layers at every scale of their input and of their gradient, and under an offset.
#pragma once

#include "support/layer_checks.hpp"
#include "support/scale_checks.hpp"

namespace ccnn::testing {

struct ScaledTrip {
  Tensor<double, 4> output;
  Tensor<double, 4> input_gradient;
};

/// For the input times 2^`of_input`, and a seeded gradient times 2^`of_gradient`.
template <class On, class T>
ScaledTrip scaled_trip(On& backend, Layer<On, T>& layer, Tensor<double, 4> const& input,
                       int of_input = 0, int of_gradient = 0) {
  auto const there = upload(backend, shifted<T>(input, of_input));
  auto const gradient =
      upload(backend, shifted<T>(coarse_normal(layer.output_shape(input.shape()), 9), of_gradient));
  Pass<On> pass(backend, {.samples = input.extent(0), .training = true});
  auto output = converted<double>(download(backend, layer.forward(there, pass)));
  return {std::move(output),
          converted<double>(download(backend, layer.backward_to_input(gradient, pass)))};
}

/// Checks f(s x) = s^(halves / 2) f(x), and what follows for its gradient, from 2^`least` on.
template <class On, class T>
void check_homogeneous(On& backend, Layer<On, T>& layer, Tensor<double, 4> const& input, int halves,
                       int least = -reach<T>) {
  INFO(std::string(layer.kind()));
  layer.initialise(backend, 1);
  int const base = std::max(least, 0);
  auto const expected = scaled_trip(backend, layer, input, base);
  for (int const any : exponents<T>) {
    int const of_input = any / 2 * 2;
    int const of_output = halves * (of_input - base) / 2;
    if (of_input < least || !fits<T>(of_output)) continue;
    for (int const of_gradient : {-reach<T>, -reach<T> / 2, 0, reach<T> / 2, reach<T>}) {
      int const of_result = of_gradient + of_output - (of_input - base);
      if (!fits<T>(of_result) || !fits<T>(of_result - base)) continue;
      CAPTURE(of_input);
      CAPTURE(of_gradient);
      auto const found = scaled_trip(backend, layer, input, of_input, of_gradient);
      CHECK(difference(shifted<double>(found.output, -of_output), expected.output) < tolerance<T>);
      CHECK(difference(shifted<double>(found.input_gradient, -of_result), expected.input_gradient) <
            tolerance<T>);
    }
  }
}

/// Checks f(x + offset) = f(x), and the same of its gradient, as far as a mean in double can tell.
template <class On, class T>
void check_ignores_offset(On& backend, Layer<On, T>& layer, Tensor<double, 4> const& input) {
  constexpr double limit = tolerance<T> + large_offset<T> * detail::epsilon<double>;
  INFO(std::string(layer.kind()));
  layer.initialise(backend, 1);
  auto const expected = scaled_trip(backend, layer, input);
  auto const found = scaled_trip(backend, layer, converted<double>(input + large_offset<T>));
  CHECK(difference(found.output, expected.output) < limit);
  CHECK(difference(found.input_gradient, expected.input_gradient) < limit);
}

}  // namespace ccnn::testing
