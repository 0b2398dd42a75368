#include <array>
#include <functional>
#include <numbers>

#include "grassmann/manifold/mean.hpp"
#include "grassmann/optim/conjugate_gradient.hpp"
#include "grassmann/optim/trust_region.hpp"
#include "support/pooling_checks.hpp"

namespace ccnn::testing {
namespace {

using Points = TensorOn<B, double, 3>;
using Subspaces = grassmann::Grassmann<B, double>;

/// Lines in a plane of three dimensions, at these angles.
Points lines(B& backend, std::vector<double> const& angles) {
  Tensor<double, 3> bases({std::ssize(angles), 3, 1});
  for (Index n = 0; double const angle : angles) {
    bases(n, 0, 0) = std::cos(angle);
    bases(n++, 1, 0) = std::sin(angle);
  }
  return upload(backend, bases);
}

double distance_between(B& backend, Points const& a, Points const& b) {
  TensorOn<B, double, 1> distances(backend, {a.extent(0)});
  Subspaces::dist(backend, a, b, distances.view());
  return largest(download(backend, distances));
}

TEST_CASE("angles keep their digits when tiny and when right, and log finds a shortest way") {
  B backend = make_backend();
  for (double const angle : {0.0, 1e-9, 0.7, std::numbers::pi / 2 - 1e-9, std::numbers::pi / 2}) {
    CAPTURE(angle);
    auto const from = lines(backend, {0});
    auto const to = lines(backend, {angle});
    CHECK(std::abs(distance_between(backend, from, to) - angle) <= 1e-12 * angle);
    Points way(backend, from.shape());
    Subspaces::log(backend, from, to, way.view());
    CHECK(std::abs(std::sqrt(total(backend, squared(way))) - angle) <= 1e-7 * angle);
    Subspaces::exp(backend, from, way, way.view());
    CHECK(distance_between(backend, way, to) < 1e-7);
  }
  auto const axis = lines(backend, {0});
  auto const across = upload(backend, filled<double>(Shape{1, 3, 1}, {0, 0, 1}));
  Points way(backend, axis.shape());
  Subspaces::log(backend, axis, across, way.view());
  Subspaces::exp(backend, axis, way, way.view());
  CHECK(distance_between(backend, way, across) < 1e-12);
}

TEST_CASE("every retraction stays put on a zero step, and is tangent to a small one") {
  B backend = make_backend();
  auto const check = [&](auto const& manifold) {
    Points points(backend, {2, 7, 3});
    Points step(backend, points.shape());
    Points moved(backend, points.shape());
    manifold.random_point(backend, points.view(), Random(1));
    manifold.random_tangent_vector(backend, points, step.view(), Random(2));
    for (double const length : {0.0, 1e-4}) {
      assign(backend, moved, length * step);
      manifold.retraction(backend, points, moved, moved.view());
      assign(backend, moved, moved - points - length * step);
      CHECK(largest(download(backend, moved)) < 1e-14 + length * length);
    }
  };
  using grassmann::Retraction;
  check(grassmann::Stiefel<B, double, Retraction::polar>());
  check(grassmann::Stiefel<B, double, Retraction::cayley>());
  check(grassmann::Stiefel<B, double, Retraction::exp>());
  check(grassmann::Grassmann<B, double, Retraction::exp>());
}

TEST_CASE("parallel transport carries a geodesic's velocity along it") {
  B backend = make_backend();
  Points start(backend, {2, 6, 2});
  Points velocity(backend, start.shape());
  Points end(backend, start.shape());
  Points back(backend, start.shape());
  Subspaces::random_point(backend, start.view(), Random(1));
  Subspaces().random_tangent_vector(backend, start, velocity.view(), Random(2));
  Subspaces::exp(backend, start, velocity, end.view());
  Subspaces::log(backend, end, start, back.view());
  Subspaces::parallel_transport(backend, start, velocity, velocity, velocity.view());
  CHECK(total(backend, squared(velocity + back)) < 1e-24);
}

TEST_CASE("the means and all-pairs distances of lines have closed forms") {
  B backend = make_backend();
  std::vector const angles{0.0, 0.1, 0.8};
  auto const all = lines(backend, angles);
  Points mean(backend, {1, 3, 1});
  CHECK(grassmann::karcher_mean(backend, all, mean.view()[0]).converged);
  CHECK(distance_between(backend, mean, lines(backend, {0.3})) < 1e-10);
  grassmann::projection_mean(backend, all, mean.view()[0]);
  double const doubled =
      std::atan2(std::sin(0.2) + std::sin(1.6), 1 + std::cos(0.2) + std::cos(1.6));
  CHECK(distance_between(backend, mean, lines(backend, {doubled / 2})) < 1e-10);

  TensorOn<B, double, 2> table(backend, {2, 3});
  grassmann::pairwise_geodesic_distances(backend, all.view().slice(0, 1, 2), all, table.view());
  auto expected = filled<double>(table.shape(), {0.1, 0, 0.7, 0.8, 0.7, 0});
  CHECK(difference(download(backend, table), expected) < 1e-12);
  grassmann::pairwise_projection_distances(backend, all.view().slice(0, 1, 2), all, table.view());
  for (Index i = 0; i < 6; ++i) expected.data()[i] = std::pow(std::sin(expected.data()[i]), 2);
  CHECK(difference(download(backend, table), expected) < 1e-12);
}

TEST_CASE("conjugate gradients find a matrix's top subspace") {
  B backend = make_backend();
  KnownMap const known(8, 8, {1, 0.9, 0.8, 0.3, 0.1});
  auto const covariance = upload(backend, projector(known.map));
  Points point(backend, {1, 8, 2});
  Subspaces::random_point(backend, point.view(), Random(1));
  auto const minimum = grassmann::conjugate_gradient(
      backend, Subspaces(), point.view(), [&](In<B, double, 3> at, Out<B, double, 3> gradient) {
        matmul(backend, covariance.view().repeated(1), at, gradient, {.scale = -2});
        return total(backend, at * gradient) / 2;
      });
  CHECK(minimum.converged);
  CHECK(minimum.iterations < 60);
  CHECK(minimum.cost == doctest::Approx(-1.81).epsilon(1e-10));
}

/// scale · (offset + ‖X − target‖²) on Stiefel. The target is an orthonormal `answer` with its
/// columns stretched, so that is the minimum.
template <class T>
struct NearestPoint {
  using Given = In<B, T, 3>;
  using Result = Out<B, T, 3>;

