#include "ccnn/nn/conv_block.hpp"
#include "ccnn/nn/dropout.hpp"
#include "ccnn/nn/linear.hpp"
#include "ccnn/nn/sequential.hpp"
#include "support/backend_under_test.hpp"
#include "support/layer_checks.hpp"

namespace ccnn::testing {
namespace {

TEST_CASE("every layer passes the gradient check") {
  B backend = make_backend();
  auto const check = [&](auto layer, Shape<4> shape) {
    check_layer_gradients(backend, layer, shape);
  };
  check(Linear<B, double>({.from = 12, .to = 5}), {3, 2, 2, 3});
  check(Relu<B, double>(), {2, 3, 3, 2});
  check(Dropout<B, double>({.rate = 0.4}), {3, 2, 2, 5});
  check(MaxPool<B, double>(), {2, 5, 4, 3});
  check(MaxPool<B, double>({.window = 3, .stride = 2}), {2, 7, 6, 2});
  check(Conv2d<B, double>({.from = 3, .to = 4}), {2, 5, 6, 3});
  check(Conv2d<B, double>({.from = 2, .to = 3, .kernel = 4, .stride = 2, .padding = 2}),
        {2, 7, 6, 2});
  check(ConvBlock<B, double>({.from = 3, .to = 5, .padding = 1}), {3, 7, 6, 3});
  check(ConvBlock<B, double>({.from = 1, .to = 3, .kernel = 2, .stride = 3}), {2, 12, 9, 1});

  Sequential<B, double> net;
  net.add("block", ConvBlock<B, double>({.from = 2, .to = 3}));
  net.add("dropout", Dropout<B, double>({.rate = 0.3}));
  net.add("linear", Linear<B, double>({.from = 12, .to = 2}));
  check_layer_gradients(backend, net, {3, 6, 6, 2});
}

/// Doubles its input, and claims to triple it.
class WrongLayer final : public Layer<B, double> {
 public:
  [[nodiscard]] std::string_view kind() const override { return "WrongLayer"; }
  [[nodiscard]] Shape<4> output_shape(Shape<4> input) const override { return input; }

