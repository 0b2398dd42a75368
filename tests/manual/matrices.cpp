// The program of docs/guides/matrices.md.
#include <cstdio>
#include <grassmann/grassmann.hpp>

int main() {
  using Eigen::MatrixXd;
  using grassmann::Geometry;

  // Pool two feature maps, each of 3 channels and 4 positions, into planes, and compare them.
  MatrixXd const first{{3, 0, 0, 0}, {0, 2, 0, 0}, {0, 0, 1, 0}};
  MatrixXd const second{{3, 0, 0, 0}, {0, 2, 0, 0}, {0, 2, 0, 0}};
  MatrixXd const u = grassmann::top_subspace(first, 2);
  MatrixXd const v = grassmann::top_subspace(second, 2);
  std::printf("largest angle %.4f\n", grassmann::principal_angles(u, v)(1));
  std::printf("projection distance %.4f\n", grassmann::projection_distance(u, v));

  // Minimise −tr(XᵀAX) over the subspaces of 3 dimensions among 20.
  MatrixXd const a = Eigen::VectorXd::LinSpaced(20, 1, 20).asDiagonal();
  MatrixXd const start = grassmann::random_point<double>(20, 3, /*seed=*/1);
  auto const cost = [&](MatrixXd const& x) { return -x.cwiseProduct(a * x).sum(); };
  auto const gradient = [&](MatrixXd const& x) -> MatrixXd { return -2 * a * x; };
  auto const [point, minimum] = grassmann::trust_region(Geometry::grassmann, start, cost, gradient);
  std::printf("least cost %.4f, %s\n", minimum.cost, minimum.converged ? "converged" : "stopped");
}
