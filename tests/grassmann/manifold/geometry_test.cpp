#include <numbers>

#include "grassmann/manifold/mean.hpp"
#include "grassmann/optim/conjugate_gradient.hpp"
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

}  // namespace
}  // namespace ccnn::testing
