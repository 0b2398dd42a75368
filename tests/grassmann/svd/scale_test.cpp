// Pooling at any scale and offset of the map, and any scale of the incoming gradients.
#include "grassmann/svd/detail/packed.hpp"
#include "support/pooling_checks.hpp"
#include "support/scale_checks.hpp"

namespace ccnn::testing {
namespace {

using GenericDouble = Way<double, grassmann::GramEigen<>>;
using RotatedFloat = Way<float, grassmann::Jacobi<float>>;
using RotatedDouble = Way<double, grassmann::Jacobi<float>>;

TEST_CASE_TEMPLATE("the gradient of pooling is right at every scale at which it fits", W,
                   TunedFloat, TunedDouble, GenericFloat, GenericDouble, RotatedFloat,
                   RotatedDouble) {
  using T = typename W::T;
  using Solver = typename W::Solver;
  B backend = make_backend();
  for (Shape<2> const shape : {Shape{5, 9}, Shape{9, 5}, Shape{14, 15}}) {
    for (int const fall : {1, 8}) {  // The second makes the gradient 2^16 times the first's.
      KnownMap const known(shape[0], shape[1], {1, std::ldexp(1, -fall), std::ldexp(1, -2 * fall)});
      Matrix const map = converted<double>(converted<T>(known.map));
      Matrix const weights = coarse_normal(Shape{shape[0], 3}, 1);
      Matrix const expected = column_gradient<T, Solver>(backend, map, weights);
      for (int const of_map : exponents<T>) {
        for (int const of_result : {-reach<T>, 0, reach<T>}) {
          int const of_weights = of_result - 2 * fall + of_map;
          if (!fits<T>(of_weights)) continue;
          INFO(shape, ", falling by 2^", fall, ", at 2^", of_map, " and 2^", of_weights);
          Matrix const found = column_gradient<T, Solver>(backend, shifted<double>(map, of_map),
                                                          shifted<double>(weights, of_weights));
          CHECK(difference(shifted<double>(found, of_map - of_weights), expected) <
                std::ldexp(tolerance<T>, 2 * fall - 6) + tolerance<T>);
        }
      }
    }
  }
}

TEST_CASE_TEMPLATE("a tiny map with a small singular value has a huge gradient, and not NaN", W,
                   TunedFloat, TunedDouble, GenericFloat, GenericDouble, RotatedDouble) {
  using T = typename W::T;
  B backend = make_backend();
  double const scale = std::same_as<T, float> ? 1e-30 : 1e-300;
  Matrix const map = filled<double>(Shape{3, 2}, {scale, 0, 0, 1e-5 * scale, 0, 0});
  Matrix const weights = filled<double>(map.shape(), {0, 0, 0, 0, 0, 1});
  CHECK(difference(column_gradient<T, typename W::Solver>(backend, map, weights),
                   weights * (1e5 / scale)) < tolerance<T>);
}

TEST_CASE_TEMPLATE("a map of denormal numbers has its subspace and its gradient", W, TunedFloat,
                   TunedDouble, GenericFloat, RotatedDouble) {
  using T = typename W::T;
  using Solver = typename W::Solver;
  using Limits = std::numeric_limits<T>;
  constexpr int lowest = Limits::min_exponent - Limits::digits + 6;  // Sixty-fourths stay exact.
  B backend = make_backend();
  for (Shape<2> const shape : {Shape{5, 9}, Shape{9, 5}}) {
    Matrix const map = coarse_normal(shape, 2);
    Matrix const faint = shifted<double>(map, lowest);
    auto const pooled = pool<T, Solver>(backend, faint, 2);
    CHECK(pooled.status == Status::ok);
    CHECK(difference(pooled.basis, pool_by_reference(map, 2).basis) < tolerance<T>);
    Matrix const weights = coarse_normal(Shape{shape[0], 2}, 3);
    Matrix const found = column_gradient<T, Solver>(backend, faint, shifted<double>(weights, -90));
    CHECK(difference(shifted<double>(found, lowest + 90),
                     column_gradient<T, Solver>(backend, map, weights)) < 5 * tolerance<T>);
  }
}

TEST_CASE_TEMPLATE("the singular values and their gradient are right at every scale", T, float,
                   double) {
  using Solver = TunedSolver<B>;
  B backend = make_backend();
  KnownMap const known(7, 4, {3, 2, 1});
  Matrix const expected =  // The gradient of σ₁ + σ₂.
      product(known.left.view().slice(1, 0, 2), known.right.view().slice(1, 0, 2).transposed());
  for (int const of_map : exponents<T>) {
    for (int const of_gradient : {-reach<T>, 0, reach<T>}) {
      Workspace memory(backend);
      auto const maps = upload(backend, shifted<T>(known.map.view().repeated(1), of_map));
      auto const bases = memory.template take<T>(1, 7, 2);
      auto const values = memory.template take<T>(1, 2);
      auto const rows =
          memory.template take<double>(1, grassmann::detail::packed_size<Solver>(maps.shape(), 2));
      grassmann::detail::pool_packed<Solver>(backend, maps, bases, values,
                                             memory.template take<Status>(1).data(), rows);
      CHECK(difference(shifted<double>(download(backend, values), -of_map),
                       filled<double>(values.shape(), {3, 2})) < tolerance<T>);
      auto const none = zeros<T>(backend, bases.shape());
      auto const gradient = memory.template take<T>(maps.shape());
      assign(backend, values, std::ldexp(1, of_gradient));
      grassmann::detail::pool_packed_backward<Solver>(backend, maps, bases, rows, none, values,
                                                      gradient);
      CHECK(difference(shifted<double>(download(backend, gradient[0]), -of_gradient), expected) <
            tolerance<T>);
    }
  }
}

TEST_CASE_TEMPLATE("an offset on one row of a double map costs no more than its conditioning", W,
                   TunedDouble, GenericDouble) {
  B backend = make_backend();
  Reference host;
  for (int trial = 0; trial < 24; ++trial) {
    double const offset = std::pow(10, 4 + trial % 8);
    CAPTURE(offset);
    Matrix map = normal<double>(Shape{7, 13}, static_cast<std::uint64_t>(trial));
    assign(host, map.view()[2], map.view()[2] + offset);
    MatrixView const given = trial < 16 ? map.view() : map.view().transposed();
    Workspace memory(host);
    auto const values = grassmann::detail::jacobi_svd<double>(given.repeated(1), memory).values;
    double const allowed =
        100 * detail::epsilon<double> * values(0, 0, 0) / (values(0, 0, 2) - values(0, 0, 3));
    auto const expected = pool<double, grassmann::Jacobi<>>(host, given, 3);
    auto const pooled = pool<double, typename W::Solver>(backend, given, 3);
    CHECK(pooled.status == Status::ok);
    CHECK(subspace_error(pooled, projector(expected.basis)) < allowed);
    CHECK(difference(pooled.gradient, expected.gradient) < allowed);
  }
}

TEST_CASE("a steep double map is tied or of too low a rank only as its own precision says") {
  B backend = make_backend();
  for (Shape<2> const shape : {Shape{12, 30}, Shape{30, 12}}) {
    auto const status = [&](std::vector<double> values) {
      KnownMap const known(shape[0], shape[1], std::move(values));
      return pool<double, TunedSolver<B>>(backend, known.map, 2).status;
    };
    CHECK(status({1, 1e-12, 1e-13}) == Status::ok);
    CHECK(status({1, 1e-9, 1e-9}) == Status::tied);
    CHECK(status({1, 0.2, 0.2}) == Status::tied);
    CHECK(status({1, 1e-17}) == Status::rank_deficient);
  }
}

}  // namespace
}  // namespace ccnn::testing
