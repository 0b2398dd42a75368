// Minimises a cost over matrices with orthonormal columns: first over subspaces, on the Grassmann
// manifold, and then over the matrices themselves, on the Stiefel manifold. Both minima are known,
// and the program checks them.
#include <cmath>
#include <cstdio>
#include <exception>
#include <grassmann/grassmann.hpp>

int main() try {
  using Eigen::MatrixXd;
  using grassmann::Geometry;
  bool all_right = true;
  auto const report = [&](char const* label, grassmann::Minimum const& minimum, double expected) {
    std::printf("%-38s cost %.6f after %d iterations\n", label, minimum.cost,
                static_cast<int>(minimum.iterations));
    all_right = all_right && minimum.converged && std::abs(minimum.cost - expected) < 1e-8;
  };

  // 1. The dominant subspace of a symmetric matrix A is the span of the X that minimises
  // −tr(XᵀAX). This A has the eigenvalues 1 to 20, so three columns reach −(20 + 19 + 18).
  MatrixXd const a = Eigen::VectorXd::LinSpaced(20, 1, 20).asDiagonal();
  MatrixXd const start = grassmann::random_point<double>(20, 3, /*seed=*/1);

  // Give the cost and its ordinary gradient, as if X were free. The optimiser keeps X orthonormal.
  // Name the return type, or an Eigen expression may outlive the temporaries that it refers to.
  auto const cost = [&](MatrixXd const& x) { return -x.cwiseProduct(a * x).sum(); };
  auto const gradient = [&](MatrixXd const& x) -> MatrixXd { return -2 * a * x; };
  auto const [subspace, minimum] =
      grassmann::trust_region(Geometry::grassmann, start, cost, gradient);
  report("trust region", minimum, -57);

  // The answer spans the last three axes, whichever basis of them the optimiser arrived at.
  double const distance =
      grassmann::geodesic_distance(subspace, MatrixXd::Identity(20, 20).rightCols(3));
  std::printf("%-38s %.6f\n", "distance to the top eigenvectors", distance);
  all_right = all_right && distance < 1e-5;

  // The trust-region method took its curvature from differences of the gradient. You can give it
  // the Hessian instead, as the gradient's derivative at X along a direction H.
  auto const hessian = [&](MatrixXd const& /*x*/, MatrixXd const& h) -> MatrixXd {
    return -2 * a * h;
  };
  auto const exact = grassmann::trust_region(Geometry::grassmann, start, cost, gradient, hessian,
                                             {.tolerance = 1e-10});
  report("trust region with a Hessian", exact.minimum, -57);

  // Conjugate gradients need no curvature, and take more but cheaper iterations.
  auto const first_order =
      grassmann::conjugate_gradient(Geometry::grassmann, start, cost, gradient);
  report("conjugate gradients", first_order.minimum, -57);

  // 2. A Procrustes problem asks for the orthonormal X nearest to a matrix B. Now the columns
  // matter one by one, so the manifold is Stiefel. This B is an orthonormal Q with its columns
  // stretched by 2, 3 and 4, so the answer is Q, and ‖Q − B‖² = 1 + 4 + 9.
  MatrixXd const q = grassmann::random_point<double>(20, 3, /*seed=*/2);
  MatrixXd const b = q * Eigen::Vector3d(2, 3, 4).asDiagonal();
  auto const nearest = grassmann::trust_region(
      Geometry::stiefel, start, [&](MatrixXd const& x) { return (x - b).squaredNorm(); },
      [&](MatrixXd const& x) -> MatrixXd { return 2 * (x - b); });
  report("nearest orthonormal matrix", nearest.minimum, 14);
  all_right = all_right && (nearest.point - q).norm() < 1e-5;

  if (!all_right) std::fputs("A result differs from its closed form.\n", stderr);
  return all_right ? 0 : 1;
} catch (std::exception const& error) {  // Bad input, such as a gradient of the wrong shape.
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
