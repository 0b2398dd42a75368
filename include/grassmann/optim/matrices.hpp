// The optimisers for a cost of one Eigen matrix (c × k) with orthonormal columns. With x and h as
// Eigen::MatrixX of the start's scalar type:
//
//   cost(x)         returns a number
//   gradient(x)     returns the cost's Euclidean gradient (c × k), as if x were unconstrained
//   hessian(x, h)   returns the derivative (c × k) of that gradient along h
//   callback(s)     gets the Solution so far after each iteration, and may return true to stop
#pragma once

#include <functional>

#include "grassmann/manifold/detail/checked_matrices.hpp"
#include "grassmann/optim/check_gradient.hpp"
#include "grassmann/optim/conjugate_gradient.hpp"
#include "grassmann/optim/lbfgs.hpp"
#include "grassmann/optim/trust_region.hpp"

namespace grassmann {

/// Where an optimiser ended, and how.
template <Real T>
struct Solution {
  Eigen::MatrixX<T> point;  ///< c × k, with orthonormal columns.
  Minimum minimum;          ///< The cost there, and why the optimiser stopped.
};

namespace detail::inline CCNN_ISA {

/// Evaluates what a function returns while its arguments are alive.
template <Real T, class Function>
auto returning_matrix(Function const& function) {
  return [&function](auto const&... matrices) {
    auto const& result = function(matrices...);
    using Result = std::remove_cvref_t<decltype(result)>;
    return evaluated<ScalarOf<Eigen::MatrixX<T>, Result>>(result);
  };
}

/// A problem on Eigen matrices, in the form that the batched optimisers take. Its functions have
/// their types erased, so that those are compiled once however many problems a program has.
template <Real T>
class MatrixProblem {
  using Matrix = Eigen::MatrixX<T>;
  using Given = View<T const, 3>;
  using Result = View<T, 3>;
  using Watcher = Callback<Solution<T>>;

 public:
  using Hessian = std::function<Matrix(Matrix const&, Matrix const&)>;

  template <class X, class Cost, class Gradient>
  MatrixProblem(std::string_view operation, Geometry geometry, Eigen::EigenBase<X> const& start,
                Cost const& cost, Gradient const& gradient,
                std::string_view name_of_start = "the starting point")
      : operation_(operation),
        geometry_(geometry),
        point_(evaluated<T>(start)),
        cost_([&cost](Matrix const& point) -> double { return cost(point); }),
        gradient_(returning_matrix<T>(gradient)) {
    require_basis<T>(operation, name_of_start, ccnn::view_of(point_));
    // A start that was rounded could cost less than any point, and then no step would be taken.
    orthonormalise(backend_, batch_of_one(point_));
  }

  Solution<T> by_conjugate_gradient(ConjugateGradientOptions const& options,
                                    Watcher const& watcher) {
    return solution(conjugate_gradient(backend_, manifold(), batch_of_one(point_), cost(), options,
                                       showing(watcher)));
  }

  Solution<T> by_lbfgs(LbfgsOptions const& options, Watcher const& watcher) {
    return solution(
        lbfgs(backend_, manifold(), batch_of_one(point_), cost(), options, showing(watcher)));
  }

  Solution<T> by_trust_region(TrustRegionOptions const& options, Watcher const& watcher) {
    return solution(trust_region(backend_, manifold(), batch_of_one(point_), cost(), options,
                                 showing(watcher)));
  }

  Solution<T> by_trust_region(Hessian const& hessian, TrustRegionOptions const& options,
                              Watcher const& watcher) {
    auto const batched = [&](Given at, Given tangent, Result result) {
      write("the Hessian's result", hessian(read(at), read(tangent)), result);
    };
    return solution(on_manifold<T>(geometry_, [&](auto const& chosen) {
      return trust_region(backend_, chosen, batch_of_one(point_), cost(), batched, options,
                          showing(watcher));
    }));
  }

  GradientCheck checked() {
    return check_gradient(backend_, manifold(), batch_of_one(point_), cost());
  }

 private:
  [[nodiscard]] ccnn::Manifold<ccnn::Cpu, T> const& manifold() const {
    if (geometry_ == Geometry::stiefel) return stiefel_manifold<ccnn::Cpu, T>;
    return grassmann_manifold<ccnn::Cpu, T>;
  }

  std::function<double(Given, Result)> cost() {
    return [this](Given at, Result gradient) {
      Matrix const point = read(at);
      double const value = cost_(point);
      write("the gradient", gradient_(point), gradient);
      return value;
    };
  }

  std::function<bool(Minimum const&)> showing(Watcher const& watcher) const {
    return [this, &watcher](Minimum const& so_far) {
      return !watcher.empty() && watcher.stops_at(solution(so_far));  // A solution is a copy.
    };
  }

