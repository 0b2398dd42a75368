#include "ccnn/nn/cross_entropy.hpp"
#include "ccnn/nn/linear.hpp"
#include "ccnn/optim/adam.hpp"
#include "ccnn/optim/sgd.hpp"
#include "support/backend_under_test.hpp"
#include "support/helpers.hpp"

namespace ccnn::testing {
namespace {

/// One weight and one bias, both 1.
template <class T>
struct TwoNumbers {
  B backend = make_backend();
  Weights<B, T, 1> weight{backend, {1}};
  Weights<B, T, 1> bias{backend, {1}};
  ParameterList<B, T> parameters;

  TwoNumbers() {
    parameters.add("weight", weight);
    parameters.add("bias", bias, Role::bias);
    for (auto const& parameter : parameters) assign(backend, parameter.value, 1);
  }

  void step(Optimiser<B, T>& optimiser, Index number, double gradient) {
    for (auto const& parameter : parameters) assign(backend, parameter.gradient, gradient);
    Pass<B> pass(backend, {.training = true, .step = number});
    optimiser.step(pass);
    CHECK(total(backend, weight.gradient) == 0);
  }

  void check(double expected_weight, double expected_bias) {
    CHECK(total(backend, weight.value) == doctest::Approx(expected_weight).epsilon(1e-5));
    CHECK(total(backend, bias.value) == doctest::Approx(expected_bias).epsilon(1e-5));
  }
};

TEST_CASE_TEMPLATE("SGD follows its recurrence, and decays weights only", T, float, double) {
  TwoNumbers<T> model;
  Sgd sgd(model.backend, model.parameters,
          {.rate = Schedule::linear(0.1, 0, 2), .momentum = 0.5, .decay = 1});
  model.step(sgd, 0, 2);
  model.check(0.7, 0.8);
  model.step(sgd, 1, 4);
  model.check(0.7 - 0.05 * (1.5 + 4 + 0.7), 0.8 - 0.05 * (1 + 4));
  CHECK(total(model.backend, sgd.state()["bias.velocity"].value) == 5);
}

TEST_CASE_TEMPLATE("Adam follows its recurrence", T, float, double) {
  TwoNumbers<T> model;
  Adam adam(model.backend, model.parameters,
            {.rate = 0.1, .decay = 0.5, .beta1 = 0.5, .beta2 = 0.75});
  model.step(adam, 0, 2);
  model.check(0.85, 0.9);
  model.step(adam, 1, -4);
  double const step = 0.1 * (1.5 / 0.75) / std::sqrt(4.75 / 0.4375);
  model.check(0.85 * 0.95 + step, 0.9 + step);
}

TEST_CASE("a step whose loss is NaN throws and moves nothing") {
  TwoNumbers<float> model;
  Sgd sgd(model.backend, model.parameters, {.rate = 0.1});
  auto const logits = upload(model.backend, filled<float>(Shape{1, 1, 1, 2}, {NAN, 0}));
  auto const labels = zeros<std::int32_t>(model.backend, Shape{1});
  Pass<B> pass(model.backend, {.samples = 1, .training = true});
  static_cast<void>(cross_entropy(logits.view(), labels, pass));
  assign(model.backend, model.weight.gradient, NAN);
  CHECK_THROWS_AS(sgd.step(pass), NumericError);
  model.check(1, 1);
  CHECK(total(model.backend, model.weight.gradient) == 0);
}

TEST_CASE("an optimiser survives a new start, and refuses a NaN gradient or a repeated step") {
  B backend = make_backend();
  Linear<B> layer({.from = 1, .to = 1});
  layer.initialise(backend, 1);
  Sgd sgd(backend, layer.parameters(), {.rate = 1});
  layer.initialise(backend, 2);
  auto const step = [&](Index number, double gradient) {
    auto const values = upload(backend, filled<float>(Shape{2, 1, 1, 1}, {1, gradient}));
    Pass<B> pass(backend, {.samples = 1, .training = true, .step = number});
    layer.forward(values.view().slice(0, 0, 1), pass);
    layer.backward(values.view().slice(0, 1, 1), pass);
    sgd.step(pass);
  };
  step(0, 3);
  check_mentions(message_of([&] { step(0, 3); }), {"step 0", "count the steps up"});
  check_mentions(message_of<NumericError>([&] { step(1, NAN); }), {"sample 0", "gradient"});
  CHECK(total(backend, layer.parameters()["bias"].value) == -3);
}

TEST_CASE("schedules start, end and warm up where they say") {
  CHECK(Schedule::linear(0.5, 0.9, 50)(25) == doctest::Approx(0.7));
  CHECK(Schedule::linear(0.5, 0.9, 50)(500) == 0.9);
  CHECK(Schedule::cosine(1, 0, 9)(3) == doctest::Approx(0.75));
  CHECK(Schedule(2).with_warm_up(4)(0) == 0.5);
  CHECK(Schedule(2).with_warm_up(4)(3) == 2);
  check_mentions(message_of([] { return Schedule::linear(1, 0, 0); }), {"steps (0)"});
  CHECK_THROWS_AS(Schedule(NAN), Error);
}

TEST_CASE("each of hundreds of parameters, of any size, takes its own step") {
  B backend = make_backend();
  std::vector<Weights<B, float, 1>> weights(200);
  ParameterList<B, float> parameters;
  for (Index i = 0; auto& one : weights) {
    one.reset(backend, {i * 37 % 600});
    assign(backend, one.gradient, i);
    parameters.add(std::to_string(i++), one);
  }
  Sgd sgd(backend, parameters, {.rate = 0.5});
  Pass<B> pass(backend, {.training = true});
  sgd.step(pass);
  for (Index i = 0; auto const& one : weights)
    REQUIRE(total(backend, abs(2 * one.value + i++) + abs(one.gradient)) == 0);
}

}  // namespace
}  // namespace ccnn::testing
