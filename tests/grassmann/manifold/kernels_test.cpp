// The CPU's kernels against the generic operations in double: singly and in groups, in both
// layouts, and on input for which they must not give up.
#include <array>
#include <numbers>

#include "grassmann/manifold/mean.hpp"
#include "support/pooling_checks.hpp"

namespace ccnn::testing {
namespace {

using Batch = Tensor<double, 3>;
using Shape4 = std::array<Index, 4>;
using grassmann::Geometry;

/// In a layout of its own, with the values that T can hold.
template <class T>
struct Stored {
  Tensor<T, 3> tensor;
  View<T, 3> view;

  Stored(Shape<3> shape, bool by_columns)
      : tensor(by_columns ? Shape{shape[0], shape[2], shape[1]} : shape),
        view(by_columns ? tensor.view().transposed() : tensor.view()) {}

  Stored(Batch const& values, bool by_columns) : Stored(values.shape(), by_columns) {
    Reference host;
    assign(host, view, values);
  }
};

template <class T>
struct KernelTrial {
  Shape<3> shape;
  bool by_columns;
  double length;  ///< Of the steps, for each column.
  Cpu backend = Cpu({.threads = 2});
  Reference host{};

  Batch tangent(Geometry geometry, Batch const& points, std::uint64_t seed) {
    Batch result = normal<double>(shape, seed);
    grassmann::detail::TangentPart{geometry, true}(host, result.view(), points, result);
    return converted<double>(result * (length / std::sqrt(static_cast<double>(shape[1]))));
  }

  /// The error is at most so many roundings.
  template <class... Arguments>
  void check(std::string const& name, auto operation, Shape<3> results, double roundings,
             Arguments const&... arguments) {
    CAPTURE(name);
    Batch expected(results);
    operation(host, expected.view(),
              Stored<double>(converted<double>(converted<T>(arguments)), false).view...);
    Stored<T> const found(results, by_columns);
    std::atomic<int> given_up = 0;
    grassmann::detail::dense::for_each_sample<T>(
        backend,
        [&](auto const&... all) { return grassmann::detail::dense::compute(operation, all...); },
        [&](Cpu& /*own*/, Index /*n*/) { ++given_up; }, found.view,
        View<T const, 3>(Stored<T>(arguments, by_columns).view)...);
    CHECK(given_up == 0);
    Batch const widened = converted<double>(found.view);
    CHECK(largest(widened - expected) / detail::epsilon<T> <
          roundings * std::max(1.0, largest(expected)));
  }

