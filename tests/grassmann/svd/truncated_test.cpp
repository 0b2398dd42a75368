// The truncated SVD, against matrices that are built from their factors.
#include "grassmann/svd/truncated.hpp"

#include <functional>

#include "support/derivatives.hpp"

namespace ccnn::testing {
namespace {

struct Factors {
  Matrix u;
  Matrix values;  ///< (1, k)
  Matrix v;
};

struct FoundSvd : Factors {
  Status status;
  Matrix gradient;
};

using SvdGradients = std::function<Factors(Factors const&)>;

/// The matrix is the middle one of three, and lies by columns if `by_columns`.
template <class T>
FoundSvd svd_in(B& backend, Operand matrix, Index k, SvdGradients const& gradients = {},
                bool by_columns = false) {
  constexpr Index count = 3;
  auto const stored =
      upload(backend,
             converted<T>((by_columns ? matrix.transposed() : MatrixView(matrix)).repeated(count)));
  Workspace memory(backend);
  auto const take = [&](Index rows, Index columns) {
    return by_columns ? memory.template take<T>(count, columns, rows).transposed()
                      : memory.template take<T>(count, rows, columns);
  };
  auto const u = take(matrix.extent(0), k);
  auto const v = take(matrix.extent(1), k);
  auto const values = memory.template take<T>(count, k);
  auto const forward = grassmann::truncated_svd(
      backend, by_columns ? stored.view().transposed() : stored.view(), u, values, v, memory);
  auto const here = [&](auto view) { return converted<double>(download(backend, view)); };
  FoundSvd found{{here(u[1]), here(values.slice(0, 1, 1)), here(v[1])},
                 grassmann::read_status(backend, forward)[1],
                 {}};
  if (!gradients) return found;
  Factors const incoming = gradients(found);
  auto const of_u = upload(backend, converted<T>(incoming.u));
  auto const of_values = upload(backend, converted<T>(incoming.values));
  auto const of_v = upload(backend, converted<T>(incoming.v));
  auto const result = take(matrix.extent(0), matrix.extent(1));
  grassmann::truncated_svd_backward(backend, forward, of_u.view().repeated(count),
                                    of_values.view()[0].repeated(count),
                                    of_v.view().repeated(count), result);
  found.gradient = here(result[1]);
  return found;
}

/// Σ weights · factor, over all three. It reads the columns one by one.
struct LossOfFactors {
  Factors weights;

  LossOfFactors(Shape<2> shape, Index k)
      : weights{normal<double>(Shape{shape[0], k}, 1), normal<double>(Shape{1, k}, 2),
                normal<double>(Shape{shape[1], k}, 3)} {}

  [[nodiscard]] double value(Factors const& at) const {
    return inner(weights.u, at.u) + inner(weights.values, at.values) + inner(weights.v, at.v);
  }
  [[nodiscard]] Factors gradients(Factors const& /*at*/) const {
    return {converted<double>(weights.u), converted<double>(weights.values),
            converted<double>(weights.v)};
  }
};

/// ‖Lᵀ U‖²/2 + ‖Rᵀ V‖²/2 + Σ M · UVᵀ + ‖σ‖²/2, which is smooth at a tie among the kept values.
struct LossOfSpans {
  Matrix left;
  Matrix right;
  Matrix mixed;

  LossOfSpans(Shape<2> shape, Index /*k*/)
      : left(projector(normal<double>(Shape{shape[0], 2}, 1))),
        right(projector(normal<double>(Shape{shape[1], 2}, 2))),
        mixed(normal<double>(shape, 3)) {}

