#include <functional>

#include "ccnn/nn/conv_block.hpp"
#include "ccnn/nn/cross_entropy.hpp"
#include "ccnn/nn/sequential.hpp"
#include "support/backend_under_test.hpp"
#include "support/layer_checks.hpp"

namespace ccnn::testing {
namespace {

TEST_CASE("two passes go through one layer") {
  B backend = make_backend();
  ConvBlock<B, double> layer({.from = 2, .to = 3});
  layer.initialise(backend, 1);
  auto const left = upload(backend, normal<double>(Shape{2, 6, 6, 2}, 2));
  auto const right = upload(backend, normal<double>(Shape{2, 6, 6, 2}, 3));
  // The loss is Σ f(left) · f(right), so each output is the other's gradient.
  auto const loss = [&](bool differentiate) {
    Pass<B> first(backend, {.samples = 2, .training = true});
    Pass<B> second(backend, {.samples = 2, .training = true});
    auto const a = layer.forward(left, first);
    auto const b = layer.forward(right, second);
    if (differentiate) {
      layer.backward(b, first);
      layer.backward(a, second);
    }
    return total(backend, a * b);
  };
  loss(true);
  for (auto const& parameter : layer.parameters()) {
    GradientCheck result;
    detail::probe_gradient(
        backend, parameter.name, parameter.value.flat(),
        download(backend, parameter.gradient.flat()), [&] { return loss(false); }, {}, result);
    CHECK_MESSAGE(result.passed, result.worst);
    CHECK(total(backend, abs(parameter.gradient)) > 0);
  }
}

TEST_CASE_TEMPLATE("cross_entropy gives known values, also for huge logits", T, float, double) {
  B backend = make_backend();
  auto const logits =
      upload(backend, filled<T>(Shape{2, 1, 1, 2}, {0, std::log(3.0), -2000, 2000}));
  auto const labels = upload(backend, filled<std::int32_t>(Shape{2}, {1, 0}));
  Pass<B> pass(backend, {.samples = 2, .training = true});
  auto const gradient = download(backend, cross_entropy(logits.view(), labels, pass));
  CHECK(pass.loss() == doctest::Approx((std::log(4.0 / 3) + 4000) / 2).epsilon(tolerance<T>));
  CHECK(difference(gradient, filled<T>(gradient.shape(), {0.125, -0.125, -0.5, 0.5})) <
        tolerance<T>);
}

TEST_CASE("a bad label or a NaN loss names the sample and the step") {
  B backend = make_backend();
  auto const ids = upload(backend, filled<Index>(Shape{2}, {40, 41}));
  auto const error_for = [&](double logit, double label) {
    auto const logits = upload(backend, filled<float>(Shape{2, 1, 1, 2}, {0, 0, 0, logit}));
    auto const labels = upload(backend, filled<std::int32_t>(Shape{2}, {0, label}));
    Pass<B> pass(backend, {.samples = 2, .training = true, .step = 7, .ids = ids});
    static_cast<void>(cross_entropy(logits.view(), labels, pass));
    return message_of([&] { pass.check(); });
  };
  check_mentions(error_for(NAN, 0), {"sample 41", "step 7", "NaN"});
  check_mentions(error_for(INFINITY, 0), {"sample 41", "infinite"});
  check_mentions(error_for(0, 2), {"sample 41", "label"});
  check_mentions(error_for(0, -1), {"sample 41", "label"});
}

TEST_CASE("backward needs its own forward") {
  B backend = make_backend();
  Relu<B> first;
  Relu<B> second;
  first.initialise(backend, 0);
  second.initialise(backend, 0);
  auto const input = zeros<float>(backend, Shape{1, 1, 1, 3});
  auto const other = zeros<float>(backend, Shape{1, 1, 1, 4});
  auto inference = inference_pass(backend, 1);
  first.forward(input, inference);
  check_mentions(message_of([&] { first.backward(input, inference); }), {"training pass"});
  Pass<B> pass(backend, {.samples = 1, .training = true});
  first.forward(input, pass);
  check_mentions(message_of([&] { second.backward(input, pass); }), {"own forward"});
  first.forward(input, pass);
  check_mentions(message_of([&] { first.backward(other, pass); }),
                 {"(1, 1, 1, 4)", "(1, 1, 1, 3)"});
}

/// Saves a number and then its input, and restores as it is told.
class Saving final : public Layer<B> {
 public:
  explicit Saving(std::function<void(Pass<B>&)> restore) : restore_(std::move(restore)) {}
  std::string_view kind() const override { return "Saving"; }
  Shape<4> output_shape(Shape<4> input) const override { return input; }

 private:
  Features compute(Features input, Pass<B>& pass) const override {
    pass.save(Index{7});
    pass.save(pass.take<float>(input.shape()));
    return input;
  }
  Features differentiate(Backward<B, float> const& call, Pass<B>& pass) override {
    restore_(pass);
    return call.gradient;
  }

  std::function<void(Pass<B>&)> restore_;
};

TEST_CASE("each restore must match its save") {
  B backend = make_backend();
  auto const input = zeros<float>(backend, Shape{1, 1, 1, 3});
  auto const there_and_back = [&](std::function<void(Pass<B>&)> const& restore) {
    Sequential<B> net;
    net.add("before", Relu<B>());
    net.add("saving", Saving(restore));
    net.initialise(backend, 0);
    Pass<B> pass(backend, {.samples = 1, .training = true});
    net.backward(net.forward(input, pass), pass);
  };
  auto const view = [](Pass<B>& pass) { CHECK(pass.restore<In<B, float, 4>>().size() == 3); };
  auto const both = [&](Pass<B>& pass) {
    view(pass);
    CHECK(pass.restore<Index>() == 7);
  };
  auto const error_for = [&](auto const& restore) {
    return message_of([&] { there_and_back(restore); });
  };
  there_and_back(both);
  check_mentions(error_for(view), {"Relu", "another layer, Saving"});
  check_mentions(error_for([](Pass<B>& pass) { static_cast<void>(pass.restore<Index>()); }),
                 {"Saving", "another type"});
  check_mentions(error_for([&](Pass<B>& pass) {
                   view(pass);
                   static_cast<void>(pass.restore<double>());
                 }),
                 {"Saving", "another type"});
  check_mentions(error_for([&](Pass<B>& pass) {
                   both(pass);
                   static_cast<void>(pass.restore<Index>());
                 }),
                 {"Saving", "another layer, Relu"});
}

}  // namespace
}  // namespace ccnn::testing
