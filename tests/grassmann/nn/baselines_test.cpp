#include "ccnn/nn/sequential.hpp"
#include "grassmann/nn/bilinear.hpp"
#include "grassmann/nn/classifier.hpp"
#include "grassmann/nn/low_rank_bilinear.hpp"
#include "grassmann/nn/newton_schulz.hpp"
#include "grassmann/nn/normalise.hpp"
#include "grassmann/nn/projection.hpp"
#include "grassmann/nn/root_bilinear.hpp"
#include "grassmann/nn/sketches.hpp"
#include "support/layer_checks.hpp"
#include "support/pooling_checks.hpp"

namespace ccnn::testing {
namespace {

Sequential<B, double> iterated_root(Index iterations, bool centred) {
  Sequential<B, double> net;
  net.add("pool", grassmann::Bilinear<B, double>({.centred = centred}));
  net.add("root", grassmann::NewtonSchulz<B, double>({.iterations = iterations}));
  return net;
}

TEST_CASE("every baseline, and the paper's weights, pass the gradient check") {
  B backend = make_backend();
  auto const check = [&](auto layer, Shape<4> shape) {
    check_layer_gradients(backend, layer, shape);
  };
  check(grassmann::Bilinear<B, double>(), {2, 2, 3, 4});
  check(grassmann::Triangle<B, double>(), {2, 1, 4, 4});
  check(grassmann::SignedSqrt<B, double>(), {2, 1, 2, 3});
  check(grassmann::L2Normalise<B, double>(), {2, 1, 2, 3});
  check(grassmann::RootBilinear<B, double>(), {2, 2, 3, 4});
  check(grassmann::RootBilinear<B, double>(), {2, 1, 3, 5});
  check(iterated_root(5, true), {2, 2, 3, 4});
  check(grassmann::RandomMaclaurin<B, double>({.channels = 4, .features = 7}), {2, 2, 3, 4});
  check(grassmann::TensorSketch<B, double>({.channels = 4, .features = 7}), {2, 2, 3, 4});
  check(grassmann::LowRankBilinear<B, double>({.channels = 5, .rank = 4, .classes = 3}),
        {2, 2, 3, 5});
  check(grassmann::Projection<B, double>({.from = 5, .to = 3, .through_svd = true}), {2, 2, 1, 5});
  check(grassmann::Classifier<B, double>(
            {.channels = 5, .rank = 2, .classes = 3, .through_svd = true}),
        {2, 1, 5, 2});
}

TEST_CASE("bilinear pooling is the second moment, and both of its roots square to that") {
  B backend = make_backend();
  auto const input = normal<double>(Shape{1, 3, 3, 4}, 1);
  auto const pooled = [&](auto layer) {
    layer.initialise(backend, 0);
    auto const output = infer(backend, layer, input);
    return converted<double>(output.view().reshaped(4, 4));
  };
  Matrix const sums = projector(input.view().reshaped(9, 4).transposed());
  CHECK(difference(pooled(grassmann::Bilinear<B, double>()), sums / 9) < 1e-12);
  for (Matrix const& root :
       {pooled(grassmann::RootBilinear<B, double>()), pooled(iterated_root(15, false))})
    CHECK(difference(product(root, root), sums / 9) < 1e-8);
}

TEST_CASE("the sketches estimate the bilinear kernel") {
  B backend = make_backend();
  auto const noise = normal<double>(Shape{2, 1, 3, 6}, 1);
  auto const input = converted<double>(noise + 1);
  auto const kernel = [&](auto layer) {
    layer.initialise(backend, 0);
    auto const output = infer(backend, layer, input);
    return projector(output.view().rows());
  };
  Matrix const exact = kernel(grassmann::Bilinear<B, double>());
  CHECK(difference(kernel(grassmann::RandomMaclaurin<B, double>({.channels = 6, .features = 4096})),
                   exact) < 0.15);
  CHECK(difference(kernel(grassmann::TensorSketch<B, double>({.channels = 6, .features = 4096})),
                   exact) < 0.15);
}

TEST_CASE("the signed root and the L2 norm are finite at and near zero") {
  B backend = make_backend();
  Sequential<B, double> net;
  net.add("root", grassmann::SignedSqrt<B, double>());
  net.add("normalise", grassmann::L2Normalise<B, double>());
  net.initialise(backend, 0);
  auto const results =
      trip(backend, net, filled<double>(Shape{2, 1, 1, 4}, {0, 1e-30, -4, 4, 0, 0, 0, 0}));
  double const half = std::sqrt(0.5);
  CHECK(difference(results[0], filled<double>(Shape{8}, {0, 0, -half, half, 0, 0, 0, 0})) < 1e-6);
  CHECK(largest(results[1]) < 1e30);
}

}  // namespace
}  // namespace ccnn::testing
