#include <grassmann/grassmann.hpp>

int main() {
  ccnn::Cpu backend;
  grassmann::Grassmann<ccnn::Cpu, double> const manifold;
  ccnn::Tensor<double, 3> point({1, 5, 2});  // One plane in five dimensions.
  manifold.random_point(backend, point.view(), ccnn::Random(1));

  // Minimises tr(XᵀAX), whose least value is the sum of A's two smallest eigenvalues.
  Eigen::MatrixXd const a = Eigen::VectorXd::LinSpaced(5, 1, 5).asDiagonal();
  auto const cost = [&](auto x, auto gradient) {
    ccnn::matmul(backend, ccnn::view_of(a).repeated(1), x, gradient, {.scale = 2});
    return ccnn::total(backend, x * gradient) / 2;
  };
  std::printf("%g\n",
              grassmann::conjugate_gradient(backend, manifold, point.view(), cost).cost);  // 3
}
