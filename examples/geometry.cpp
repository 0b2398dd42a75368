// Grassmann pooling, and the geometry of the subspaces that it gives, on Eigen matrices.
// The matrices are small enough that each result is known, and the program checks them all.
#include <cmath>
#include <cstdio>
#include <exception>
#include <grassmann/grassmann.hpp>
#include <vector>

int main() try {
  using Eigen::MatrixXd;
  bool all_right = true;
  auto const report = [&](char const* label, double found, double expected) {
    std::printf("%-44s %.4f\n", label, found);
    all_right = all_right && std::abs(found - expected) < 1e-9;
  };

  // A feature map has a row for each channel and a column for each position. This one has the
  // singular values 3, 2 and 1, along the three axes.
  MatrixXd const map{{3, 0, 0, 0}, {0, 2, 0, 0}, {0, 0, 1, 0}};

  // Pooling keeps the strongest directions, here two, as the orthonormal columns of a 3 × 2 matrix.
  // Only the plane that they span matters, and brightening the map does not change it.
  MatrixXd const plane = grassmann::top_subspace(map, 2);
  MatrixXd const brighter = grassmann::top_subspace(10 * map, 2);
  report("distance to the pooled brighter map", grassmann::projection_distance(plane, brighter), 0);

  // top_spectrum() also gives the singular values, and says whether the plane is unique.
  auto const spectrum = grassmann::top_spectrum(map, 2);
  report("second singular value", spectrum.singular_values(1), 2);
  all_right = all_right && spectrum.status == grassmann::Status::ok;

  // To train through pooling, turn a loss's gradient for the plane into its gradient for the map.
  // This loss is the entry (2, 1) of the plane, which tilts by σ₂ / (σ₂² − σ₃²).
  MatrixXd plane_gradient = MatrixXd::Zero(3, 2);
  plane_gradient(2, 1) = 1;
  MatrixXd const map_gradient = grassmann::top_subspace_gradient(map, plane_gradient);
  report("gradient for the map's entry (2, 1)", map_gradient(2, 1), 2.0 / 3);

  // Two planes are compared by their principal angles. These have the first axis in common.
  auto const tilted_by = [](double angle) {
    return MatrixXd{{1, 0}, {0, std::cos(angle)}, {0, std::sin(angle)}};
  };
  MatrixXd const tilted = tilted_by(0.6);
  report("largest principal angle", grassmann::principal_angles(plane, tilted)(1), 0.6);
  report("projection distance, the sum of sin^2", grassmann::projection_distance(plane, tilted),
         std::pow(std::sin(0.6), 2));

  // A tangent is a direction in which a plane can turn. log_map() finds the one that leads to
  // another plane by the shortest path, a geodesic, and exp_map() follows it.
  MatrixXd const way = grassmann::log_map(plane, tilted);
  MatrixXd const arrived = grassmann::exp_map(plane, way);
  MatrixXd const halfway = grassmann::geodesic(plane, tilted, 0.5);
  report("length of the tangent", way.norm(), 0.6);
  report("distance left after following it", grassmann::geodesic_distance(arrived, tilted), 0);
  report("distance to the halfway plane", grassmann::geodesic_distance(plane, halfway), 0.3);

  // A retraction is a cheaper step, which falls a little short.
  MatrixXd const stepped = grassmann::retract(plane, way);
  report("distance that a retraction covers", grassmann::geodesic_distance(plane, stepped),
         std::atan(0.6));

  // The Karcher mean averages the angles. The projection mean needs no iterations, and is close.
  std::vector<MatrixXd> const planes{tilted_by(0.1), tilted_by(0.2), tilted_by(0.9)};
  report("tilt of the Karcher mean",
         grassmann::geodesic_distance(plane, grassmann::karcher_mean(planes)), 0.4);
  report("tilt of the projection mean",
         grassmann::geodesic_distance(plane, grassmann::projection_mean(planes)),
         std::atan2(std::sin(0.2) + std::sin(0.4) + std::sin(1.8),
                    std::cos(0.2) + std::cos(0.4) + std::cos(1.8)) /
             2);

  if (!all_right) std::fputs("A result differs from its closed form.\n", stderr);
  return all_right ? 0 : 1;
} catch (std::exception const& error) {  // Bad input, such as a basis that is not orthonormal.
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
