// Layers, splits and optimisers at any scale and offset of their arguments.
#include "ccnn/nn/average_pool.hpp"
#include "ccnn/nn/batch_norm.hpp"
#include "ccnn/nn/conv_block.hpp"
#include "ccnn/nn/cross_entropy.hpp"
#include "ccnn/nn/detail/transformer.hpp"
#include "ccnn/nn/dropout.hpp"
#include "ccnn/nn/hinge.hpp"
#include "ccnn/nn/linear.hpp"
#include "ccnn/nn/max_pool.hpp"
#include "ccnn/optim/adam.hpp"
#include "ccnn/optim/sgd.hpp"
#include "ccnn/tree/hyperplane_split.hpp"
#include "support/backend_under_test.hpp"
#include "support/layer_scale_checks.hpp"

namespace ccnn::testing {
namespace {

/// From 2 to this on, a normalisation's ε is lost in the variance.
constexpr int past_epsilon = 30;

TEST_CASE_TEMPLATE("the layers of a backbone are right at every scale", T, float, double) {
  B backend = make_backend();
  auto const maps = coarse_normal(Shape{2, 4, 4, 4}, 1);
  auto const check = [&](auto layer) { check_homogeneous(backend, layer, maps, 2); };
  check(Linear<B, T>({.from = 64, .to = 3}));
  check(Conv2d<B, T>({.from = 4, .to = 3, .padding = 1, .relu = true}));
  check(ConvBlock<B, T>({.from = 4, .to = 3, .padding = 1}));
  check(MaxPool<B, T>());
  check(AveragePool<B, T>());
  check(Dropout<B, T>({.rate = 0.5}));

  BatchNorm<B, T> norm({.channels = 4});
  check_homogeneous(backend, norm, maps, 0, past_epsilon);
  check_ignores_offset(backend, norm, maps);
  auto const flat = converted<double>(0 * maps + 1.1);
  for (int const exponent : exponents<T>) {
    CHECK(largest(scaled_trip(backend, norm, converted<double>(converted<float>(flat)), exponent)
                      .output) < tolerance<T>);
  }
}

TEST_CASE_TEMPLATE("a transformer's norm and softmax are right at every scale", T, float, double) {
  B backend = make_backend();
  detail::LayerNorm<B, T> norm({.channels = 3});
  norm.initialise(backend, 0);
  auto const tokens = filled<double>(Shape{1, 1, 2, 3}, {1, 2, 3, 7, 7, 7});
  auto const steps = filled<double>(tokens.shape(), {-1, 0, 1, 0, 0, 0});
  for (int const exponent : exponents<T>) {
    CAPTURE(exponent);
    double const size = std::ldexp(1, exponent);
    CHECK(difference(infer(backend, norm, shifted<T>(tokens, exponent)),
                     steps * (size / std::hypot(size * std::sqrt(2.0 / 3), 1e-3))) < tolerance<T>);
    if (exponent < past_epsilon) continue;
    auto rows = upload(backend, filled<T>(Shape{2, 3}, {-1.3 * size, 300, 300,  //
                                                        -1.3 * size, -0.7 * size, -size}));
    backend.for_each_team({2}, detail::SoftmaxRows<T>{rows.data(), 3});
    CHECK(difference(download(backend, rows), filled<T>(rows.shape(), {0, 0.5, 0.5, 0, 1, 0})) <
          tolerance<T>);
  }
  CHECK(difference(infer(backend, norm, converted<T>(tokens + 64 * large_offset<T>)),
                   steps / std::sqrt(2.0 / 3 + 1e-6)) < tolerance<T>);
}

TEST_CASE_TEMPLATE("the losses are right at every scale of the logits", T, float, double) {
  B backend = make_backend();
  auto const labels = upload(backend, filled<std::int32_t>(Shape{1}, {0}));
  for (int const exponent : exponents<T>) {
    if (exponent < past_epsilon) continue;
    CAPTURE(exponent);
    double const size = std::ldexp(1, exponent);
    auto logits = upload(backend, filled<T>(Shape{1, 1, 1, 3}, {-size, 3000, 3000}));
    Pass<B> softmax(backend, {.samples = 1, .training = true});
    CHECK(difference(download(backend, cross_entropy(logits.view(), labels, softmax)),
                     filled<T>(logits.shape(), {-1, 0.5, 0.5})) < tolerance<T>);
    CHECK(softmax.loss() / size == doctest::Approx(1));
    Pass<B> hinge(backend, {.samples = 1, .training = true});
    CHECK(difference(download(backend, hinge_loss(logits.view(), labels, hinge)),
                     filled<T>(logits.shape(), {-1, 1, 1})) == 0);
    CHECK(hinge.loss() / size == doctest::Approx(1));
  }
}

TEST_CASE_TEMPLATE("a split is the same at every scale of its features", T, float, double) {
  B backend = make_backend();
  auto const spreads = filled<double>(Shape{3}, {1, 4, 2});
  auto const noise = coarse_normal(Shape{12, 3}, 1);
  auto const run = [&](int exponent, double offset) {
    HyperplaneSplit<B, T> split({.beta = 1}, 1, 3);
    split.initialise(backend, Random(1));
    auto const features = upload(backend, shifted<T>(noise * spreads + offset, exponent));
    auto gradient = zeros<T>(backend, features.shape());
    TensorOn<B, std::int32_t, 1> children(backend, Shape{12});
    Routes const routes{.samples = 12};
    Pass<B> pass(backend, {.samples = 12, .training = true});
    split.fit(features, routes, {}, pass);
    split.route(features, routes, children.view(), pass);
    split.backward(features, gradient.view(), pass);
    std::vector<Tensor<double, 1>> results;
    results.push_back(converted<double>(download(backend, children)));
    results.push_back(filled<double>(Shape{1}, {pass.loss()}));
    results.push_back(shifted<double>(download(backend, gradient.view().flat()), exponent));
    results.push_back(
        converted<double>(download(backend, split.parameters()["direction"].value.flat())));
    return results;
  };
  auto const expected = run(0, 0);
  for (int const exponent : exponents<T>) {
    CAPTURE(exponent);
    check_same(run(exponent, 0), expected, tolerance<T>);
  }
  check_same(run(0, large_offset<T> / 64), expected, large_offset<T> * detail::epsilon<T>);
}

TEST_CASE_TEMPLATE("Adam follows its recurrence through gradients of every scale", T, float,
                   double) {
  B backend = make_backend();
  for (int const exponent : exponents<T>) {
    CAPTURE(exponent);
    Weights<B, T, 1> weight(backend, {1});
    ParameterList<B, T> parameters;
    parameters.add("weight", weight);
    Adam adam(backend, parameters, {.rate = 1, .beta1 = 0.5, .beta2 = 1.0 / 1024});
    // The oracle keeps the root of the mean square. The gradients rise and fall by 2^36.
    double mean = 0;
    double root = 0;
    for (int t = 1; t <= 12; ++t) {
      double const gradient = std::ldexp(1, exponent + (exponent > 0 ? -6 : 6) * std::abs(t - 6));
      mean = (mean + gradient) / 2;
      root = std::hypot(root / 32, std::sqrt(1023.0 / 1024) * gradient);
      double const step =
          mean / (1 - std::pow(0.5, t)) / (root / std::sqrt(1 - std::pow(1024, -t)) + 1e-8);
      assign(backend, weight.value, 0);
      assign(backend, weight.gradient, gradient);
      Pass<B> pass(backend, {.training = true, .step = t});
      adam.step(pass);
      CHECK(std::abs(total(backend, weight.value) / step + 1) < tolerance<T>);
    }
  }
}

}  // namespace
}  // namespace ccnn::testing
