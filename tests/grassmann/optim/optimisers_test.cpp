// The optimisers and check_gradient() on batches, on every backend.
#include <functional>

#include "grassmann/optim/check_gradient.hpp"
#include "grassmann/optim/conjugate_gradient.hpp"
#include "grassmann/optim/lbfgs.hpp"
#include "grassmann/optim/trust_region.hpp"
#include "support/pooling_checks.hpp"

namespace ccnn::testing {
namespace {

using grassmann::Minimum;
using grassmann::StopReason;

/// ‖X − target‖² on Stiefel. The target is an orthonormal `answer` with its second column stretched
/// fivefold, so each of the two matrices costs at least 4².
template <class T>
struct StretchedTarget {
  static constexpr auto const& manifold = grassmann::stiefel_manifold<B, T>;

  B backend = make_backend();
  TensorOn<B, T, 3> answer{backend, {2, 6, 2}};
  TensorOn<B, T, 3> target{backend, answer.shape()};
  TensorOn<B, T, 3> points{backend, answer.shape()};
  double factor = 2;  ///< Of the gradient.
  Index calls = 0;
  std::function<bool(Index)> is_undefined_at_call = [](Index /*call*/) { return false; };

  StretchedTarget() {
    manifold.random_point(backend, answer.view(), Random(1));
    auto const stretches = upload(backend, filled<T>(Shape{2}, {1, 5}));
    assign(backend, target, answer * stretches);
    start();
  }

  Out<B, T, 3> start() {
    calls = 0;
    manifold.random_point(backend, points.view(), Random(2));
    return points.view();
  }

  auto cost() {
    return [this](In<B, T, 3> at, Out<B, T, 3> gradient) {
      assign(backend, gradient, factor * (at - target));
      return is_undefined_at_call(calls++) ? detail::not_a_number<double>
                                           : total(backend, squared(at - target));
    };
  }

  Minimum by_lbfgs(grassmann::LbfgsOptions const& options = {}) {
    return grassmann::lbfgs(backend, manifold, start(), cost(), options);
  }

  /// Each method has a number.
  Minimum by(int method, Index iterations, auto const&... callback) {
    if (method == 0)
      return grassmann::conjugate_gradient(backend, manifold, start(), cost(), {iterations},
                                           callback...);
    if (method == 1)
      return grassmann::lbfgs(backend, manifold, start(), cost(), {iterations}, callback...);
    return grassmann::trust_region(backend, manifold, start(), cost(), {iterations}, callback...);
  }

  grassmann::GradientCheck check_at(In<B, T, 3> at) {
    return grassmann::check_gradient(backend, manifold, at, cost());
  }

  double distance_to(In<B, T, 3> other) {
    return std::sqrt(total(backend, squared(points - other)));
  }
};

TEST_CASE_TEMPLATE("L-BFGS finds the nearest points, in no more calls than conjugate gradients", T,
                   float, double) {
  StretchedTarget<T> problem;
  for (Index const memory : {1, 10, 1'000'000'000}) {
    Minimum const minimum = problem.by_lbfgs({.memory = memory});
    CHECK(minimum.converged);
    CHECK(std::abs(minimum.cost - 32) < tolerance<T>);
    CHECK(problem.distance_to(problem.answer) < tolerance<T>);
  }
  CHECK(problem.by_lbfgs().cost_calls <= problem.by(0, 5000).cost_calls);
}

TEST_CASE("L-BFGS steps back from NaN, and names bad options") {
  StretchedTarget<double> problem;
  problem.is_undefined_at_call = [](Index call) { return call > 0 && call < 12 && call % 4 != 3; };
  CHECK(problem.by_lbfgs().converged);
  CHECK(problem.distance_to(problem.answer) < 1e-12);

  problem.is_undefined_at_call = [](Index call) { return call > 0; };
  Minimum const stuck = problem.by_lbfgs();
  CHECK((stuck.reason == StopReason::stalled && std::isfinite(stuck.cost)));
  check_mentions(message_of([&] { problem.by_lbfgs({.memory = 0}); }), {"lbfgs", "memory is 0"});
  check_mentions(message_of([&] { problem.by_lbfgs({.tolerance = NAN}); }), {"tolerance", "NaN"});
  problem.is_undefined_at_call = [](Index /*call*/) { return true; };
  check_mentions(message_of<NumericError>([&] { problem.by_lbfgs(); }),
                 {"lbfgs", "starting point"});
}

TEST_CASE("each optimiser says why it stopped, and how often it called the cost") {
  for (int const method : {0, 1, 2}) {
    CAPTURE(method);
    StretchedTarget<double> problem;
    auto const check = [&](Minimum const& minimum, std::string_view reason) {
      CHECK(to_string(minimum.reason) == reason);
      CHECK(minimum.converged == (reason == "converged"));
      CHECK(minimum.cost_calls == problem.calls);
    };
    check(problem.by(method, 100), "converged");
    check(problem.by(method, 2), "out_of_iterations");
    check(problem.by(method, 100, [](Minimum const& /*now*/) { return true; }),
          "stopped_by_callback");
    problem.factor = -2;
    check(problem.by(method, 100), "stalled");
    check_mentions(message_of([&] { problem.by(method, -1); }), {"iterations is -1", "negative"});
  }
}

TEST_CASE("a callback follows each iteration, with the points in the caller's array") {
  for (int const method : {0, 1, 2}) {
    StretchedTarget<double> problem;
    Index seen = 0;
    Minimum const minimum = problem.by(method, 100, [&](Minimum const& now) {
      CHECK(now.iterations == ++seen);
      CHECK(std::abs(std::sqrt(now.cost) - problem.distance_to(problem.target)) < 1e-12);
    });
    CHECK((minimum.converged && minimum.iterations == seen));
    auto const at_third = [](Minimum const& now) { return now.iterations == 3; };
    CHECK(problem.by(method, 100, at_third).cost == problem.by(method, 3).cost);
  }
}

TEST_CASE_TEMPLATE("a batch's gradient is checked, also at its minimum", T, float, double) {
  StretchedTarget<T> problem;
  for (auto const& at : {problem.points.view(), problem.answer.view()}) {
    problem.factor = 2;
    CHECK(problem.check_at(at).passes);
    problem.factor = -2;
    auto const wrong = problem.check_at(at);
    CHECK((!wrong.passes && std::abs(wrong.relative_error - 2) < 0.01));
  }
  check_mentions(message_of([&] { problem.check_at(problem.target); }),
                 {"check_gradient", "points are not orthonormal"});
  assign(problem.backend, problem.points, detail::not_a_number<T>);
  check_mentions(message_of<NumericError>([&] { problem.check_at(problem.points); }),
                 {"points hold NaN"});
}

}  // namespace
}  // namespace ccnn::testing
