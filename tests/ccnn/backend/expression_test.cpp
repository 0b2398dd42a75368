#include "support/backend_under_test.hpp"
#include "support/helpers.hpp"

namespace ccnn::testing {
namespace {

TEST_CASE_TEMPLATE("expressions broadcast and reduce", T, float, double) {
  B backend = make_backend();
  auto const a = upload(backend, filled<T>(Shape{2, 3}, {1, 2, 3, 4, 5, 6}));
  auto const row = upload(backend, filled<T>(Shape{3}, {10, 20, 30}));
  auto const check = [&](auto const& expression, Shape<2> shape,
                         std::initializer_list<double> values) {
    CHECK(difference(download(backend, expression), filled<T>(shape, values)) < tolerance<T>);
  };
  check(2 * a - row, {2, 3}, {-8, -16, -24, -2, -10, -18});
  check(a - mean<1>(a), {2, 3}, {-1, 0, 1, -1, 0, 1});
  check(sum<0>(squared(a)), {1, 3}, {17, 29, 45});
  check(max<1>(-a), {2, 1}, {-1, -4});
  check(sum<0>(sum<1>(a * row)), {1, 1}, {460});
  check(maximum(a.view().transposed(), 3) / 2, {3, 2}, {1.5, 2, 1.5, 2.5, 1.5, 3});
  check(log(exp(sqrt(abs(-a * a)))), {2, 3}, {1, 2, 3, 4, 5, 6});
  CHECK(total(backend, a + 1) == 27);
  CHECK(std::same_as<typename decltype(0.5 * a)::Value, T>);
}

TEST_CASE_TEMPLATE("large strided assignments match the reference", T, float, double) {
  B backend = make_backend();
  auto const source = normal<T>(Shape{7, 53, 231}, 1);
  auto const on_backend = upload(backend, source);
  CHECK(difference(download(backend, on_backend.view().transposed(0, 2) * 3),
                   converted<T>(source.view().transposed(0, 2) * 3)) == 0);
}

TEST_CASE("an expression keeps its subexpressions alive") {
  B backend = make_backend();
  auto const a = upload(backend, filled<float>(Shape{2}, {1, 2}));
  auto const expression = [&] { return (a + 1) * (a.view() - 3); }();
  CHECK(total(backend, expression) == -7);
}

TEST_CASE("an assignment that overlaps its source is right or refused") {
  B backend = make_backend();
  auto a = upload(backend, filled<float>(Shape{2, 2}, {1, 2, 3, 4}));
  auto const flat = a.view().flat();
  CHECK_THROWS_AS(assign(backend, a, a.view().transposed()), ShapeError);
  CHECK_THROWS_AS(assign(backend, a, a - mean<0>(a)), ShapeError);
  CHECK_THROWS_AS(assign(backend, a, a + a.view()[0]), ShapeError);
  CHECK_THROWS_AS(assign(backend, flat.slice(0, 1, 3), flat.slice(0, 0, 3)), ShapeError);
  CHECK_THROWS_AS(matmul(backend, a, a, a.view()), ShapeError);
  assign(backend, a, a * a);
  assign(backend, a.view()[0], a.view()[1] + a.view()[0]);
  CHECK(difference(download(backend, a), filled<float>(Shape{2, 2}, {10, 20, 9, 16})) == 0);
}

TEST_CASE("shape errors name the operation and both shapes") {
  B backend = make_backend();
  auto a = zeros<float>(backend, Shape{2, 3});
  auto c = zeros<float>(backend, Shape{4, 5});
  check_mentions(message_of<ShapeError>([&] { return a + c; }), {"+", "(2, 3)", "(4, 5)"});
  check_mentions(message_of<ShapeError>([&] { assign(backend, a, c); }),
                 {"assign", "(2, 3)", "(4, 5)"});
  check_mentions(message_of<ShapeError>([&] { matmul(backend, a, c, a.view()); }),
                 {"matmul", "(2, 3)", "(4, 5)"});
}

}  // namespace
}  // namespace ccnn::testing
