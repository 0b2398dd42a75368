#include "grassmann/manifold/matrices.hpp"

#include "support/helpers.hpp"

namespace ccnn::testing {
namespace {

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
  check_mentions(error_for(turned), {"not orthonormal"});
  check_mentions(error_for(plane.leftCols(1)), {"(3, 1)", "(3, 2)"});
}

}  // namespace
}  // namespace ccnn::testing
