#include "ccnn/models/backbones.hpp"
#include "ccnn/models/detail/vision_transformer.hpp"
#include "ccnn/nn/average_pool.hpp"
#include "ccnn/nn/detail/shift.hpp"
#include "ccnn/nn/hinge.hpp"
#include "ccnn/nn/prepared_layer.hpp"
#include "support/backend_under_test.hpp"
#include "support/layer_checks.hpp"

namespace ccnn::testing {
namespace {

TEST_CASE("the backbones' layers pass the gradient check") {
  B backend = make_backend();
  auto const check = [&](auto layer, Shape<4> shape) {
    check_layer_gradients(backend, layer, shape);
  };
  check(BatchNorm<B, double>({.channels = 3}), {3, 2, 2, 3});
  check(BatchNorm<B, double>({.channels = 36}), {2, 1, 2, 36});
  check(Conv2d<B, double>({.from = 2, .to = 3, .padding = 1, .relu = true}), {2, 4, 3, 2});
  check(detail::ConvNorm<B, double>({.from = 2, .to = 3, .stride = 2, .relu = true}), {3, 5, 5, 2});
  check(MaxPool<B, double>({.window = 3, .stride = 2, .padding = 1}), {2, 5, 4, 2});
  check(AveragePool<B, double>(), {2, 3, 2, 4});
  check(detail::Shift<B, double>({3}), {2, 2, 2, 3});
  check(detail::Standardise<B, double>(), {2, 2, 2, 3});
  check(detail::residual_block<B, double>(3, 3, 1, false), {2, 3, 3, 3});
  check(detail::residual_block<B, double>(3, 2, 2, true), {3, 4, 4, 3});
}

// peers/test_transformer.py compares the whole network with NumPy.
TEST_CASE("a transformer gives the tokens that Reference gives, and has no backward pass") {
  B backend = make_backend();
  Reference host;
  detail::TransformerShape const shape{{.channels = 128, .patch = 2, .grid = 4}, 1};
  auto net = detail::vision_transformer<B>(shape);
  auto plain = detail::vision_transformer<Reference>(shape);
  net.initialise(backend, 1);
  plain.initialise(host, 1);
  auto const images = normal<float>(Shape{2, 4, 10, 3}, 2);
  CHECK(difference(infer(backend, net, images), infer(host, plain, images)) < tolerance<float>);
  check_mentions(message_of([&] { trip(backend, net, images); }), {"no backward pass"});
  check_mentions(message_of([&] { static_cast<void>(net.output_shape({1, 4, 5, 3})); }),
                 {"multiples of 2"});
}

TEST_CASE("the transformer's own exponential and GELU agree with the standard library's") {
  double worst[2]{};
  for (int step = 0; step < 5000; ++step) {
    float const x = -0.0119F * static_cast<float>(step);
    worst[0] = std::max(worst[0], std::abs(detail::exp2_of_negative(x) / std::exp2(double{x}) - 1));
    float const y = x / 3 + 10;
    double const exact = y * (1 + std::erf(y / std::numbers::sqrt2)) / 2;
    worst[1] = std::max(worst[1], std::abs(detail::Gelu{}(y)-exact));
  }
  CHECK(worst[0] < 3e-7);
  CHECK(worst[1] < 1e-6);
  CHECK(detail::exp2_of_negative(-1e30F) == 0);
}

TEST_CASE("batch norm standardises a batch, and in inference uses its running statistics") {
  B backend = make_backend();
  BatchNorm<B, double> norm({.channels = 1, .momentum = 0, .epsilon = 1e-30});
  norm.initialise(backend, 0);
  auto const input = filled<double>(Shape{2, 1, 1, 1}, {1, 5});
  CHECK(difference(trip(backend, norm, input)[0], filled<double>(Shape{2}, {-1, 1})) < 1e-12);
  double const by_unbiased_variance = 2 / std::sqrt(8.0);
  CHECK(difference(infer(backend, norm, input),
                   filled<double>(input.shape(), {-by_unbiased_variance, by_unbiased_variance})) <
        1e-12);
}

TEST_CASE("batch norm gives every channel of a large batch mean 0 and variance 1") {
  B backend = make_backend();
  BatchNorm<B, double> norm({.channels = 37, .epsilon = 1e-30});
  norm.initialise(backend, 0);
  auto const noise = normal<double>(Shape{3, 11, 17, 37}, 1);
  auto const input = upload(backend, converted<double>(3 * noise + 5));
  Pass<B> pass(backend, {.samples = 3, .training = true});
  auto const output = download(backend, norm.forward(input, pass));
  auto const rows = detail::positions_of(output.view());
  CHECK(largest(mean<0>(rows)) < 1e-12);
  CHECK(largest(mean<0>(squared(rows)) - 1) < 1e-12);
}

TEST_CASE("in inference a residual block gives what its layers do one by one") {
  B backend = make_backend();
  for (Index const channels : {3, 8}) {
    Sequential<B> branch;
    auto& first = branch.add(
        "a", detail::ConvNorm<B>({.from = channels, .to = 4, .padding = 1, .relu = true}));
    auto& second = branch.add("b", detail::ConvNorm<B>({.from = 4, .to = channels, .kernel = 1}));
    Residual<B> block(std::move(branch));
    block.initialise(backend, 1);
    for (auto const& parameter : block.parameters()) {
      fill_uniform(backend, parameter.value, Random(2).fork(parameter.name), 0.5);
      if (parameter.name.ends_with("var")) assign(backend, parameter.value, parameter.value + 1);
    }
    auto const input = normal<float>(Shape{2, 3, 5, channels}, 3);
    auto const change = infer(backend, second, infer(backend, first, input));
    CHECK(difference(infer(backend, block, input), maximum(input + change, 0)) < tolerance<float>);
  }
}

TEST_CASE("a chain of blocks, whose backward pass reuses memory, passes the gradient check") {
  B backend = make_backend();
  Sequential<B, double> net;
  net.add("stem", detail::ConvNorm<B, double>({.from = 2, .to = 3, .padding = 1, .relu = true}));
  net.add("pool", MaxPool<B, double>({.window = 2, .stride = 1}));
  net.add("wide", detail::residual_block<B, double>(3, 2, 2, true));
  net.add("same", detail::residual_block<B, double>(8, 2, 1, true));
  net.add("top", Conv2d<B, double>({.from = 8, .to = 2, .kernel = 1, .relu = true}));
  check_layer_gradients(backend, net, {3, 5, 5, 2});
}

TEST_CASE("a training step takes little more memory than two arrays for each convolution") {
  B backend = make_backend();
  constexpr Index blocks = 6;
  Sequential<B> net;
  for (Index i = 0; i < blocks; ++i) {
    Sequential<B> branch;
    branch.add("a", detail::ConvNorm<B>({.from = 4, .to = 4, .kernel = 1, .relu = true}));
    branch.add("b", detail::ConvNorm<B>({.from = 4, .to = 4, .kernel = 1}));
    net.add(std::to_string(i), Residual<B>(std::move(branch)));
  }
  net.initialise(backend, 1);
  auto const input = upload(backend, normal<float>(Shape{2, 16, 16, 4}, 2));
  Pass<B> pass(backend, {.samples = 2, .training = true});
  auto const output = net.forward(input, pass);
  auto const before = download(backend, output);
  net.backward(input, pass);
  CHECK(difference(download(backend, output), before) == 0);
  Index const array = input.size() * Index{sizeof(float)};
  CHECK(pass.lease().arena->placement.extent() < (4 * blocks + 5) * array);
}

TEST_CASE("the tuned convolutions match the reference at awkward sizes") {
  B backend = make_backend();
  Reference host;
  struct Case {
    ConvOptions options;
    Shape<4> input;
  };
  for (auto const& [options, shape] :
       {Case{{.from = 32, .to = 9, .padding = 1, .relu = true}, {2, 7, 9, 32}},  // Winograd
        Case{{.from = 48, .to = 67}, {1, 9, 10, 48}},
        Case{{.from = 32, .to = 3, .padding = 2}, {1, 15, 13, 32}},  // Several blocks of tiles
        Case{{.from = 180, .to = 3, .stride = 2, .padding = 1}, {1, 3, 4, 180}},  // Several slabs
        Case{{.from = 2, .to = 3, .kernel = 2, .padding = 3}, {2, 5, 1, 2}},
        Case{{.from = 3, .to = 70, .kernel = 7, .stride = 2, .padding = 3}, {2, 9, 8, 3}},
        Case{{.from = 8, .to = 12, .stride = 2, .padding = 2}, {2, 6, 7, 8}},
        Case{{.from = 12, .to = 8, .kernel = 1, .relu = true}, {2, 3, 5, 12}},
        Case{{.from = 37, .to = 5, .kernel = 1, .stride = 2}, {3, 5, 4, 37}}}) {
    Index const channels = options.from;
    CAPTURE(channels);
    Conv2d<B> layer(options);
    Conv2d<Reference> oracle(options);
    layer.initialise(backend, 5);
    oracle.initialise(host, 5);
    fill_uniform(backend, layer.parameters()["bias"].value, Random(1), 0.5);
    fill_uniform(host, oracle.parameters()["bias"].value, Random(1), 0.5);
    auto const input = normal<float>(shape, 4);
    check_same(trip(backend, layer, input), trip(host, oracle, input), tolerance<float>);
  }
}

/// Both of Cpu's convolutions, with an addend and with filters that do not fill a vector.
template <class OnBackend>
Sequential<OnBackend> two_blocks(OnBackend& backend) {
  Sequential<OnBackend> net;
  net.add("stem", Conv2d<OnBackend>({.from = 2, .to = 32, .kernel = 1, .relu = true}));
  net.add("basic", detail::residual_block<OnBackend, float>(32, 32, 1, false));
  net.add("bottleneck", detail::residual_block<OnBackend, float>(32, 5, 2, true));
  net.initialise(backend, 1);
  for (auto const& parameter : net.parameters()) {
    if (parameter.role == Role::weight) continue;
    fill_uniform(backend, parameter.value, Random(2).fork(parameter.name), 0.5);
    if (parameter.name.ends_with("var")) assign(backend, parameter.value, parameter.value + 1);
  }
  return net;
}

TEST_CASE("a prepared network gives the plain one's bits, at any size and in any batch") {
  B backend = make_backend();
  Reference host;
  auto const plain = two_blocks(backend);
  PreparedLayer<B> const prepared(two_blocks(backend));
  for (Index const side : {7, 3}) {  // Winograd's algorithm takes only the first.
    auto const input = normal<float>(Shape{2, side, side, 2}, 3);
    auto const expected = infer(backend, plain, input);
    CHECK(difference(expected, infer(host, two_blocks(host), input)) < tolerance<float>);
    auto const there = upload(backend, input);
    for (Index const count : {2, 1}) {
      auto pass = inference_pass(backend, count);
      auto const output =
          download(backend, prepared.forward(there.view().slice(0, 2 - count, count), pass));
      bool const is_exact = count == 2 || detail::PacksFilters<B, float>;
      CHECK(difference(output, expected.view().slice(0, 2 - count, count)) <=
            (is_exact ? 0 : tolerance<float>));
    }
    Pass<B> training(backend, {.samples = 2, .training = true});
    CHECK_THROWS_AS(prepared.forward(there, training), Error);
  }
}

TEST_CASE("a layer that is shared or not initialised cannot be prepared") {
  B backend = make_backend();
  Sequential<B> net;
  net.add("conv", Conv2d<B>({.from = 2, .to = 3}));
  net.initialise(backend, 0);
  check_mentions(message_of([&] { return PreparedLayer<B>(net.part("conv", "conv")); }),
                 {"shares"});
  check_mentions(message_of([] { return PreparedLayer<B>(Conv2d<B>({.from = 2, .to = 3})); }),
                 {"initialise"});
}

/// Makes its convolution in each call, so that those of two such layers have one address.
class PassingFilters final : public Layer<B> {
 public:
  explicit PassingFilters(std::uint64_t seed) : seed_(seed) {}

