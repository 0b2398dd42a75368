#include <vector>

#include "ccnn/backend/cpu/eigen.hpp"
#include "ccnn/core/detail/divisor.hpp"
#include "support/helpers.hpp"

namespace ccnn::testing {
namespace {

template <class A, class C>
concept Addable = requires(A&& a, C&& c) { std::forward<A>(a) + std::forward<C>(c); };

template <class A>
concept Viewable = requires(A&& a) { std::forward<A>(a).view(); };

TEST_CASE("a temporary tensor cannot enter an expression or a view") {
  using Matrix = Tensor<float, 2>;
  CHECK(Addable<Matrix&, Matrix const&>);
  CHECK_FALSE(Addable<Matrix, Matrix&>);
  CHECK_FALSE(Addable<float, Matrix>);
  CHECK(Viewable<Matrix&>);
  CHECK_FALSE(Viewable<Matrix>);
  CHECK_FALSE(std::is_convertible_v<Matrix, View<float const, 2>>);
  CHECK_FALSE(std::is_assignable_v<Matrix&, View<float, 2>>);
}

TEST_CASE("views slice, transpose and reshape without a copy") {
  auto matrix = filled<float>(Shape{2, 3}, {0, 1, 2, 3, 4, 5});
  auto const view = matrix.view();
  CHECK(view.transposed()(2, 1) == 5);
  CHECK(view.slice(1, 1, 2)(1, 0) == 4);
  CHECK(view[1](2) == 5);
  CHECK(view.reshaped(3, 2)(1, 1) == 3);
  CHECK(&view.repeated(4)(3, 1, 1) == &matrix(1, 1));
  check_mentions(message_of<ShapeError>([&] { return view.transposed().flat(); }), {"not dense"});
  check_mentions(message_of<ShapeError>([&] { return view.reshaped(4, 2); }), {"(2, 3)", "(4, 2)"});
  check_mentions(message_of<ShapeError>([&] { return view.slice(1, 2, 2); }), {"axis 1", "(2, 3)"});
}

TEST_CASE("a view wraps a span or an Eigen matrix") {
  std::vector<double> values{1, 2, 3, 4, 5, 6};
  CHECK(View<double, 2>(std::span(values), {3, 2})(2, 0) == 5);
  CHECK_THROWS_AS((View<double, 2>(std::span(values), {4, 2})), ShapeError);

  Eigen::MatrixXf matrix = Eigen::MatrixXf::Zero(3, 4);
  view_of(matrix)(1, 2) = 7;
  CHECK(matrix(1, 2) == 7);
  auto block = matrix.block(1, 1, 2, 2);
  CHECK(view_of(block)(0, 1) == 7);
}

TEST_CASE("offsets past 2^31 are right") {
  constexpr Index side = 70000;
  auto const memory =
      detail::allocate_on_host(side * side);  // What is never touched costs nothing.
  View<char, 2> const view(reinterpret_cast<char*>(memory.get()), {side, side});
  int const last = side - 1;
  CHECK(view.size() == 4'900'000'000);
  CHECK(&view(last, last) - view.data() == 4'899'999'999);
  Reference host;
  assign(host, view.slice(1, last, 1).slice(0, last - 2, 3), 9);
  CHECK(view.flat()(4'899'999'999) == 9);
}

TEST_CASE("a shape that overflows is refused before anything is allocated") {
  constexpr Index huge = Index{1} << 32;
  check_mentions(message_of<ShapeError>([] { return Tensor<float, 2>({huge, huge}); }),
                 {"too large"});
  check_mentions(message_of<ShapeError>([] { return Tensor<float, 3>({0, huge, huge}); }),
                 {"too large"});
  check_mentions(message_of<ShapeError>([] { return Tensor<float, 2>({3, -1}); }), {"negative"});
}

TEST_CASE("random streams have the right moments and do not depend on each other") {
  constexpr Index draws = 100000;
  Random const first = Random(1).fork("weight");
  Random const second = Random(1).fork("weighs");
  double mean = 0;
  double variance = 0;
  double covariance = 0;
  for (Index i = 0; i < draws; ++i) {
    mean += double{first.uniform(i)} / draws;
    variance += first.normal(i) * first.normal(i) / draws;
    covariance += first.normal(i) * second.normal(i) / draws;
  }
  CHECK(std::abs(mean - 0.5) < 0.004);
  CHECK(std::abs(variance - 1) < 0.02);
  CHECK(std::abs(covariance) < 0.015);
  CHECK(Random(1).bits(0) != Random(2).bits(0));
}

TEST_CASE("a Divisor divides as the operator does, also around 2^31") {
  for (Index trial = 0; trial < 2000; ++trial) {
    Random const random = Random(1).fork(trial);
    Index const power = Index{1} << trial % 34;
    Index const value = trial % 3 == 0 ? power + trial % 2 : 1 + random.below(power, 0);
    Index const last_multiple = (INT32_MAX - 1) / value * value;
    for (Index const dividend : {Index{0}, value - 1, value, std::max<Index>(last_multiple - 1, 0),
                                 last_multiple, Index{INT32_MAX}, random.below(4 * power, 1)}) {
      auto const parts = detail::Divisor(value).split(dividend);
      REQUIRE(parts.quotient == dividend / value);
      REQUIRE(parts.remainder == dividend % value);
    }
  }
}

}  // namespace
}  // namespace ccnn::testing
