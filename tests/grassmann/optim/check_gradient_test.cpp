// check_gradient() on Eigen matrices, with gradients whose errors are known.
#include "grassmann/manifold/matrix_geometry.hpp"
#include "grassmann/optim/matrices.hpp"
#include "support/helpers.hpp"

namespace ccnn::testing {
namespace {

using Eigen::MatrixXd;
using grassmann::Geometry;

/// Checks `factor` times the gradient of unit · (offset + tr(XᵀAX)), for the diagonal A = 1, 2 ….
template <class T>
grassmann::GradientCheck check_trace(Eigen::MatrixX<T> const& point, double factor, double unit = 1,
                                     double offset = 0) {
  using Matrix = Eigen::MatrixX<T>;
  Eigen::VectorX<T> const a =
      (unit * Eigen::VectorXd::LinSpaced(point.rows(), 1, static_cast<double>(point.rows())))
          .template cast<T>();
  return grassmann::check_gradient(
      Geometry::grassmann, point,
      [&](Matrix const& x) {
        return static_cast<T>(unit * offset) + x.cwiseProduct(a.asDiagonal() * x).sum();
      },
      [&](Matrix const& x) -> Matrix { return a.asDiagonal() * x * static_cast<T>(2 * factor); });
}

TEST_CASE_TEMPLATE("a gradient's error is measured in any unit, and at a critical point", T, float,
                   double) {
  using Matrix = Eigen::MatrixX<T>;
  constexpr double extreme = std::same_as<T, float> ? 1e30 : 1e290;
  constexpr double large = 1e-4 / detail::epsilon<T>;
  for (Matrix const& point : {grassmann::random_point<T>(20, 3, 1), Matrix(Matrix::Identity(20, 3)),
                              grassmann::random_point<T>(2, 1, 1)}) {
    for (double const unit : {1 / extreme, 1.0, extreme}) {
      for (double const offset : {0.0, -6.0, large}) {
        for (double const factor : {1.0, -1.0, 0.5, 0.0, 1.1}) {
          INFO("rows ", point.rows(), ", unit ", unit, ", offset ", offset, ", factor ", factor);
          auto const found = check_trace(point, factor, unit, offset);
          CHECK(found.passes == (factor == 1));
          CHECK(std::abs(found.relative_error - std::abs(factor - 1)) < 0.01);
        }
      }
    }
  }
}

TEST_CASE("a slight error fails, and a cost that shows nothing is said to") {
  MatrixXd const point = grassmann::random_point<double>(20, 3, 1);
  CHECK(!check_trace(point, 1 + 1e-6).passes);
  for (auto const& found : {check_trace(point, 1, 1, 1e20), check_trace(point, 1, 0),
                            check_trace(grassmann::random_point<double>(3, 3, 1), 1)})
    CHECK((!found.passes && found.uncertainty == 1));
}

TEST_CASE("the step suits a cost that is coarse, or narrow, or defined only nearby") {
  MatrixXd const point = grassmann::random_point<double>(8, 2, 1);
  MatrixXd const b = grassmann::random_point<double>(8, 2, 2);
  // Each cost is a function of the height s = ⟨X − point, B⟩.
  auto const check = [&](auto const& function, auto const& derivative) {
    auto const height = [&](MatrixXd const& x) { return (x - point).cwiseProduct(b).sum(); };
    for (double const factor : {1.0, 0.9}) {
      auto const found = grassmann::check_gradient(
          Geometry::stiefel, point, [&](MatrixXd const& x) { return function(height(x)); },
          [&](MatrixXd const& x) -> MatrixXd { return factor * derivative(height(x)) * b; });
      CHECK(found.passes == (factor == 1));
    }
  };
  auto const one = [](double /*s*/) { return 1.0; };
  check([](double s) { return static_cast<float>(s + 3); }, one);
  check([](double s) { return (s + 1e9) - 1e9; }, one);
  check([](double s) { return s + 1e-6 * std::tanh(1e6 * s); }, [](double /*s*/) { return 2.0; });
  check([](double s) { return std::log(1e-5 + s); }, [](double s) { return 1 / (1e-5 + s); });
}

TEST_CASE("check_gradient names what is wrong with its input") {
  MatrixXd const point = grassmann::random_point<double>(4, 2, 1);
  auto const message = [](MatrixXd const& at, double cost, MatrixXd const& gradient) {
    return message_of([&] {
      static_cast<void>(grassmann::check_gradient(
          Geometry::stiefel, at, [&](MatrixXd const& /*x*/) { return cost; },
          [&](MatrixXd const& /*x*/) { return gradient; }));
    });
  };
  check_mentions(message(2 * point, 0, point), {"check_gradient", "the point are not orthonormal"});
  check_mentions(message(NAN * point, 0, point), {"the point holds NaN"});
  check_mentions(message(point, NAN, point), {"the cost", "NaN"});
  check_mentions(message(point, 0, NAN * point), {"gradient is NaN"});
  check_mentions(message(point, 0, point.transpose()), {"the gradient", "(2, 4)"});
}

}  // namespace
}  // namespace ccnn::testing