  B backend = make_backend();
  TensorOn<B, T, 3> answer{backend, {2, 6, 2}};
  TensorOn<B, T, 3> target{backend, answer.shape()};
  TensorOn<B, T, 3> points{backend, answer.shape()};
  double scale = 1;
  double offset = 0;
  std::function<bool(int)> is_undefined_at_call = [](int /*call*/) { return false; };

  grassmann::Minimum solve(double stretch, grassmann::TrustRegionOptions const& options = {}) {
    grassmann::detail::random_points(backend, answer.view(), Random(1));
    grassmann::detail::random_points(backend, points.view(), Random(2));
    auto const stretches = upload(backend, filled<T>(Shape{2}, {1, stretch}));
    assign(backend, target, answer * stretches);
    int calls = 0;
    auto const cost = [&](Given at, Result gradient) {
      assign(backend, gradient, 2 * scale * (at - target));
      if (is_undefined_at_call(calls++)) return detail::not_a_number<double>;
      return double{static_cast<T>(scale * (offset + total(backend, squared(at - target))))};
    };
    return grassmann::trust_region(backend, grassmann::stiefel_manifold<B, T>, points.view(), cost,
                                   options);
  }

  double error() { return std::sqrt(total(backend, squared(points - answer))); }
};

TEST_CASE_TEMPLATE("the trust region reaches rounding level, and stops there", T, float, double) {
  NearestPoint<T> problem;
  CHECK(problem.solve(5).converged);
  CHECK(problem.error() < 1e-4);
  // With a stretch of 1 the cost and its Euclidean gradient vanish. The offset hides all progress
  // in the cost, and the scales would overflow and underflow a plain curvature in float.
  for (auto const [stretch, offset, scale] :
       {std::array{5.0, 0.0, 1e14}, {1.0, 0.0, 1e-9}, {5.0, 1e9, 1.0}}) {
    problem.offset = offset;
    problem.scale = scale;
    CAPTURE(problem.scale);
    CHECK(problem.solve(stretch, {.tolerance = 1e-300}).iterations < 60);
    CHECK(problem.error() < tolerance<T>);
  }
}

TEST_CASE("the trust region steps back from NaN, and reports what it cannot do") {
  NearestPoint<double> problem;
  problem.is_undefined_at_call = [](int call) { return call > 0 && call < 12 && call % 4 != 1; };
  CHECK(problem.solve(5).converged);
  CHECK(problem.error() < 1e-6);

  problem.is_undefined_at_call = [](int call) { return call > 0; };
  auto const stuck = problem.solve(5);
  CHECK((!stuck.converged && std::isfinite(stuck.cost) && stuck.iterations <= 20));
  CHECK(problem.solve(5, {.iterations = 2}).iterations == 2);
  check_mentions(message_of([&] { problem.solve(5, {.tolerance = -1}); }), {"negative"});
  problem.is_undefined_at_call = [](int /*call*/) { return true; };
  check_mentions(message_of<NumericError>([&] { problem.solve(5); }), {"starting point"});
}

TEST_CASE("the trust region with a Hessian converges quadratically to a top subspace") {
  B backend = make_backend();
  KnownMap const known(8, 8, {1, 0.9, 0.8, 0.3, 0.1});
  auto const covariance = upload(backend, projector(known.map));
  Points point(backend, {1, 8, 2});
  Subspaces::random_point(backend, point.view(), Random(1));
  double factor = -2;
  auto const hessian = [&](auto /*at*/, In<B, double, 3> tangent, Out<B, double, 3> result) {
    matmul(backend, covariance.view().repeated(1), tangent, result, {.scale = factor});
  };
  auto const cost = [&](In<B, double, 3> at, Out<B, double, 3> gradient) {
    matmul(backend, covariance.view().repeated(1), at, gradient, {.scale = -2});
    return total(backend, at * gradient) / 2;
  };
  auto const solve = [&] {
    return grassmann::trust_region(backend, Subspaces(), point.view(), cost, hessian,
                                   {.tolerance = 1e-13});
  };
  auto const minimum = solve();
  CHECK(minimum.converged);
  CHECK(minimum.iterations < 15);
  auto const found = download(backend, point);
  CHECK(difference(projector(found.view()[0]), known.top_projector(2)) < 1e-11);

  Subspaces::random_point(backend, point.view(), Random(1));
  factor = detail::not_a_number<double>;
  check_mentions(message_of<NumericError>(solve), {"Hessian", "NaN"});
}

}  // namespace
}  // namespace ccnn::testing
