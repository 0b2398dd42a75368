// The geometry's gradients against central differences, along a curve of fit arguments.
#include "grassmann/manifold/detail/gradients/angles.hpp"
#include "grassmann/manifold/detail/gradients/steps.hpp"
#include "grassmann/manifold/detail/screening.hpp"
#include "support/pooling_checks.hpp"

namespace ccnn::testing {
namespace {

namespace geometry = grassmann::detail;
using grassmann::Geometry;
using grassmann::Retraction;
using Batch = TensorOn<B, double, 3>;
using Pulled = geometry::Pullback<B, double>;

constexpr Shape<3> of_bases{3, 7, 3};

/// A straight line through random matrices, at one of its places.
Batch along_line(B& backend, Shape<3> shape, std::uint64_t seed, double place) {
  Batch start(backend, shape);
  Batch direction(backend, shape);
  fill_uniform(backend, start.view(), Random(seed), 1.0);
  fill_uniform(backend, direction.view(), Random(seed).fork("direction"), 1.0);
  assign(backend, start, start + place * direction);
  return start;
}

Batch points_along_line(B& backend, std::uint64_t seed, double place) {
  Batch points(backend, of_bases);
  Batch const matrices = along_line(backend, of_bases, seed, place);
  geometry::Orthonormalisation{}(backend, points.view(), In<B, double, 3>(matrices));
  return points;
}

/// arguments(place) gives both batches, forward(result, a, b) the function, and backward(pass) its
/// gradients.
void check_along_curve(B& backend, Shape<3> of_result, auto const& arguments, auto const& forward,
                       auto const& backward) {
  auto const at = [&](double place) {
    auto [a, b] = arguments(place);
    Batch result(backend, of_result);
    forward(result.view(), In<B, double, 3>(a), In<B, double, 3>(b));
    return std::array{std::move(a), std::move(b), std::move(result)};
  };
  auto const here = at(0);
  auto const before = at(-1e-5);
  auto const after = at(1e-5);
  Batch const weights = along_line(backend, of_result, 9, 0);
  Batch of_a(backend, of_bases);
  Batch of_b(backend, of_bases);
  assign(backend, of_b, 0);
  backward(Pulled{here[0], here[1], here[2], weights, of_a.view(), of_b.view()});
  double const change = total(backend, weights * (after[2] - before[2]));
  double const foreseen =
      total(backend, of_a * (after[0] - before[0]) + of_b * (after[1] - before[1]));
  CHECK(std::abs(change) > 1e-7);
  CHECK(std::abs(foreseen - change) < 1e-11);
}

void check_operation(B& backend, auto const& operation, Shape<3> of_result, auto const& arguments) {
  check_along_curve(
      backend, of_result, arguments,
      [&](auto result, auto a, auto b) { operation(backend, result, a, b); },
      [&](Pulled const& pass) { geometry::differentiate(backend, operation, pass); });
}

TEST_CASE("the gradients of angles, distances and log agree with differences") {
  B backend = make_backend();
  auto const pairs = [&](double place) {
    return std::pair(points_along_line(backend, 1, place), points_along_line(backend, 2, place));
  };
  check_operation(backend, geometry::PrincipalAngles{}, {3, 1, 3}, pairs);
  check_operation(backend, geometry::GeodesicDistance{}, {3, 1, 1}, pairs);
  check_operation(backend, geometry::Logarithm{}, of_bases, pairs);
  check_along_curve(
      backend, {3, 3, 1}, pairs,
      [&](auto result, auto a, auto b) {
        grassmann::pairwise_geodesic_distances(backend, a, b, result.rows());
      },
      [&](Pulled const& pass) { geometry::differentiate_all_geodesics(backend, pass); });
}

TEST_CASE("the gradients of QR, the tangent part and each retraction agree with differences") {
  B backend = make_backend();
  auto const matrices = [&](double place) {
    return std::pair(along_line(backend, of_bases, 1, place),
                     along_line(backend, of_bases, 2, place));
  };
  geometry::Orthonormalisation const qr;
  check_along_curve(
      backend, of_bases, matrices, [&](auto result, auto a, auto /*b*/) { qr(backend, result, a); },
      [&](Pulled const& pass) { geometry::differentiate(backend, qr, pass); });

  for (Geometry const on : {Geometry::grassmann, Geometry::stiefel}) {
    auto const vectors = [&](double place) {
      return std::pair(points_along_line(backend, 1, place),
                       along_line(backend, of_bases, 2, place));
    };
    auto const steps = [&](double place) {
      auto both = vectors(place);
      geometry::TangentPart{on}(backend, both.second.view(), In<B, double, 3>(both.first),
                                In<B, double, 3>(both.second));
      return both;
    };
    check_operation(backend, geometry::TangentPart{on}, of_bases, vectors);
    check_operation(backend, geometry::Step<Retraction::qr>{on}, of_bases, steps);
    check_operation(backend, geometry::Step<Retraction::polar>{on}, of_bases, steps);
    check_operation(backend, geometry::Step<Retraction::cayley>{on}, of_bases, steps);
    check_operation(backend, geometry::Step<Retraction::exp>{on}, of_bases, steps);
    auto const fit = steps(0);
    auto const unfit = vectors(0);
    CHECK(geometry::are_tangents<B, double>(backend, on, fit.first, fit.second));
    CHECK_FALSE(geometry::are_tangents<B, double>(backend, on, unfit.first, unfit.second));
  }
}

TEST_CASE("the screening of a batch finds what is not a basis, or not finite") {
  B backend = make_backend();
  Batch points = points_along_line(backend, 1, 0);
  CHECK(geometry::are_bases<B, double>(backend, points));
  assign(backend, points.view()[2], 1.001 * points.view()[2]);
  CHECK_FALSE(geometry::are_bases<B, double>(backend, points));
  CHECK(geometry::are_finite<B, double>(backend, points));
  assign(backend, points.view()[1][0], detail::not_a_number<double>);
  CHECK_FALSE(geometry::are_finite<B, double>(backend, points));
}

}  // namespace
}  // namespace ccnn::testing
