// Inputs on which other implementations of pooling go wrong.
#include <limits>

#include "support/pooling_checks.hpp"

namespace ccnn::testing {
namespace {

TEST_CASE_TEMPLATE("ties on either side of the cut are harmless", W, TunedFloat, TunedDouble,
                   GenericFloat) {
  using T = typename W::T;
  B backend = make_backend();
  Matrix const map = diagonal({2, 2, 1, 0, 0});
  Matrix weights({5, 5});
  weights(0, 2) = 1;
  Matrix expected({5, 5});
  expected(0, 2) = 1.0 / 3;
  expected(2, 0) = 2.0 / 3;
  auto const pooled = pool<T, typename W::Solver>(backend, map, 2, weights.view());
  CHECK(pooled.status == Status::ok);
  CHECK(difference(pooled.gradient, expected) < tolerance<T>);
}

TEST_CASE_TEMPLATE("with dead channels the gradient matches finite differences", W, TunedFloat,
                   TunedDouble, GenericFloat) {
  using T = typename W::T;
  B backend = make_backend();
  for (Index const positions : {7, 15}) {
    Matrix map = normal<double>(Shape{10, positions}, 1);
    for (Index i = 0; i < map.size(); ++i)
      map.data()[i] = i / positions % 2 == 0 ? 0 : std::abs(map.data()[i]);
    Matrix const weights = normal<double>(Shape{10, 10}, 77);
    auto const loss = [&] {
      Reference host;
      auto const pooled = pool_by_reference(map, 3);
      Matrix const found = projector(pooled.basis);
      return total(host, found * weights);
    };
    Matrix numeric(map.shape());
    for (Index i = 0; i < map.size(); ++i) {
      double const original = std::exchange(map.data()[i], map.data()[i] + 1e-6);
      double const above = loss();
      map.data()[i] = original - 1e-6;
      numeric.data()[i] = (above - loss()) / 2e-6;
      map.data()[i] = original;
    }
    CHECK(difference(pool<T, typename W::Solver>(backend, map, 3).gradient, numeric) <
          1e-7 + 4 * tolerance<T>);
  }
}

TEST_CASE_TEMPLATE("a tie at the cut is reported and damped", W, TunedFloat, TunedDouble,
                   GenericFloat) {
  using T = typename W::T;
  B backend = make_backend();
  auto const check = [&](Matrix const& map) {
    auto const pooled = pool<T, typename W::Solver>(backend, map, 2);
    CHECK(pooled.status == Status::tied);
    CHECK(drift(pooled.basis) < tolerance<T>);
    CHECK(largest(pooled.gradient) < 20);
    CHECK(largest(pooled.gradient) > 0.01);
  };
  check(diagonal({2, 1, 1}));
  for (std::uint64_t seed = 0; seed < 12; ++seed)
    check(KnownMap(3 + Index(seed % 3) * 9, 3 + Index(seed % 4) * 7, {2, 1, 1}, seed).map);
}

TEST_CASE_TEMPLATE("a map of too low a rank is completed from the coordinate axes", W, TunedFloat,
                   TunedDouble, GenericFloat) {
  using T = typename W::T;
  B backend = make_backend();
  for (Shape<2> const shape : {Shape{6, 9}, Shape{9, 6}, Shape{40, 50}}) {
    CAPTURE(shape);
    Matrix const zero(shape);
    auto const of_zero = pool<T, typename W::Solver>(backend, zero, 4);
    CHECK(of_zero.status == Status::rank_deficient);
    CHECK(difference(of_zero.basis.view().slice(0, 0, 4), diagonal({1, 1, 1, 1})) == 0);
    CHECK(largest(of_zero.gradient) == 0);

    Matrix const ones = converted<double>(zero + 1);
    KnownMap const rank_two(shape[0], shape[1], {3, 1});
    for (Matrix const* map : {&ones, &rank_two.map}) {
      auto const pooled = pool<T, typename W::Solver>(backend, *map, 4);
      auto const expected = pool_by_reference(*map, 4);
      CHECK(pooled.status == Status::rank_deficient);
      CHECK(drift(pooled.basis) < tolerance<T>);
      CHECK(subspace_error(pooled, projector(expected.basis)) < tolerance<T>);
      CHECK(difference(pooled.gradient, expected.gradient) < 100 * tolerance<T>);
    }
  }
}

TEST_CASE_TEMPLATE("scale, repetition and the order of positions do not matter", W, TunedFloat,
                   TunedDouble, GenericFloat) {
  using T = typename W::T;
  using Limits = std::numeric_limits<T>;
  B backend = make_backend();
  for (Index const positions : {5, 20}) {
    Matrix const noise = normal<double>(Shape{8, positions}, 3);
    Matrix const map =
        converted<double>(1 + abs(noise) / largest(noise) * 0.99);  // From 1 to under 2.
    auto const expected = pool_by_reference(map, 3);
    Matrix const wanted = projector(expected.basis);
    for (double const scale :
         {double{Limits::min()}, 1e-30, -3.0, 1e30, double{Limits::max()} / 2}) {
      CAPTURE(scale);
      Matrix const scaled = converted<double>(scale * map);
      auto const pooled = pool<T, typename W::Solver>(backend, scaled, 3);
      CHECK(pooled.status == Status::ok);
      CHECK(subspace_error(pooled, wanted) < 20 * tolerance<T>);
      if (std::abs(std::log10(std::abs(scale))) < 31)
        CHECK(difference(scale * pooled.gradient, expected.gradient) < 50 * tolerance<T>);
    }
    Matrix twice({8, 2 * positions});
    Matrix reversed(map.shape());
    for (Index i = 0; i < 8; ++i) {
      for (Index j = 0; j < positions; ++j)
        twice(i, j) = twice(i, j + positions) = reversed(i, positions - 1 - j) = map(i, j);
    }
    CHECK(subspace_error(pool<T, typename W::Solver>(backend, twice, 3), wanted) <
          20 * tolerance<T>);
    CHECK(subspace_error(pool<T, typename W::Solver>(backend, reversed, 3), wanted) <
          20 * tolerance<T>);
  }
}

TEST_CASE_TEMPLATE("float keeps a subspace that its Gram matrix loses", W, TunedFloat,
                   GenericFloat) {
  B backend = make_backend();
  for (Shape<2> const shape : {Shape{24, 60}, Shape{60, 24}}) {
    KnownMap const known(shape[0], shape[1], {1, 0.1, 1e-3, 1e-4, 5e-5, 2e-5});
    auto const pooled = pool<float, typename W::Solver>(backend, known.map, 4);
    CHECK(pooled.status == Status::ok);
    CHECK(subspace_error(pooled, known.top_projector(4)) < 1e-3);
    CHECK(difference(pooled.gradient, pool_by_reference(known.map, 4).gradient) < 1e-2);
  }
}

TEST_CASE_TEMPLATE("a small gap between two kept values is not taken for a tie", W, TunedFloat,
                   GenericFloat) {
  B backend = make_backend();
  Matrix const map = diagonal({1, 0.0202, 0.02, 0.001});
  Matrix weights({4, 3});
  weights(2, 1) = 1;
  Matrix const gradient = column_gradient<float, typename W::Solver>(backend, map, weights);
  CHECK(gradient(2, 1) == doctest::Approx(0.0202 / (0.0202 * 0.0202 - 0.02 * 0.02)).epsilon(1e-4));
}

TEST_CASE_TEMPLATE("NaN or infinity is an error that names the sample", W, TunedFloat, TunedDouble,
                   GenericFloat) {
  using T = typename W::T;
  B backend = make_backend();
  for (T const bad : {T{NAN}, T{INFINITY}, -T{INFINITY}}) {
    for (Index const positions : {4, 37}) {
      auto maps = normal<T>(Shape{4, 6, positions}, 1);
      maps(2, 5, 3) = bad;
      auto const there = upload(backend, maps);
      TensorOn<B, T, 3> bases(backend, {4, 6, 2});
      check_mentions(message_of<NumericError>([&] {
                       grassmann::top_subspace<typename W::Solver>(backend, there, bases.view());
                     }),
                     {"sample 2", "NaN"});
      CHECK(std::isnan(total(backend, bases.view()[2])));
      CHECK(total(backend, squared(bases.view()[3])) == doctest::Approx(2));
    }
  }
}

TEST_CASE("a decomposition that outlives its workspace is refused") {
  B backend = make_backend();
  auto maps = zeros<float>(backend, Shape{1, 3, 3});
  auto bases = zeros<float>(backend, Shape{1, 3, 1});
  auto const forward = [&] {
    Workspace workspace(backend);
    return grassmann::top_subspace(backend, maps, bases.view(), workspace);
  }();
  check_mentions(
      message_of([&] { grassmann::top_subspace_backward(backend, forward, bases, maps.view()); }),
      {"workspace"});
}

TEST_CASE("an empty batch works, and too large a rank names both sizes") {
  B backend = make_backend();
  auto const none = zeros<float>(backend, Shape{0, 5, 7});
  auto const one = zeros<float>(backend, Shape{1, 5, 7});
  auto no_bases = zeros<float>(backend, Shape{0, 5, 2});
  auto too_wide = zeros<float>(backend, Shape{1, 5, 6});
  CHECK(grassmann::top_subspace(backend, none, no_bases.view()).empty());
  check_mentions(
      message_of<ShapeError>([&] { grassmann::top_subspace(backend, one, too_wide.view()); }),
      {"rank 6", "5 channels", "7 positions"});
  check_mentions(
      message_of<ShapeError>([&] { grassmann::top_subspace(backend, one, no_bases.view()); }),
      {"(0, 5, 2)", "(1, 5, 7)"});
}

TEST_CASE_TEMPLATE("70,000 matrices of 3×3" * doctest::test_suite("large"), W, TunedFloat,
                   GenericFloat) {
  constexpr Index count = 70000;
  B backend = make_backend();
  Tensor<float, 3> maps({count, 3, 3});
  Tensor<float, 3> expected({count, 3, 1});
  for (Index n = 0; n < count; ++n) {
    for (Index i = 0; i < 3; ++i) maps(n, i, i) = i == n % 3 ? 2 : 1;
    expected(n, n % 3, 0) = 1;
  }
  auto const there = upload(backend, maps);
  TensorOn<B, float, 3> bases(backend, expected.shape());
  grassmann::top_subspace<typename W::Solver>(backend, there, bases.view());
  CHECK(difference(download(backend, bases), expected) < tolerance<float>);
}

}  // namespace
}  // namespace ccnn::testing
