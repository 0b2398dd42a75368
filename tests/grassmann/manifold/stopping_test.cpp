// When the optimisers stop: by default at the minimum, whatever the cost's unit and offset.
#include <array>

#include "grassmann/manifold/matrix_geometry.hpp"
#include "grassmann/optim/matrices.hpp"
#include "support/scale_checks.hpp"

namespace ccnn::testing {
namespace {

using grassmann::StopReason;

enum class Method : std::uint8_t { conjugate_gradient, lbfgs, differences, hessian };
constexpr Method methods[] = {Method::conjugate_gradient, Method::lbfgs, Method::differences,
                              Method::hessian};

/// What each optimiser finds without a Hessian. L-BFGS may take no more calls than the first.
template <class Matrix>
auto solved_by_each(grassmann::Geometry on, Matrix const& start, auto const& cost,
                    auto const& gradient, bool compares_calls = true) {
  std::array found{grassmann::conjugate_gradient(on, start, cost, gradient),
                   grassmann::lbfgs(on, start, cost, gradient),
                   grassmann::trust_region(on, start, cost, gradient)};
  if (compares_calls) CHECK(found[1].minimum.cost_calls <= found[0].minimum.cost_calls);
  return found;
}

/// unit · (offset − tr(XᵀAX)), for the diagonal A = 1 … 20 plus `shift`. The last three axes win.
template <class T>
struct TraceProblem {
  using Matrix = Eigen::MatrixX<T>;

  double unit = 1;
  double offset = 0;
  double shift = 0;
  double last = 20;
  T sign = 1;  ///< Of the gradient that the optimiser is given.
  std::optional<double> tolerance{};
  Matrix start = grassmann::random_point<T>(20, 3, 1);

  [[nodiscard]] grassmann::Solution<T> solve(Method method, auto&&... callback) const {
    Eigen::VectorXd diagonal = Eigen::VectorXd::LinSpaced(20, 1, 20);
    diagonal(19) = last;
    Eigen::VectorX<T> const a = (unit * (diagonal.array() + shift)).template cast<T>();
    auto const gradient = [&](Matrix const& x) -> Matrix {
      return a.asDiagonal() * x * (-2 * sign);
    };
    auto const hessian = [&](Matrix const& /*x*/, Matrix const& h) { return gradient(h); };
    auto const cost = [&](Matrix const& x) {
      return static_cast<T>(unit * offset) + sign * x.cwiseProduct(gradient(x)).sum() / 2;
    };
    constexpr auto on = grassmann::Geometry::grassmann;
    if (method == Method::conjugate_gradient)
      return grassmann::conjugate_gradient(on, start, cost, gradient, {.tolerance = tolerance},
                                           callback...);
    if (method == Method::lbfgs)
      return grassmann::lbfgs(on, start, cost, gradient, {.tolerance = tolerance}, callback...);
    grassmann::TrustRegionOptions const options{.tolerance = tolerance.value_or(0)};
    return method == Method::hessian
               ? grassmann::trust_region(on, start, cost, gradient, hessian, options, callback...)
               : grassmann::trust_region(on, start, cost, gradient, options, callback...);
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
    CHECK(solve(Method::lbfgs).minimum.cost_calls <=
          solve(Method::conjugate_gradient).minimum.cost_calls);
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
    if (method == Method::lbfgs && minimum.reason == StopReason::out_of_iterations) continue;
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
    for (auto const& [point, minimum] : solved_by_each(on, start, cost, gradient)) {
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
  for (Method const method : {Method::conjugate_gradient, Method::lbfgs})
    CHECK(TraceProblem<double>{.tolerance = 0}.solve(method).minimum.reason == StopReason::stalled);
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
      // Without curvature, rounding alone halves or doubles the calls of conjugate gradients.
      for (auto const& [point, minimum] : solved_by_each(on, start, cost, gradient, power == 1)) {
        CHECK(minimum.converged);
        CHECK((point - answer).norm() < std::pow(tolerance<T>, 1.0 / power));
      }
    }
  }
}

TEST_CASE("an ill-conditioned cost is minimised") {
  // Brockett's tr(XᵀAXW) pairs the largest weight with the smallest eigenvalue, and so on. The
  // eigenvalues of its Hessian there span a factor of about 6,000.
  using Matrix = Eigen::MatrixXd;
  Eigen::VectorXd const a = Eigen::ArrayXd::LinSpaced(30, 0, std::log(200.0)).exp();
  Eigen::Vector3d const weights(3, 2, 1);
  auto const gradient = [&](Matrix const& x) -> Matrix {
    return 2 * (a.asDiagonal() * x * weights.asDiagonal());
  };
  auto const cost = [&](Matrix const& x) { return x.cwiseProduct(gradient(x)).sum() / 2; };
  Matrix const start = grassmann::random_point<double>(30, 3, 1);
  for (auto const& [point, minimum] :
       solved_by_each(grassmann::Geometry::stiefel, start, cost, gradient)) {
    CHECK(minimum.converged);
    CHECK(std::abs(minimum.cost - a.head(3).dot(weights)) < 1e-12);
    CHECK((point.cwiseAbs() - Matrix::Identity(30, 3)).norm() < 1e-9);
  }
}

TEST_CASE_TEMPLATE("a gradient of the wrong sign stalls, and does not creep uphill", T, float,
                   double) {
  for (Method const method : methods) {
    for (double const offset : {0.0, 1e3, 1e6}) {
      INFO("method ", static_cast<int>(method), ", offset ", offset);
      auto const minimum = TraceProblem<T>{.offset = offset, .sign = -1}.solve(method).minimum;
      CHECK((!minimum.converged && minimum.reason == StopReason::stalled));
      CHECK(minimum.cost_calls < 200);
    }
  }
}

TEST_CASE("a callback on Eigen matrices sees each point, and can stop at one") {
  using Solution = grassmann::Solution<double>;
  TraceProblem<double> const problem;
  for (Method const method : methods) {
    std::vector<Solution> seen;
    auto const watched = problem.solve(method, [&](Solution const& now) { seen.push_back(now); });
    CHECK(watched.point == problem.solve(method).point);
    REQUIRE(std::ssize(seen) == watched.minimum.iterations);
    CHECK(seen.back().point == watched.point);

    auto const [point, minimum] =
        problem.solve(method, [left = 3](auto const&) mutable { return --left == 0; });
    CHECK(minimum.reason == StopReason::stopped_by_callback);
    CHECK((point == seen[2].point && minimum.cost_calls == seen[2].minimum.cost_calls));
  }
}

TEST_CASE("the guide's callback stops short of the minimum") {
  using Eigen::MatrixXd;
  using grassmann::Geometry;
  MatrixXd const a = Eigen::VectorXd::LinSpaced(20, 1, 20).asDiagonal();
  MatrixXd const start = grassmann::random_point<double>(20, 3, /*seed=*/1);
  auto const cost = [&](MatrixXd const& x) { return -x.cwiseProduct(a * x).sum(); };
  auto const gradient = [&](MatrixXd const& x) -> MatrixXd { return -2 * a * x; };
  auto const rough = grassmann::lbfgs(Geometry::grassmann, start, cost, gradient, {},
                                      [](auto const& now) { return now.minimum.cost < -56; });
  CHECK((-56.999 < rough.minimum.cost && rough.minimum.cost < -56));
}

}  // namespace
}  // namespace ccnn::testing