  Matrix read(Given source) {
    Matrix matrix(point_.rows(), point_.cols());
    ccnn::assign(backend_, batch_of_one(matrix), source);
    return matrix;
  }

  void write(std::string_view name, Matrix const& matrix, Result target) {
    require_shape(operation_, name, shape_of(matrix), shape_of(point_), "the point",
                  shape_of(point_));
    ccnn::assign(backend_, target, batch_of_one(matrix));
  }

  [[nodiscard]] Solution<T> solution(Minimum const& minimum) const { return {point_, minimum}; }

  std::string_view operation_;
  Geometry geometry_;
  ccnn::Cpu backend_{{.threads = 1}};
  Matrix point_;
  std::function<double(Matrix const&)> cost_;
  std::function<Matrix(Matrix const&)> gradient_;
};

}  // namespace detail::inline CCNN_ISA

inline namespace CCNN_ISA {

/// A local minimum of cost(x) near `start` (c × k), by conjugate gradients. gradient(x) returns the
/// Euclidean gradient (c × k). On Grassmann, the cost must depend only on the span of x.
template <class X, class Cost, class Gradient>
[[nodiscard]] Solution<detail::ScalarOf<X>> conjugate_gradient(
    Geometry geometry, Eigen::EigenBase<X> const& start, Cost const& cost, Gradient const& gradient,
    ConjugateGradientOptions const& options = {},
    Callback<Solution<detail::ScalarOf<X>>> const& callback = {}) {
  return detail::MatrixProblem<detail::ScalarOf<X>>("conjugate_gradient", geometry, start, cost,
                                                    gradient)
      .by_conjugate_gradient(options, callback);
}

/// A local minimum of cost(x) near `start` (c × k), by L-BFGS. gradient(x) returns the Euclidean
/// gradient (c × k). On Grassmann, the cost must depend only on the span of x.
template <class X, class Cost, class Gradient>
[[nodiscard]] Solution<detail::ScalarOf<X>> lbfgs(
    Geometry geometry, Eigen::EigenBase<X> const& start, Cost const& cost, Gradient const& gradient,
    LbfgsOptions const& options = {},
    Callback<Solution<detail::ScalarOf<X>>> const& callback = {}) {
  return detail::MatrixProblem<detail::ScalarOf<X>>("lbfgs", geometry, start, cost, gradient)
      .by_lbfgs(options, callback);
}

/// A local minimum of cost(x) near `start` (c × k), by the trust-region method. gradient(x) returns
/// the Euclidean gradient (c × k), and the Hessian comes from its differences. On Grassmann, the
/// cost must depend only on the span of x.
template <class X, class Cost, class Gradient>
[[nodiscard]] Solution<detail::ScalarOf<X>> trust_region(
    Geometry geometry, Eigen::EigenBase<X> const& start, Cost const& cost, Gradient const& gradient,
    TrustRegionOptions const& options = {},
    Callback<Solution<detail::ScalarOf<X>>> const& callback = {}) {
  return detail::MatrixProblem<detail::ScalarOf<X>>("trust_region", geometry, start, cost, gradient)
      .by_trust_region(options, callback);
}

/// The same with your own Hessian: hessian(x, h) returns the derivative (c × k) of the Euclidean
/// gradient at x along h.
template <class X, class Cost, class Gradient, class Hessian>
  requires(!std::same_as<Hessian, TrustRegionOptions>)
[[nodiscard]] Solution<detail::ScalarOf<X>> trust_region(
    Geometry geometry, Eigen::EigenBase<X> const& start, Cost const& cost, Gradient const& gradient,
    Hessian const& hessian, TrustRegionOptions const& options = {},
    Callback<Solution<detail::ScalarOf<X>>> const& callback = {}) {
  using T = detail::ScalarOf<X>;
  static_assert(std::invocable<Hessian const&, Eigen::MatrixX<T> const&, Eigen::MatrixX<T> const&>,
                "trust_region: the Hessian must take (x, h). A callback comes after the options, "
                "which may be {}");
  return detail::MatrixProblem<T>("trust_region", geometry, start, cost, gradient)
      .by_trust_region(detail::returning_matrix<T>(hessian), options, callback);
}

/// How far the tangent part of gradient(x) is from central differences of cost(x), at `point`
/// (c × k). Where it is too small to judge, as at a minimum, a point nearby is checked too. It
/// calls both a few hundred times.
template <class X, class Cost, class Gradient>
[[nodiscard]] GradientCheck check_gradient(Geometry geometry, Eigen::EigenBase<X> const& point,
                                           Cost const& cost, Gradient const& gradient) {
  return detail::MatrixProblem<detail::ScalarOf<X>>("check_gradient", geometry, point, cost,
                                                    gradient, "the point")
      .checked();
}

}  // namespace CCNN_ISA
}  // namespace grassmann