 private:
  static Features times(double factor, Features input, Pass<B>& pass) {
    auto const output = pass.take<double>(input.shape());
    assign(pass.backend(), output, factor * input);
    return output;
  }
  Features compute(Features input, Pass<B>& pass) const override { return times(2, input, pass); }
  Features differentiate(Backward<B, double> const& call, Pass<B>& pass) override {
    return times(3, call.gradient, pass);
  }
};

TEST_CASE("the gradient check catches a user's wrong layer") {
  B backend = make_backend();
  WrongLayer layer;
  layer.initialise(backend, 0);
  auto const input = upload(backend, normal<double>(Shape{1, 1, 1, 4}, 0));
  auto const result = check_gradients(backend, layer, input);
  CHECK_FALSE(result.passed);
  check_mentions(result.worst, {"input["});
}

TEST_CASE_TEMPLATE("Conv2d and MaxPool give known values", T, float, double) {
  B backend = make_backend();
  auto const image = upload(backend, filled<T>(Shape{1, 3, 3, 1}, {1, 2, 3, 4, 5, 6, 7, 8, 9}));
  auto const weight = upload(backend, filled<T>(Shape{1, 2, 2, 1}, {1, 10, 100, 1000}));
  Conv2d<B, T> conv({.from = 1, .to = 1, .kernel = 2, .stride = 2, .padding = 1});
  conv.initialise(backend, 0);
  assign(backend, conv.parameters()["weight"].value.flat(), weight.view().flat());
  assign(backend, conv.parameters()["bias"].value, 0.5);
  MaxPool<B, T> pool({.window = 2, .stride = 1});
  pool.initialise(backend, 0);

  auto pass = inference_pass(backend, 1);
  Shape const shape{1, 2, 2, 1};
  CHECK(difference(download(backend, conv.forward(image, pass)),
                   filled<T>(shape, {1000.5, 3200.5, 7040.5, 9865.5})) == 0);
  CHECK(difference(download(backend, pool.forward(image, pass)), filled<T>(shape, {5, 6, 8, 9})) ==
        0);
}

template <class T>
void check_block(B& backend, ConvOptions const& options, Shape<4> shape) {
  Reference host;
  auto const input = normal<T>(shape, 4);
  ConvBlock<B, T> block(options);
  ConvBlock<Reference, T> oracle(options);
  block.initialise(backend, 5);
  oracle.initialise(host, 5);
  fill_uniform(backend, block.parameters()["bias"].value, Random(11), 0.5);
  fill_uniform(host, oracle.parameters()["bias"].value, Random(11), 0.5);
  check_same(trip(backend, block, input), trip(host, oracle, input), tolerance<T>);
}

TEST_CASE_TEMPLATE("the convolution block matches the reference at awkward sizes", T, float,
                   double) {
  B backend = make_backend();
  Random const random(11);
  for (int trial = 0; trial < 24; ++trial) {
    CAPTURE(trial);
    auto const draw = [&](Index counter, Index bound) {
      return random.fork(trial).below(bound, counter);
    };
    ConvOptions const options{.from = 1 + draw(0, trial % 3 == 0 ? 35 : 4),
                              .to = 1 + draw(1, trial % 2 == 0 ? 70 : 20),
                              .kernel = 1 + draw(2, 7),
                              .stride = 1 + draw(3, 2),
                              .padding = draw(4, 3)};
    Index const least = options.kernel + options.stride;
    check_block<T>(backend, options,
                   {1 + draw(5, 4), least + draw(6, 6), least + draw(7, 14), options.from});
  }
}

TEST_CASE_TEMPLATE("the convolution block matches the reference where Winograd's algorithm suits",
                   T, float, double) {
  B backend = make_backend();
  check_block<T>(backend, {.from = 9, .to = 27, .kernel = 5, .padding = 1}, {4, 9, 12, 9});
  check_block<T>(backend, {.from = 17, .to = 61, .kernel = 5}, {1, 6, 7, 17});
}

TEST_CASE_TEMPLATE("the convolution block matches the reference where filters fill few lanes", T,
                   float, double) {
  B backend = make_backend();
  for (Index const filters : {12, 20}) {
    for (Index const channels : {1, 3, 4}) {
      CAPTURE(filters);
      CAPTURE(channels);
      check_block<T>(backend, {.from = channels, .to = filters, .kernel = 5},
                     {2, 14, 19, channels});
      check_block<T>(backend, {.from = channels, .to = filters, .stride = 2, .padding = 1},
                     {1, 7, 12, channels});
    }
  }
}

TEST_CASE("the convolution block lets a NaN pixel through") {
  B backend = make_backend();
  ConvBlock<B> block({.from = 1, .to = 2});
  block.initialise(backend, 0);
  auto image = normal<float>(Shape{1, 4, 4, 1}, 0);
  image(0, 3, 3, 0) = NAN;
  check_mentions(message_of<NumericError>([&] { return infer(backend, block, image); }),
                 {"sample 0", "output"});
}

TEST_CASE("dropout follows a sample's id and the step, not its place in the batch") {
  B backend = make_backend();
  Dropout<B> layer({.rate = 0.25});
  layer.initialise(backend, 0);
  auto ones = zeros<float>(backend, Shape{2, 1, 1, 4000});
  assign(backend, ones, 1);
  auto const run = [&](std::initializer_list<double> ids, Index step) {
    auto const there = upload(backend, filled<Index>(Shape{2}, ids));
    Pass<B> pass(backend, {.samples = 2, .training = true, .step = step, .ids = there});
    return download(backend, layer.forward(ones, pass));
  };
  auto const first = run({7, 8}, 0);
  auto const swapped = run({8, 7}, 0);
  CHECK(difference(first.view()[0], swapped.view()[1]) == 0);
  CHECK(difference(first.view()[0], first.view()[1]) > 0);
  CHECK(difference(run({7, 8}, 1), first) > 0);
  CHECK(largest(mean<3>(first) - 1) < 0.04);
  CHECK(difference(infer(backend, layer, first), first) == 0);
}

TEST_CASE("a wrong shape names the layer and both shapes") {
  B backend = make_backend();
  Sequential<B> net;
  net.add("first", Conv2d<B>({.from = 3, .to = 4}));
  net.add("second", Linear<B>({.from = 10, .to = 2}));
  auto const error_for = [&](Shape<4> shape) {
    Tensor<float, 4> const input(shape);
    return message_of([&] { return infer(backend, net, input); });
  };
  check_mentions(error_for({1, 5, 5, 3}), {"initialise"});
  net.initialise(backend, 0);
  check_mentions(error_for({1, 5, 5, 2}), {"first", "Conv2d", "(1, 5, 5, 2)", "(4, 3, 3, 3)"});
  check_mentions(error_for({1, 2, 5, 3}), {"first", "smaller"});
  check_mentions(error_for({1, 5, 5, 3}), {"second", "Linear", "(1, 3, 3, 4)", "(2, 10)"});
  check_mentions(message_of([&] { net.add("first", Relu<B>()); }), {"already"});
}

}  // namespace
}  // namespace ccnn::testing
