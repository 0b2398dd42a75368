#include "grassmann/manifold/matrices.hpp"

#include <array>
#include <list>
#include <numbers>
#include <thread>
#include <vector>

#include "grassmann/manifold/matrix_geometry.hpp"
#include "grassmann/manifold/matrix_means.hpp"
#include "grassmann/optim/matrices.hpp"
#include "grassmann/svd/matrices.hpp"
#include "support/eigen_helpers.hpp"

namespace ccnn::testing {
namespace {

using Eigen::MatrixXd;
using grassmann::Geometry;

TEST_CASE("Eigen matrices give their angles and distances, unless they are not orthonormal") {
  Eigen::MatrixXd const plane = Eigen::MatrixXd::Identity(3, 2);
  Eigen::MatrixXd turned = plane;
  turned.col(1) << 0, std::cos(0.5), std::sin(0.5);
  using doctest::Approx;
  CHECK(grassmann::projection_distance(plane, turned) == Approx(std::pow(std::sin(0.5), 2)));
  CHECK(grassmann::geodesic_distance(plane, turned) == Approx(0.5));
  auto const angles = grassmann::principal_angles(plane, turned);
  CHECK(angles(0) < 1e-15);
  CHECK(angles(1) == Approx(0.5));

  auto const error_for = [&](Eigen::MatrixXd const& other) {
    return message_of([&] { static_cast<void>(grassmann::projection_distance(plane, other)); });
  };
  check_mentions(error_for(2 * turned), {"second", "not orthonormal", "is 4"});
  turned.col(0) = turned.col(1);
  check_mentions(error_for(turned), {"columns 0 and 1"});
  turned(0, 0) = NAN;
  check_mentions(error_for(turned), {"second", "NaN", "row 0 and column 0"});
  check_mentions(error_for(plane.topRows(2)), {"(2, 2)", "(3, 2)"});
}

double apart(MatrixXd const& a, MatrixXd const& b) {
  REQUIRE((a.rows() == b.rows() && a.cols() == b.cols()));
  return (a - b).norm();
}

/// The plane of the first axis and a line at this angle to the second.
MatrixXd tilted(double angle) {
  return MatrixXd{{1, 0}, {0, std::cos(angle)}, {0, std::sin(angle)}};
}

/// A wide map whose left singular vectors are tilted(0.3), for the singular values 3 and 2, and
/// their normal, for 1.
MatrixXd known_map() {
  double const c = std::cos(0.3);
  double const s = std::sin(0.3);
  return MatrixXd{{0, 0, 0, -3}, {2 * c, -s, 0, 0}, {2 * s, c, 0, 0}};
}

TEST_CASE("any Eigen expression pools to its known singular vectors") {
  MatrixXd const map = known_map();
  Eigen::Matrix<double, 3, 4, Eigen::RowMajor> const fixed = map;
  MatrixXd framed = MatrixXd::Ones(5, 6);
  framed.block(1, 1, 3, 4) = map;
  CHECK(apart(grassmann::top_subspace(map, 2), tilted(0.3)) < 1e-14);
  CHECK(apart(grassmann::top_subspace(fixed, 2), tilted(0.3)) < 1e-14);
  CHECK(apart(grassmann::top_subspace(framed.block(1, 1, 3, 4), 2), tilted(0.3)) < 1e-14);
  CHECK(apart(grassmann::top_subspace(-2 * map.array(), 2), tilted(0.3)) < 1e-14);
  CHECK(apart(grassmann::top_subspace(map.transpose(), 1), MatrixXd{{0}, {0}, {0}, {1}}) < 1e-14);
  CHECK(apart(grassmann::singular_values(map, 3), MatrixXd{{3}, {2}, {1}}) < 1e-14);
  Eigen::MatrixXf const in_float = grassmann::top_subspace(map.cast<float>(), 2);
  CHECK(apart(in_float.cast<double>(), tilted(0.3)) < 1e-6);

  using grassmann::Status;
  Eigen::Vector4d const values(2, 1, 1, 0);
  CHECK(grassmann::top_spectrum(values.asDiagonal(), 1).status == Status::ok);
  CHECK(grassmann::top_spectrum(values.asDiagonal(), 2).status == Status::tied);
  CHECK(grassmann::top_spectrum(values.asDiagonal(), 4).status == Status::rank_deficient);
}

TEST_CASE("the gradient of pooling an Eigen matrix matches finite differences") {
  for (MatrixXd const& map : {known_map(), MatrixXd(known_map().transpose())}) {
    MatrixXd const weights = grassmann::random_point<double>(map.rows(), 2, 1);
    MatrixXd const gradient = grassmann::top_subspace_gradient(map, weights);
    for (Index i = 0; i < map.size(); ++i) {
      auto const loss = [&](double shift) {
        MatrixXd moved = map;
        moved(i) += shift;
        return grassmann::top_subspace(moved, 2).cwiseProduct(weights).sum();
      };
      CHECK(std::abs((loss(1e-6) - loss(-1e-6)) / 2e-6 - gradient(i)) < 1e-8);
    }
  }
}

TEST_CASE("the curves through Eigen matrices turn a plane by known angles") {
  using grassmann::Retraction;
  MatrixXd const plane = tilted(0);
  MatrixXd const way{{0, 0}, {0, 0}, {0, 0.6}};
  for (auto const geometry : {Geometry::grassmann, Geometry::stiefel}) {
    auto const after = [&](Retraction kind) {
      return grassmann::retract(plane, way, geometry, kind);
    };
    CHECK(apart(after(Retraction::qr), tilted(std::atan(0.6))) < 1e-14);
    CHECK(apart(after(Retraction::polar), tilted(std::atan(0.6))) < 1e-14);
    CHECK(apart(after(Retraction::cayley), tilted(2 * std::atan(0.3))) < 1e-14);
    CHECK(apart(after(Retraction::exp), tilted(0.6)) < 1e-14);
  }
  CHECK(apart(grassmann::exp_map(plane, way), tilted(0.6)) < 1e-14);
  CHECK(apart(grassmann::log_map(plane, tilted(0.6)), way) < 1e-14);
  CHECK(apart(grassmann::geodesic(plane, tilted(0.6), 0.25), tilted(0.15)) < 1e-14);
  CHECK(apart(grassmann::projection_distance_gradient(plane, tilted(0.6)),
              -std::sin(1.2) / 0.6 * way) < 1e-14);
  CHECK(apart(grassmann::parallel_transport(plane, way, way),
              MatrixXd{{0, 0}, {0, -0.6 * std::sin(0.6)}, {0, 0.6 * std::cos(0.6)}}) < 1e-14);

  // Only Stiefel has tangents that turn the columns within their span.
  MatrixXd const any{{1, 2}, {4, 5}, {7, 8}};
  CHECK(apart(grassmann::project_to_tangent(plane, any), MatrixXd{{0, 0}, {0, 0}, {7, 8}}) < 1e-14);
  MatrixXd const step = grassmann::project_to_tangent(plane, any, Geometry::stiefel);
  CHECK(apart(step, MatrixXd{{0, -1}, {1, 0}, {7, 8}}) < 1e-14);
  MatrixXd const quarter_turn{{0, -1}, {1, 0}, {0, 0}};
  CHECK(apart(grassmann::exp_map(plane, std::numbers::pi / 2 * quarter_turn, Geometry::stiefel),
              quarter_turn) < 1e-14);
  // QᵀA is symmetric for the polar factor Q of A, and triangular for the Q of its QR.
  MatrixXd const polar = grassmann::retract(plane, step, Geometry::stiefel, Retraction::polar);
  MatrixXd const sum = plane + step;
  CHECK(std::abs(polar.col(0).dot(sum.col(1)) - polar.col(1).dot(sum.col(0))) < 1e-13);
  CHECK(std::abs(grassmann::retract(plane, step, Geometry::stiefel).col(1).dot(sum.col(0))) <
        1e-13);
}

TEST_CASE("Eigen matrices are made orthonormal, drawn from a seed, and averaged") {
  CHECK(apart(grassmann::orthonormalised(MatrixXd{{-3, 1}, {4, 7}, {0, 0}}),
              MatrixXd{{-0.6, 0.8}, {0.8, 0.6}, {0, 0}}) < 1e-14);
  MatrixXd const point = grassmann::random_point<double>(7, 3, 5);
  CHECK(apart(point.transpose().lazyProduct(point), MatrixXd::Identity(3, 3)) < 1e-14);
  CHECK(apart(point, grassmann::random_point<double>(7, 3, 5)) == 0);
  CHECK(apart(point, grassmann::random_point<double>(7, 3, 6)) > 0.1);
  MatrixXd const tangent = grassmann::random_tangent(point, 5);
  CHECK(std::abs(grassmann::geodesic_distance(point, grassmann::exp_map(point, tangent)) - 1) <
        1e-13);

  std::list const planes{tilted(0), tilted(0.1), tilted(0.8)};
  CHECK(grassmann::geodesic_distance(grassmann::karcher_mean(planes), tilted(0.3)) < 1e-12);
  auto status = grassmann::Status::non_finite;
  MatrixXd const mean = grassmann::projection_mean(std::array{tilted(0.1), tilted(0.7)}, &status);
  CHECK(grassmann::geodesic_distance(mean, tilted(0.4)) < 1e-12);
  CHECK(status == grassmann::Status::ok);
  static_cast<void>(
      grassmann::projection_mean(std::array{tilted(0), tilted(std::numbers::pi / 2)}, &status));
  CHECK(status == grassmann::Status::tied);

  CHECK_REFUSED(grassmann::karcher_mean(planes, {.iterations = 0}), "after 0 iterations");
  grassmann::KarcherResult result{.converged = true};
  static_cast<void>(grassmann::karcher_mean(planes, {.iterations = 0}, &result));
  CHECK(!result.converged);
}

TEST_CASE("the functions on Eigen matrices name what is wrong with their input") {
  MatrixXd const map = known_map();
  MatrixXd const plane = tilted(0);
  MatrixXd const zero = MatrixXd::Zero(3, 2);
  MatrixXd broken = plane;
  broken(2, 1) = INFINITY;
  CHECK_REFUSED(grassmann::top_subspace(map, 4), "top_subspace", "rank 4", "1 to 3");
  CHECK_REFUSED(grassmann::singular_values(map, -1), "singular_values", "rank -1");
  CHECK_REFUSED(grassmann::top_subspace(MatrixXd(), 1), "0 channels");
  CHECK_REFUSED(grassmann::top_spectrum(broken, 1), "infinity", "row 2 and column 1");
  CHECK_REFUSED(grassmann::top_subspace_gradient(map, broken), "gradient holds NaN");
  CHECK_REFUSED(grassmann::top_subspace_gradient(map, MatrixXd(4, 2)), "(4, 2)", "(3, 4)");
  CHECK_REFUSED(grassmann::orthonormalised(map), "(3, 4)", "no more columns than rows");
  CHECK_REFUSED(grassmann::orthonormalised(broken), "infinity");
  CHECK_REFUSED(grassmann::random_point<double>(3, -1, 0), "at least one column");
  CHECK_REFUSED(grassmann::retract(zero, zero), "retract", "point are not orthonormal");
  CHECK_REFUSED(grassmann::project_to_tangent(plane, map), "(3, 4)", "(3, 2)");
  CHECK_REFUSED(grassmann::exp_map(plane, plane, Geometry::stiefel), "not tangent to the Stiefel");
  CHECK_REFUSED(grassmann::retract(plane, MatrixXd({{0, -1}, {1, 0}, {0, 0}})), "Grassmann",
                "project_to_tangent");
  CHECK_REFUSED(grassmann::parallel_transport(plane, zero, plane), "the vector is not tangent");
  CHECK_REFUSED(grassmann::geodesic(plane, plane, NAN), "fraction");
  using Bases = std::vector<MatrixXd>;
  CHECK_REFUSED(grassmann::karcher_mean(Bases()), "karcher_mean", "range of bases is empty");
  CHECK_REFUSED(grassmann::projection_mean(Bases({plane, zero})), "matrix 1", "not orthonormal");
  CHECK_REFUSED(grassmann::projection_mean(Bases({plane, plane.leftCols(1)})), "(3, 1)", "(3, 2)");
}

TEST_CASE(
    "a fault in any pair of columns of a large matrix is found, and one within bounds is not") {
  MatrixXd const axes = grassmann::random_point<double>(60, 12, 1);
  MatrixXd const step = grassmann::random_tangent(axes, 2);
  for (Index i = 0; i < 12; ++i) {
    for (Index j = 0; j <= i; ++j) {
      MatrixXd bent = axes;
      bent.col(i) += 1.2e-4 * axes.col(j);
      CHECK_REFUSED(grassmann::projection_distance(axes, bent), "not orthonormal");
      bent = step;
      bent.col(i) += 2.5e-3 * axes.col(j);
      CHECK_REFUSED(grassmann::retract(axes, bent), "not tangent");
      CHECK_REFUSED(grassmann::retract(axes, bent, Geometry::stiefel), "not tangent");
    }
  }
  CHECK(grassmann::projection_distance(axes, 1.000048 * axes) < 1e-6);
  MatrixXd broken = axes;
  broken(59, 11) = NAN;
  CHECK_REFUSED(grassmann::log_map(axes, broken), "row 59 and column 11");
  CHECK_REFUSED(grassmann::retract(axes, broken), "row 59 and column 11");
}

TEST_CASE("a destructor may call the library after its thread's memory is gone") {
  struct Late {
    double& found;
    ~Late() { found = grassmann::singular_values(known_map(), 1)(0); }
  };
  double found = 0;
  std::thread([&] {
    thread_local Late const late{found};
    static_cast<void>(grassmann::top_subspace(known_map(), 1));
  }).join();
  CHECK(found == doctest::Approx(3));
}

TEST_CASE("each optimiser finds the nearest orthonormal Eigen matrix") {
  MatrixXd const answer = tilted(1);
  MatrixXd const target = 3 * answer;
  MatrixXd const start = 1.00001 * tilted(0);
  auto const cost = [&](MatrixXd const& x) { return (x - target).squaredNorm(); };
  auto const gradient = [&](MatrixXd const& x) { return 2 * (x - target); };
  auto const hessian = [](MatrixXd const& /*x*/, MatrixXd const& h) { return 2 * h; };
  grassmann::TrustRegionOptions const options{.tolerance = 1e-8};
  constexpr auto stiefel = Geometry::stiefel;
  for (auto const& [point, minimum] :
       {grassmann::conjugate_gradient(stiefel, start, cost, gradient),
        grassmann::trust_region(stiefel, start, cost, gradient, options),
        grassmann::trust_region(stiefel, start, cost, gradient, {.largest_radius = 1e15}),
        grassmann::trust_region(stiefel, start, cost, gradient, hessian, options)}) {
    CHECK(minimum.converged);
    CHECK(std::abs(minimum.cost - 8) < 1e-12);
    CHECK(apart(point, answer) < 1e-6);
  }
  auto const transposed = [](MatrixXd const& x) { return x.transpose(); };
  CHECK_REFUSED(grassmann::trust_region(stiefel, start, cost, transposed), "gradient", "(2, 3)");
  CHECK_REFUSED(grassmann::trust_region(stiefel, target, cost, gradient), "starting point");
}

}  // namespace
}  // namespace ccnn::testing
