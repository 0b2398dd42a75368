// Pools an Eigen matrix in place, through the installed headers.
#include <exception>
#include <grassmann/grassmann.hpp>
#include <iostream>

int main() try {
  Eigen::MatrixXf const map = Eigen::Vector3f(1, 3, 2).asDiagonal();
  Eigen::MatrixXf basis(3, 1);
  ccnn::Cpu backend;
  grassmann::top_subspace(backend, ccnn::view_of(map).repeated(1),
                          ccnn::view_of(basis).repeated(1));
  return basis.isApprox(Eigen::Vector3f(0, 1, 0)) ? 0 : 1;
} catch (std::exception const& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
