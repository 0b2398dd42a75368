#include <numbers>

#include "ccnn/optim/adam.hpp"
#include "ccnn/optim/sgd.hpp"
#include "grassmann/manifold/distance.hpp"
#include "support/pooling_checks.hpp"

namespace ccnn::testing {
namespace {

template <class Source>
Matrix first_matrix(B& backend, Source const& matrices) {
  auto const all = download(backend, matrices);
  return converted<double>(all.view()[0]);
}

TEST_CASE_TEMPLATE("orthonormalise gives the Q whose R has a positive diagonal", T, float, double) {
  B backend = make_backend();
  for (double const scale : {1.0, 1e-25, 1e25}) {
    auto matrix = upload(backend, filled<T>(Shape{1, 3, 2}, {-3, 1, 4, 7, 0, 0}));
    assign(backend, matrix, scale * matrix);
    grassmann::orthonormalise(backend, matrix.view());
    CHECK(difference(first_matrix(backend, matrix),
                     filled<double>(Shape{3, 2}, {-0.6, 0.8, 0.8, 0.6, 0, 0})) < tolerance<T>);
  }
  auto dependent = upload(backend, filled<T>(Shape{1, 3, 3}, {1, 2, 0, 1, 2, 0, 1, 2, 0}));
  grassmann::orthonormalise(backend, dependent.view());
  Matrix const completed = first_matrix(backend, dependent);
  CHECK(drift(completed) < tolerance<T>);
}

TEST_CASE_TEMPLATE("projections are tangent, and a retraction follows its step", T, float, double) {
  B backend = make_backend();
  for (bool const stiefel : {true, false}) {
    auto const& manifold =
        stiefel ? static_cast<Manifold<B, T> const&>(grassmann::stiefel_manifold<B, T>)
                : grassmann::grassmann_manifold<B, T>;
    TensorOn<B, T, 3> points(backend, {2, 19, 5});
    grassmann::detail::random_points(backend, points.view(), Random(1));
    Matrix const start = first_matrix(backend, points);
    auto steps = upload(backend, normal<T>(points.shape(), 2));
    manifold.projection(backend, points, steps.view(), steps.view());
    Matrix const tangent = first_matrix(backend, steps);
    Matrix const overlap = product(start.view().transposed(), tangent);
    CHECK(largest(overlap + overlap.view().transposed()) < tolerance<T>);
    CHECK((largest(overlap) > 0.1) == stiefel);

    auto const none = zeros<T>(backend, points.shape());
    manifold.retraction(backend, points.view(), none, points.view());
    CHECK(difference(first_matrix(backend, points), start) < tolerance<T>);
    assign(backend, steps, 1e-3 * steps);
    manifold.retraction(backend, points.view(), steps, points.view());
    Matrix const end = first_matrix(backend, points);
    CHECK(drift(end) < tolerance<T>);
    CHECK(difference((end - start) * 1e3, tangent) < 0.01);
  }
}

TEST_CASE("the projection distance is the squared sine, even of a tiny angle") {
  B backend = make_backend();
  for (double const angle : {0.0, 1e-9, 0.7, std::acos(0.0)}) {
    auto const a = upload(backend, filled<double>(Shape{1, 3, 2}, {1, 0, 0, 0, 0, 1}));
    auto const b = upload(
        backend, filled<double>(Shape{1, 3, 2}, {0, std::cos(angle), 0, std::sin(angle), -1, 0}));
    TensorOn<B, double, 1> distance(backend, {1});
    TensorOn<B, double, 3> gradient(backend, a.shape());
    grassmann::projection_distance(backend, a, b, distance.view());
    grassmann::projection_distance_gradient(backend, a, b, gradient.view());
    CHECK(std::abs(std::sqrt(total(backend, distance)) - std::sin(angle)) <= 1e-12 * angle);
    CHECK(difference(download(backend, gradient),
                     filled<double>(a.shape(), {0, 0, -std::sin(2 * angle), 0, 0, 0})) < 1e-12);
  }
}

TEST_CASE("both optimisers find a matrix's top subspace, and stay orthonormal") {
  B backend = make_backend();
  KnownMap const known(7, 7, {1, 0.9, 0.4, 0.3, 0.1});
  auto const covariance = upload(backend, converted<float>(projector(known.map)));
  for (bool const adaptive : {false, true}) {
    Weights<B, float, 3> weight(backend, {1, 7, 2});
    grassmann::detail::random_points(backend, weight.value.view(), Random(5));
    ParameterList<B, float> parameters;
    parameters.add("weight", weight, Role::weight, &grassmann::grassmann_manifold<B>);
    Sgd sgd(backend, parameters, {.rate = 0.3, .momentum = 0.5});
    Adam adam(backend, parameters, {.rate = Schedule::linear(0.1, 0, 200)});
    for (Index step = 0; step < 200; ++step) {  // The loss is −tr(WᵀCW).
      matmul(backend, covariance.view().repeated(1), weight.value, weight.gradient.view(),
             {.scale = -2});
      Pass<B> pass(backend, {.training = true, .step = step});
      adaptive ? adam.step(pass) : sgd.step(pass);
    }
    Matrix const found = first_matrix(backend, weight.value);
    CHECK(difference(projector(found), known.top_projector(2)) < 1e-3);
    CHECK(drift(found) < 1e-6);
  }
}

TEST_CASE("a Stiefel weight does not decay, nor drift in 10,000 float steps" *
          doctest::test_suite("large")) {
  B backend = make_backend();
  Weights<B, float, 3> weight(backend, {1, 6, 3});
  grassmann::detail::random_points(backend, weight.value.view(), Random(5));
  Matrix const start = first_matrix(backend, weight.value);
  ParameterList<B, float> parameters;
  parameters.add("weight", weight, Role::weight, &grassmann::stiefel_manifold<B>);
  Sgd sgd(backend, parameters, {.rate = 0.1, .momentum = 0.9, .decay = 0.5});
  for (Index step = 0; step < 10000; ++step) {
    if (step == 5) CHECK(difference(first_matrix(backend, weight.value), start) < 1e-6);
    if (step >= 5) fill_uniform(backend, weight.gradient.view(), Random().fork(step), 1);
    Pass<B> pass(backend, {.training = true, .step = step});
    sgd.step(pass);
  }
  Matrix const end = first_matrix(backend, weight.value);
  CHECK(drift(end) < 1e-5);
}

TEST_CASE("exp stays on the manifold along long tangents with nearly equal columns") {
  B backend = make_backend();
  auto const check = [&](auto const& manifold) {
    TensorOn<B, float, 3> point(backend, {1, 8, 3});
    TensorOn<B, float, 3> end(backend, point.shape());
    grassmann::detail::random_points(backend, point.view(), Random(1));
    auto const column = normal<float>(Shape{1, 8, 1}, 2);
    auto const noise = normal<float>(point.shape(), 3);
    for (double const length : {1e2, 1e3, 1e6, 1e15}) {
      CAPTURE(length);
      auto tangent = upload(backend, converted<float>(length * (column + 1e-3 * noise) / 3));
      manifold.projection(backend, point, tangent.view(), tangent.view());
      manifold.exp(backend, point, tangent, end.view());
      Matrix const found = first_matrix(backend, end);
      CHECK(drift(found) < 1e-6);
    }
  };
  check(grassmann::stiefel_manifold<B>);
  check(grassmann::grassmann_manifold<B>);
}

TEST_CASE("a long Stiefel geodesic along three equal columns is a circle") {
  B backend = make_backend();
  Matrix start({8, 3});
  for (Index j = 0; j < 3; ++j) start(j, j) = 1;
  for (double const length : {100.0, 1000.0}) {
    // The mean of the columns turns towards the last axis, and the rest stays.
    double const angle = std::numbers::sqrt3 * length;
    Tensor<float, 3> tangent({1, 8, 3});
    Matrix expected = converted<double>(start);
    for (Index j = 0; j < 3; ++j) {
      tangent(0, 7, j) = static_cast<float>(length);
      expected(7, j) = std::sin(angle) / std::numbers::sqrt3;
      for (Index i = 0; i < 3; ++i) expected(i, j) += (std::cos(angle) - 1) / 3;
    }
    auto point = upload(backend, converted<float>(start.view().repeated(1)));
    auto const there = upload(backend, tangent);
    grassmann::stiefel_manifold<B>.exp(backend, point.view(), there, point.view());
    Matrix const found = first_matrix(backend, point);
    CHECK(largest(found - expected) < 10 * detail::epsilon<float> * angle);
  }
}

}  // namespace
}  // namespace ccnn::testing