  [[nodiscard]] double value(Factors const& at) const {
    return (inner(product(left, at.u), at.u) + inner(product(right, at.v), at.v) +
            inner(at.values, at.values)) /
               2 +
           inner(product(mixed, at.v), at.u);
  }
  [[nodiscard]] Factors gradients(Factors const& at) const {
    auto const sum = [](Matrix const& a, Matrix const& b) { return converted<double>(a + b); };
    return {sum(product(left, at.u), product(mixed, at.v)), converted<double>(at.values),
            sum(product(right, at.v), product(mixed.view().transposed(), at.u))};
  }
};

/// In double against differences, and in float against double.
template <class Loss>
void check_svd_gradient(B& backend, Matrix const& matrix, Index k, double condition = 10) {
  CAPTURE(matrix.shape());
  CAPTURE(k);
  Loss const loss(matrix.shape(), k);
  SvdGradients const gradients = [&](Factors const& at) { return loss.gradients(at); };
  auto const found = svd_in<double>(backend, matrix, k, gradients);
  CHECK(found.status == Status::ok);
  auto const value = [&](Matrix const& at) { return loss.value(svd_in<double>(backend, at, k)); };
  CHECK(slope_error(value, matrix, found.gradient, normal<double>(matrix.shape(), 9),
                    1e-5 / condition) < 1e-6);
  for (bool const by_columns : {false, true})
    CHECK(difference(svd_in<float>(backend, matrix, k, gradients, by_columns).gradient,
                     found.gradient) < condition * tolerance<float>);
}

constexpr Shape<3> svd_sizes[] = {{1, 1, 1},  {1, 5, 1},  {3, 3, 3},   {4, 7, 2},    {7, 4, 4},
                                  {6, 40, 3}, {70, 5, 2}, {12, 12, 3}, {11, 23, 11}, {37, 18, 5}};

TEST_CASE_TEMPLATE("truncated_svd finds the factors that a matrix was built from", T, float,
                   double) {
  B backend = make_backend();
  for (auto const size : svd_sizes) {
    CAPTURE(size);
    Index const side = std::min(size[0], size[1]);
    Index const k = size[2];
    KnownMap const known(size[0], size[1], evenly_falling(side));
    auto const found = svd_in<T>(backend, known.map, k, {}, /*by_columns=*/k % 2 == 0);
    CHECK(found.status == Status::ok);
    CHECK(difference(found.values, MatrixView(known.values.data(), {1, k})) < tolerance<T>);
    CHECK(is_oriented(found.u));
    for (Index j = 0; j < k; ++j) {
      auto const column = [&](Matrix const& m) { return m.view().slice(1, j, 1); };
      double const sign = std::copysign(1.0, inner(column(found.u), column(known.left)));
      CHECK(largest(column(found.u) - sign * column(known.left)) <
            static_cast<double>(side) * tolerance<T>);
      CHECK(largest(column(found.v) - sign * column(known.right)) <
            static_cast<double>(side) * tolerance<T>);
    }
  }
}

TEST_CASE_TEMPLATE("truncated_svd gives orthonormal factors at ties and at a low rank", T, float,
                   double) {
  B backend = make_backend();
  struct Case {
    std::vector<double> values;
    Status status;
  };
  for (auto const& [values, status] :
       {Case{{3, 2, 2, 2}, Status::tied}, Case{{2, 2, 2, 1}, Status::ok},
        Case{{3, 1}, Status::rank_deficient}, Case{{0}, Status::rank_deficient}}) {
    for (Shape<2> const shape : {Shape{5, 9}, Shape{9, 5}, Shape{14, 11}, Shape{11, 11}}) {
      CAPTURE(shape);
      KnownMap const known(shape[0], shape[1], values);
      LossOfFactors const loss(shape, 3);
      auto const found =
          svd_in<T>(backend, known.map, 3, [&](Factors const& at) { return loss.gradients(at); });
      CHECK(found.status == status);
      CHECK(std::max(drift(found.u), drift(found.v)) < tolerance<T>);
      Matrix const image = product(known.map, found.v);
      CHECK(largest(image - found.u * found.values) < tolerance<T>);
      CHECK(largest(found.gradient) < 1e4);
    }
  }
}

TEST_CASE("the gradient of truncated_svd agrees with differences") {
  B backend = make_backend();
  for (auto const size : svd_sizes) {
    Index const side = std::min(size[0], size[1]);
    check_svd_gradient<LossOfFactors>(backend, KnownMap(size[0], size[1], evenly_falling(side)).map,
                                      size[2], 2 * static_cast<double>(side));
  }
  for (Shape<2> const shape : {Shape{5, 9}, Shape{40, 6}, Shape{10, 10}, Shape{11, 15}}) {
    auto const with = [&](std::vector<double> const& values) {
      return KnownMap(shape[0], shape[1], values).map;
    };
    check_svd_gradient<LossOfFactors>(backend, with({1, 1e-2, 1e-3, 3e-4}), 3, 2e3);
    check_svd_gradient<LossOfFactors>(backend, with({4, 3, 1, 1, 1}), 2);
    check_svd_gradient<LossOfSpans>(backend, with({3, 3, 3, 1, 1}), 3);
    check_svd_gradient<LossOfSpans>(backend, with({4, 2, 2}), 3);

    // Columns past the rank leave the others their gradient.
    auto const of_third = [&](Index k) {
      return svd_in<double>(backend, with({100, 2, 1}), k,
                            [&](Factors const& at) {
                              Factors slopes{Matrix(at.u.shape()), Matrix(at.values.shape()),
                                             Matrix(at.v.shape())};
                              slopes.u(0, 2) = slopes.v(1, 2) = 1;
                              return slopes;
                            })
          .gradient;
    };
    CHECK(difference(of_third(4), of_third(3)) < 1e-9);

    Matrix dead = normal<double>(shape, 4);
    Reference host;
    assign(host, dead.view().slice(0, 1, 2), 0);
    assign(host, dead.view().slice(1, 0, 2), 0);
    check_svd_gradient<LossOfFactors>(backend, dead, 2, 50);
  }
}

TEST_CASE_TEMPLATE("truncated_svd and its gradient hold at any scale", T, float, double) {
  B backend = make_backend();
  int const far = std::same_as<T, float> ? 50 : 450;
  for (Shape<2> const shape : {Shape{4, 6}, Shape{13, 10}}) {
    KnownMap const known(shape[0], shape[1], {4, 3, 2, 1});
    LossOfFactors const loss(shape, 2);
    auto const plain =
        svd_in<T>(backend, known.map, 2, [&](Factors const& at) { return loss.gradients(at); });
    for (auto const& [of_matrix, of_loss] :
         {std::pair{far, 0}, {-far, 0}, {0, far}, {-far, -far}}) {
      double const s = std::ldexp(1.0, of_matrix);
      double const g = std::ldexp(1.0, of_loss);
      auto const found =
          svd_in<T>(backend, converted<double>(s * known.map), 2, [&](Factors const& /*at*/) {
            return Factors{converted<double>(g * loss.weights.u),
                           converted<double>(g / s * loss.weights.values),
                           converted<double>(g * loss.weights.v)};
          });
      CHECK(difference(found.values / s, plain.values) < tolerance<T>);
      CHECK(difference(found.v, plain.v) < tolerance<T>);
      CHECK(difference(found.gradient * (s / g), plain.gradient) < tolerance<T>);
    }
  }
}

TEST_CASE("truncated_svd takes absent gradients as zeros, and names bad input") {
  B backend = make_backend();
  KnownMap known(4, 6, {4, 3, 2, 1});
  auto const matrices = upload(backend, converted<double>(known.map.view().repeated(2)));
  Workspace memory(backend);
  auto const u = memory.take<double>(2, 4, 1);
  auto const values = memory.take<double>(2, 1);
  auto const v = memory.take<double>(2, 6, 1);
  auto const gradient = memory.take<double>(matrices.shape());
  auto const forward = grassmann::truncated_svd(backend, matrices, u, values, v, memory);
  grassmann::truncated_svd_backward(backend, forward, {}, values, {}, gradient);  // Of σ₁² / 2.
  Matrix const top = product(known.top_projector(1), known.map);
  CHECK(difference(download(backend, gradient[1]), top) < tolerance<double>);

  check_mentions(message_of<ShapeError>(
                     [&] { grassmann::truncated_svd(backend, matrices, u, values, u, memory); }),
                 {"truncated_svd", "v has shape (2, 4, 1)"});
  check_mentions(message_of<ShapeError>([&] {
                   grassmann::truncated_svd_backward(backend, forward, v, {}, {}, gradient);
                 }),
                 {"u_gradient"});
  check_mentions(message_of<ShapeError>([&] { svd_in<float>(backend, known.map, 5); }),
                 {"rank 5", "4 rows"});
  known.map(2, 3) = std::nan("");
  check_mentions(message_of<NumericError>([&] { svd_in<float>(backend, known.map, 2); }),
                 {"truncated_svd", "sample 0", "NaN"});
}

}  // namespace
}  // namespace ccnn::testing
