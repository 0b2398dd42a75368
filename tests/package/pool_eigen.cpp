#include <grassmann/grassmann.hpp>

int main() {
  Eigen::MatrixXf const map = Eigen::Vector3f(3, 2, 1).asDiagonal();  // Channels by positions.
  Eigen::MatrixXf const basis_gradient = Eigen::Vector3f(0, 0, 8);
  Eigen::MatrixXf basis(3, 1);
  Eigen::MatrixXf map_gradient(3, 3);
  auto const batch = [](auto& matrix) { return ccnn::view_of(matrix).repeated(1); };

  ccnn::Cpu backend;
  ccnn::Workspace workspace(backend);
  auto const forward = grassmann::top_subspace(backend, batch(map), batch(basis), workspace);
  grassmann::top_subspace_backward(backend, forward, batch(basis_gradient), batch(map_gradient));
  grassmann::read_status(backend, forward);  // Throws if a map was not finite.
  std::printf("%g %g %g\n", basis(0), map_gradient(2, 0), map_gradient(0, 2));  // 1 3 1
}
