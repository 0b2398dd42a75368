// When the optimisers stop: by default at the minimum, whatever the cost's unit and offset.
#include "grassmann/manifold/matrix_geometry.hpp"
#include "grassmann/optim/matrices.hpp"
#include "support/scale_checks.hpp"

namespace ccnn::testing {
namespace {

enum class Method : std::uint8_t { conjugate_gradient, differences, hessian };
constexpr Method methods[] = {Method::conjugate_gradient, Method::differences, Method::hessian};

/// unit · (offset − tr(XᵀAX)), for the diagonal A = 1 … 20 plus `shift`. The last three axes win.
template <class T>
struct TraceProblem {
  using Matrix = Eigen::MatrixX<T>;

  double unit = 1;
  double offset = 0;
  double shift = 0;
  double last = 20;
  std::optional<double> tolerance{};
  Matrix start = grassmann::random_point<T>(20, 3, 1);

  [[nodiscard]] grassmann::Solution<T> solve(Method method) const {
    Eigen::VectorXd diagonal = Eigen::VectorXd::LinSpaced(20, 1, 20);
    diagonal(19) = last;
    Eigen::VectorX<T> const a = (unit * (diagonal.array() + shift)).template cast<T>();
    auto const gradient = [&](Matrix const& x) -> Matrix { return a.asDiagonal() * x * T{-2}; };
    auto const hessian = [&](Matrix const& /*x*/, Matrix const& h) { return gradient(h); };
    auto const cost = [&](Matrix const& x) {
      return static_cast<T>(unit * offset) + x.cwiseProduct(gradient(x)).sum() / 2;
    };
    constexpr auto on = grassmann::Geometry::grassmann;
    if (method == Method::conjugate_gradient)
      return grassmann::conjugate_gradient(on, start, cost, gradient, {.tolerance = tolerance});
    grassmann::TrustRegionOptions const options{.tolerance = tolerance.value_or(0)};
    return method == Method::hessian
               ? grassmann::trust_region(on, start, cost, gradient, hessian, options)
               : grassmann::trust_region(on, start, cost, gradient, options);
  }

  void check(double allowed) const {
    for (Method const method : methods) {
      INFO("method ", static_cast<int>(method), ", unit ", unit, ", offset ", offset, ", shift ",
           shift);
      auto const [point, minimum] = solve(method);
      CHECK(minimum.converged);
      CHECK(minimum.iterations < 400);
      CHECK(point.topRows(17).norm() < allowed);
    }
  }
};

TEST_CASE_TEMPLATE("the default rule finds the minimum in any unit, under any offset", T, float,
                   double) {
  constexpr double allowed = 10 * tolerance<T>;
  constexpr double extreme = std::same_as<T, float> ? 1e30 : 1e290;
  for (double const unit : {1 / extreme, 1e-12, 1e-8, 1.0, 1e20, extreme})
    TraceProblem<T>{.unit = unit}.check(allowed);
  for (double const offset : {57.0, 1e6, -1e20}) {
    TraceProblem<T>{.offset = offset}.check(allowed);
    TraceProblem<T>{.unit = 1e-12, .offset = offset}.check(allowed);
  }
  // This offset is in the gradient too, and so it limits the accuracy.
  for (double const shift : {1e3, 1e-3 / detail::epsilon<T>})
    TraceProblem<T>{.shift = shift}.check(20 * shift * detail::epsilon<T>);
}

TEST_CASE("one steep direction does not pass for convergence in the others") {
  for (Method const method : methods) {
    auto const [point, minimum] = TraceProblem<double>{.last = 1e9}.solve(method);
    CHECK(minimum.converged == (point.topRows(17).norm() < 1e-4));
    CHECK((minimum.converged || method == Method::conjugate_gradient));
  }
}

TEST_CASE("a cost that falls by more than its type's precision is followed to its minimum") {
  using Matrix = Eigen::MatrixXd;
  constexpr auto on = grassmann::Geometry::grassmann;
  Matrix const a = Eigen::VectorXd::LinSpaced(20, 1, 20).asDiagonal();
  Matrix const start = grassmann::random_point<double>(20, 3, 1);
  for (double const rate : {1.0, 3.0, 10.0}) {
    auto const cost = [&](Matrix const& x) { return std::exp(rate * x.cwiseProduct(a * x).sum()); };
    auto const gradient = [&](Matrix const& x) -> Matrix { return 2 * rate * cost(x) * a * x; };
    for (auto const& [point, minimum] : {grassmann::conjugate_gradient(on, start, cost, gradient),
                                         grassmann::trust_region(on, start, cost, gradient)}) {
      CHECK(minimum.converged);
      CHECK(point.bottomRows(17).norm() < 1e-9);
    }
  }
}

TEST_CASE_TEMPLATE("a start on a maximum is left, and one on the minimum is kept", T, float,
                   double) {
  using Matrix = Eigen::MatrixX<T>;
  TraceProblem<T>{.start = Matrix::Identity(20, 3)}.check(10 * tolerance<T>);
  Matrix const best = Matrix::Identity(20, 20).rightCols(3);
  for (Method const method : methods) {
    auto const [point, minimum] = TraceProblem<T>{.start = best}.solve(method);
    CHECK((minimum.converged && minimum.iterations == 0 && point == best));
  }
}

TEST_CASE("a tolerance that is given is a bound on the gradient's norm itself") {
  for (Method const method : methods) {
    auto const tiny = TraceProblem<double>{.unit = 1e-8, .tolerance = 1e-6}.solve(method).minimum;
    CHECK((tiny.converged && tiny.iterations == 0));
    auto const rough = TraceProblem<double>{.unit = 1e6, .tolerance = 1e3}.solve(method).minimum;
    CHECK((rough.converged && 1e-6 < rough.gradient_norm && rough.gradient_norm <= 1e3));
  }
  CHECK(!TraceProblem<double>{.tolerance = 0}.solve(Method::conjugate_gradient).minimum.converged);
}

TEST_CASE_TEMPLATE("a cost that vanishes with its gradient converges, from afar and from there", T,
                   float, double) {
  using Matrix = Eigen::MatrixX<T>;
  constexpr auto on = grassmann::Geometry::stiefel;
  Matrix const answer = grassmann::random_point<T>(6, 2, 1);
  Matrix const target = answer * (1 + 2 * detail::epsilon<T>);
  for (int const power : {1, 2}) {  // The second has no curvature at its minimum.
    auto const squares = [&](Matrix const& x) { return (x - target).squaredNorm(); };
    auto const cost = [&](Matrix const& x) { return std::pow(squares(x), power); };
    auto const gradient = [&](Matrix const& x) -> Matrix {
      return (x - target) * (power == 1 ? 2 : 4 * squares(x));
    };
    for (Matrix const& start : {grassmann::random_point<T>(6, 2, 2), answer}) {
      for (auto const& [point, minimum] : {grassmann::conjugate_gradient(on, start, cost, gradient),
                                           grassmann::trust_region(on, start, cost, gradient)}) {
        CHECK(minimum.converged);
        CHECK((point - answer).norm() < std::pow(tolerance<T>, 1.0 / power));
      }
    }
  }
}

}  // namespace
}  // namespace ccnn::testing
