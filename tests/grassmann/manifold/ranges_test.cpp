// The geometry of ranges of Eigen matrices.
#include <array>

#include "grassmann/manifold/matrices.hpp"
#include "grassmann/manifold/matrix_geometry.hpp"
#include "grassmann/manifold/matrix_k_means.hpp"
#include "grassmann/manifold/matrix_means.hpp"
#include "support/eigen_helpers.hpp"

namespace ccnn::testing {
namespace {

TEST_CASE("all pairs of two ranges of mixed ranks are the distances of each pair") {
  std::vector<Eigen::MatrixXd> a;
  a.reserve(23);
  for (int n = 0; n < 23; ++n)
    a.push_back(grassmann::random_point<double>(9, 1 + n % 3, static_cast<std::uint64_t>(n)));
  std::array const b{grassmann::random_point<double>(9, 5, 50),
                     grassmann::random_point<double>(9, 2, 51)};
  Eigen::MatrixXd const by_projection = grassmann::pairwise_projection_distances(a, b);
  Eigen::MatrixXd const by_geodesic = grassmann::pairwise_geodesic_distances(a, b);
  REQUIRE(by_projection.rows() == 23);
  for (Index i = 0; auto const& x : a) {
    for (Index j = 0; auto const& y : b) {
      Eigen::VectorXd const angles =
          (x.transpose() * y).jacobiSvd().singularValues().array().acos();
      CHECK(grassmann::principal_angles(x, y).isApprox(angles, 1e-12));
      CHECK(by_projection(i, j) ==
            doctest::Approx(angles.array().sin().square().sum()).epsilon(1e-12));
      CHECK(by_geodesic(i, j++) == doctest::Approx(angles.norm()).epsilon(1e-12));
    }
    ++i;
  }
  CHECK(grassmann::pairwise_projection_distances(std::span(a).first(1), std::span(b).first(1))(
            0, 0) == doctest::Approx(by_projection(0, 0)));
  CHECK_REFUSED(grassmann::pairwise_geodesic_distances(a, std::vector<Eigen::MatrixXd>()),
                "range b is empty");
  a[7] *= 2;
  CHECK_REFUSED(grassmann::pairwise_projection_distances(b, a), "b[7]", "not orthonormal");
  a[5] = Eigen::MatrixXd::Identity(4, 2);
  CHECK_REFUSED(grassmann::pairwise_projection_distances(a, b), "a[5] has shape (4, 2)", "a[0]");
}

TEST_CASE("the weighted means of two subspaces lie on their geodesic") {
  Eigen::MatrixXd const x = grassmann::random_point<double>(7, 2, 1);
  Eigen::MatrixXd const y = grassmann::exp_map(x, 0.8 * grassmann::random_tangent(x, 2));
  std::vector const both{x, y};
  CHECK(grassmann::geodesic_distance(grassmann::karcher_mean(both, {3, 1}),
                                     grassmann::geodesic(x, y, 0.25)) < 1e-12);
  CHECK(grassmann::geodesic_distance(grassmann::projection_mean(both, Eigen::Vector2d(1, 2)),
                                     grassmann::projection_mean(std::vector{x, y, y})) < 1e-12);
  double const alone[] = {0, 1};
  CHECK(grassmann::geodesic_distance(grassmann::karcher_mean(both, alone, {.iterations = 9}), y) <
        1e-12);
  CHECK_REFUSED(grassmann::projection_mean(both, {1, -0.5}), "weights[1] is -0.5");
}

TEST_CASE("k_means of Eigen matrices gives the labels and the centres") {
  std::vector<Eigen::MatrixXf> bases;
  for (std::uint64_t n = 0; n < 60; ++n) {
    Eigen::MatrixXf const centre = grassmann::random_point(12, 3, n / 20);
    bases.push_back(grassmann::exp_map(centre, 0.2F * grassmann::random_tangent(centre, n)));
  }
  auto const found = grassmann::k_means(bases, 3, {.seed = 4});
  for (std::size_t n = 0; n < 60; ++n) CHECK(found.labels[n] == n / 20);
  CHECK(grassmann::geodesic_distance(found.centres[1],
                                     grassmann::projection_mean(std::span(bases).subspan(20, 20))) <
        1e-5F);
  CHECK_REFUSED(grassmann::k_means(bases, 61), "clusters is 61", "bases, 60");
  CHECK_REFUSED(grassmann::k_means(bases, -1), "clusters is -1");
  bases[9] = bases[9].leftCols(2).eval();
  CHECK_REFUSED(grassmann::k_means(bases, 3), "matrix 9 has shape (12, 2)");
}

}  // namespace
}  // namespace ccnn::testing