  [[nodiscard]] std::string_view kind() const override { return "PassingFilters"; }
  [[nodiscard]] Shape<4> output_shape(Shape<4> input) const override { return input; }

 private:
  Features compute(Features input, Pass<B>& pass) const override {
    Conv2d<B> convolution({.from = 2, .to = 2, .kernel = 1});
    convolution.initialise(pass.backend(), seed_);
    auto const output = convolution.forward(input, pass);
    pass.backend().synchronise();
    return output;
  }

  Features differentiate(Backward<B, float> const& /*call*/, Pass<B>& /*pass*/) override {
    return {};
  }

  std::uint64_t seed_;
};

TEST_CASE("filters that a user's layer makes in each call are not kept") {
  B backend = make_backend();
  Sequential<B> net;
  net.add("first", PassingFilters(1));
  net.add("second", PassingFilters(2));
  net.initialise(backend, 0);
  auto const input = normal<float>(Shape{1, 3, 3, 2}, 3);
  auto const expected = infer(backend, net, input);
  PreparedLayer<B> const prepared(std::move(net));
  auto const there = upload(backend, input);
  auto pass = inference_pass(backend, 1);
  CHECK(difference(download(backend, prepared.forward(there, pass)), expected) == 0);
}

/// Runs the forward pass itself, and inherits the backward pass.
class Tapped final : public Sequential<B> {
  In<B, float, 4> compute(In<B, float, 4> features, Pass<B>& pass) const override {
    for (auto const& name : names()) features = (*this)[name].forward(features, pass);
    return features;
  }
};

TEST_CASE("a class derived from Sequential may replace one of its two passes") {
  B backend = make_backend();
  Tapped tapped;
  Sequential<B> plain;
  auto const run = [&](Sequential<B>& net) {
    net.add("first", Conv2d<B>({.from = 2, .to = 3}));
    net.add("second", Conv2d<B>({.from = 3, .to = 2}));
    net.initialise(backend, 1);
    return trip(backend, net, normal<float>(Shape{2, 6, 6, 2}, 3));
  };
  check_same(run(tapped), run(plain), tolerance<float>);
}

TEST_CASE("the hinge loss sums the shortfalls of one class against the rest") {
  B backend = make_backend();
  auto const scores = upload(backend, filled<double>(Shape{2, 1, 1, 2}, {0.25, -3, 0.5, 2}));
  auto const labels = upload(backend, filled<std::int32_t>(Shape{2}, {0, 1}));
  Pass<B> pass(backend, {.samples = 2, .training = true});
  auto const gradient = download(backend, hinge_loss(scores.view(), labels, pass));
  CHECK(pass.loss() == doctest::Approx((0.75 + 1.5) / 2));
  CHECK(difference(gradient, filled<double>(scores.shape(), {-0.5, 0, 0.5, 0})) == 0);
}

}  // namespace
}  // namespace ccnn::testing
