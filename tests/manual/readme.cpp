#include <cstdio>
#include <grassmann/grassmann.hpp>

int main() {
  Eigen::MatrixXd const a{{3, 0, 0, 0}, {0, 2, 0, 0}, {0, 0, 1, 0}};  // Channels by positions.
  Eigen::MatrixXd const b{{3, 0, 0, 0}, {0, 2, 0, 0}, {0, 2, 0, 0}};
  auto const u = grassmann::top_subspace(a, 2);  // Pools a map into a plane.
  auto const v = grassmann::top_subspace(b, 2);
  std::printf("%.4f\n", grassmann::geodesic_distance(u, v));  // 0.7854, which is 45°.
}