  void run() {
    using namespace grassmann::detail;
    using grassmann::Retraction;
    Batch x(shape);
    Batch y(shape);
    random_points(host, x.view(), Random(1));
    Batch const any = normal<double>(shape, 2);
    for (auto const geometry : {Geometry::stiefel, Geometry::grassmann}) {
      Batch const h = tangent(geometry, x, 3);
      check("projection", TangentPart{geometry, true}, shape, 32, x, any);
      check("Hessian", RiemannianHessian{geometry}, shape, 32, x, any, h, x);
      check("qr", Step<Retraction::qr>{geometry}, shape, 32, x, h);
      check("polar", Step<Retraction::polar>{geometry}, shape, 64, x, h);
      check("Cayley", Step<Retraction::cayley>{geometry}, shape, 64, x, h);
      check("exp", Step<Retraction::exp>{geometry}, shape, 128, x, h);
      Step<Retraction::exp>{geometry}(host, y.view(), x,
                                      Stored<double>(converted<double>(h / 3), false).view);
    }
    Shape<3> const numbers{shape[0], 1, 1};
    Batch const h = tangent(Geometry::grassmann, x, 4);
    Batch const other = tangent(Geometry::grassmann, x, 5);
    check("transport", ParallelTransport{}, shape, 64, x, h, other);
    check("log", Logarithm{}, shape, 128, x, y);
    check("geodesic", PointOnGeodesic{0.3}, shape, 64, x, y);
    check("gradient", ProjectionGradient{}, shape, 32, x, y);
    check("inner product", InnerProduct{}, numbers, 16, any, any);
    check("norm", Norm{}, numbers, 16, any);
    if (shape[2] == shape[1]) return;  // The sines are only rounding.
    for (int round = 0; round < 2; ++round) {
      check("angles", PrincipalAngles{}, shape.with(1, 1), 32, x, y);
      check("geodesic distance", GeodesicDistance{}, numbers, 64, x, y);
      check("projection distance", ProjectionDistance{}, numbers, 128, x, y);
      random_points(host, y.view(), Random(6));
    }
    // Nearly equal columns take several passes.
    double const spread = std::min(length, 1.0);
    Batch const column = normal<double>(shape.with(2, 1), 7);
    Batch const skewed = converted<double>(column + spread * x);
    check("orthonormalise", Orthonormalisation{}, shape, 64 * std::sqrt(shape[1]) / spread, skewed);
  }
};

TEST_CASE_TEMPLATE("the CPU's geometry agrees with the generic one", T, float, double) {
  for (Shape<3> const shape :
       {Shape{1, 2, 1}, Shape{21, 3, 2}, Shape{18, 3, 3}, Shape{17, 9, 5}, Shape{2, 150, 1},
        Shape{1, 131, 3}, Shape{2, 20, 13}, Shape{1, 67, 2}, Shape{1, 70, 4}, Shape{1, 70, 27}}) {
    for (double const length : {0.01, 1.5}) {
      for (bool const by_columns : {false, true}) {
        INFO(shape, " with steps of ", length, std::string(by_columns ? ", by columns" : ""));
        KernelTrial<T>{shape, by_columns, length}.run();
      }
    }
  }
}

TEST_CASE_TEMPLATE("thin products agree with the plain one in every layout", T, float, double) {
  Random const random(1);
  for (Index trial = 0; trial < 160; ++trial) {
    auto const side = [&](Index which, double most) {
      return static_cast<Index>(std::pow(most, random.uniform(3 * trial + which)));
    };
    Index const rows = side(0, trial % 3 == 0 ? 400 : 40);
    Index const columns = side(1, trial % 3 == 1 ? 400 : 40);
    Index const depth = side(2, trial % 3 == 2 ? 3000 : 40);
    INFO(rows, "×", depth, "×", columns, " in trial ", trial);
    Batch const a = normal<double>(Shape{1, rows, depth}, 1);
    Batch const b = normal<double>(Shape{1, depth, columns}, 2);
    Batch expected = normal<double>(Shape{1, rows, columns}, 3);
    Stored<T> const addend(expected, (trial & 4) != 0);
    Stored<T> const found(expected.shape(), (trial & 4) != 0);
    grassmann::detail::dense::multiply(Stored<T>(a, (trial & 1) != 0).view[0],
                                       Stored<T>(b, (trial & 2) != 0).view[0], found.view[0], -2,
                                       addend.view.data());
    Reference host;
    matmul(host, a, b, expected.view(), {.scale = -2, .accumulate = true});
    CHECK(difference(converted<double>(found.view), expected) < 64 * detail::epsilon<T>);
  }
}

TEST_CASE_TEMPLATE("each way to all pairs agrees with the generic one", T, float, double) {
  Cpu backend({.threads = 3});
  Reference host;
  // By projectors, by cosines, and pair by pair, with the longer batch on either side.
  for (auto const [n, m, c, k] :
       {Shape4{70, 210, 7, 6}, {90, 5, 33, 2}, {4, 220, 9, 1}, {2, 19, 6, 3}}) {
    Batch a({n, c, k});
    Batch b({m, c, k});
    grassmann::detail::random_points(host, a.view(), Random(1));
    grassmann::detail::random_points(host, b.view(), Random(2));
    Matrix expected({n, m});
    grassmann::pairwise_projection_distances(host, a, b, expected.view());
    for (bool const by_columns : {false, true}) {
      INFO(a.shape(), std::string(by_columns ? " by columns" : ""));
      Tensor<T, 2> found({n, m});
      grassmann::pairwise_projection_distances(backend, Stored<T>(a, by_columns).view,
                                               Stored<T>(b, by_columns).view, found.view());
      Matrix const widened = converted<double>(found);
      CHECK(largest(widened - expected) < 32 * detail::epsilon<T>);
    }
  }
}

TEST_CASE_TEMPLATE("angles keep their digits when they repeat, vanish or are right", T, float,
                   double) {
  constexpr double right = std::numbers::pi / 2;
  Cpu backend;
  for (auto const& angles :
       {std::vector{0.0, 0.0, 1e-5, 0.3, 0.3, 0.3, 1.0, right - 1e-5, right, right},
        std::vector(6, 0.5), std::vector{1e-6, 1e-4, 1e-2, 1e-2, 0.1}}) {
    auto const k = std::ssize(angles);
    Matrix const axes = random_basis(2 * k + 1, 2 * k, 1);
    Matrix mixed({2 * k, k});
    for (Index j = 0; j < k; ++j) {
      mixed(j, j) = std::cos(angles.data()[j]);
      mixed(k + j, j) = std::sin(angles.data()[j]);
    }
    Tensor<T, 3> others({24, 2 * k + 1, k});
    for (Index n = 0; n < others.extent(0); ++n) {
      Matrix const turn = random_basis(k, k, 2 + static_cast<std::uint64_t>(n));
      Matrix const weights = product(mixed, turn);
      Matrix const other = product(axes, weights);
      assign(backend, others.view()[n], other);
    }
    auto const a = converted<T>(axes.view().slice(1, 0, k));
    for (Index const count : {1, 24}) {  // Singly, and in groups.
      Tensor<T, 2> found({24, k});
      for (Index n = 0; n < 24; n += count)
        grassmann::principal_angles(backend, a.view().repeated(count),
                                    others.view().slice(0, n, count),
                                    found.view().slice(0, n, count));
      Matrix const widened = converted<double>(found);
      for (Index n = 0; n < 24; ++n) CHECK(std::is_sorted(&found(n, 0), &found(n, 0) + k));
      CHECK(largest(widened - view_of(angles)) < 24 * detail::epsilon<T>);
    }
  }
}

TEST_CASE("a very long matrix of two levels comes out orthonormal") {
  Cpu backend;
  for (Index const k : {1, 3}) {
    Tensor<float, 3> matrix({1, 300000, k});
    for (Index i = 0; i < matrix.size(); ++i) matrix.data()[i] = i % 7 < 3 ? 0.3F : 1.1F;
    grassmann::orthonormalise(backend, matrix.view());
    CHECK(drift(converted<double>(matrix.view()[0])) < 2e-5);
  }
}

TEST_CASE("a sample that the kernel gives up on does not disturb its group") {
  Cpu backend;
  Reference host;
  Batch matrices = normal<double>(Shape{19, 5, 2}, 1);
  for (Index i = 0; i < 5; ++i) {
    matrices(2, i, 1) = 2 * matrices(2, i, 0);
    matrices(7, i, 0) *= 1e-200;
    matrices(18, i, 0) = matrices(18, i, 1) = 0;
  }
  Batch expected = converted<double>(matrices);
  grassmann::orthonormalise(host, expected.view());
  matrices(0, 0, 0) = NAN;
  grassmann::orthonormalise(backend, matrices.view());
  CHECK(std::isnan(matrices(0, 0, 0)));
  CHECK(difference(matrices.view().slice(0, 1, 18), expected.view().slice(0, 1, 18)) < 1e-13);
}

}  // namespace
}  // namespace ccnn::testing
