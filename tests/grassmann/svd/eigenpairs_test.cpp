// The top eigenpairs of symmetric matrices that are built from theirs.
#include "grassmann/svd/eigenpairs.hpp"

#include <functional>

#include "support/derivatives.hpp"

namespace ccnn::testing {
namespace {

struct ValuesAndVectors {
  Matrix values;  ///< (1, k)
  Matrix vectors;
};

struct FoundPairs : ValuesAndVectors {
  Status status;
  Matrix gradient;
};

using PairGradients = std::function<ValuesAndVectors(ValuesAndVectors const&)>;

Matrix with_eigenvalues(std::vector<double> const& values, std::uint64_t seed = 0) {
  Matrix const basis = random_basis(std::ssize(values), std::ssize(values), seed);
  return product(product(basis, diagonal(values)), basis.view().transposed());
}

Matrix random_symmetric(Index side, std::uint64_t seed) {
  Matrix const drawn = normal<double>(Shape{side, side}, seed);
  return converted<double>(drawn + drawn.view().transposed());
}

/// The matrix is the middle one of three.
template <class T>
FoundPairs pairs_in(B& backend, Operand matrix, Index k, PairGradients const& gradients = {}) {
  constexpr Index count = 3;
  auto const stored = upload(backend, converted<T>(matrix.repeated(count)));
  Workspace memory(backend);
  auto const values = memory.template take<T>(count, k);
  auto const vectors = k % 2 == 0 ? memory.template take<T>(count, k, matrix.extent(0)).transposed()
                                  : memory.template take<T>(count, matrix.extent(0), k);
  auto const forward = grassmann::top_eigenpairs(backend, stored, values, vectors, memory);
  auto const here = [&](auto view) { return converted<double>(download(backend, view)); };
  FoundPairs found{{here(values.slice(0, 1, 1)), here(vectors[1])},
                   grassmann::read_status(backend, forward)[1],
                   {}};
  if (!gradients) return found;
  ValuesAndVectors const incoming = gradients(found);
  auto const of_values = upload(backend, converted<T>(incoming.values));
  auto const of_vectors = upload(backend, converted<T>(incoming.vectors));
  auto const result = memory.template take<T>(stored.shape());
  grassmann::top_eigenpairs_backward(backend, forward, of_values.view()[0].repeated(count),
                                     of_vectors.view().repeated(count), result);
  found.gradient = here(result[1]);
  return found;
}

/// Orthonormal vectors with a small residual and the right values are the right vectors.
template <class T>
Status check_pairs(B& backend, std::vector<double> const& values, Index k) {
  CAPTURE(values.size());
  CAPTURE(k);
  Matrix const matrix = with_eigenvalues(values);
  auto const found = pairs_in<T>(backend, matrix, k);
  double const allowed = tolerance<T> / 2 * std::max(values.front(), -values.back());
  Matrix const image = product(matrix, found.vectors);
  CHECK(largest(found.values - MatrixView(values.data(), {1, k})) <= allowed);
  CHECK(largest(image - found.vectors * found.values) <= allowed);
  CHECK(drift(found.vectors) < tolerance<T>);
  CHECK(is_oriented(found.vectors));
  return found.status;
}

TEST_CASE_TEMPLATE("top_eigenpairs finds those of definite and indefinite matrices", T, float,
                   double) {
  B backend = make_backend();
  for (Index const side : {1, 2, 3, 8, 9, 17, 40}) {
    for (double const offset : {0.0, -1.5, -3.0}) {
      auto values = evenly_falling(side);
      for (double& value : values) value += offset;
      for (Index const k : {(side + 3) / 4, side})
        CHECK(check_pairs<T>(backend, values, k) == Status::ok);
    }
  }
}

TEST_CASE_TEMPLATE("top_eigenpairs separates the vectors of ties and of clusters", T, float,
                   double) {
  B backend = make_backend();
  for (std::size_t const side : {6, 30}) {
    auto const padded = [&](std::vector<double> values, double rest) {
      values.resize(side, rest);
      return values;
    };
    CHECK(check_pairs<T>(backend, padded({3, 3, 3}, -1), 3) == Status::ok);
    CHECK(check_pairs<T>(backend, padded({3, 2, 2}, 1), 2) == Status::tied);
    CHECK(check_pairs<T>(backend, padded({1}, 0), 4) == Status::tied);
    CHECK(check_pairs<T>(backend, padded({0, 0}, -5), 2) == Status::ok);
    CHECK(check_pairs<T>(backend, padded({}, -1), 2) == Status::tied);
    CHECK(check_pairs<T>(backend, padded({}, 0), 2) == Status::tied);
    CHECK(check_pairs<T>(backend, padded({}, 0), static_cast<Index>(side)) == Status::ok);
    // Chains of gaps from under a rounding to hundreds.
    for (double const gap : {0.5, 4.0, 30.0, 300.0}) {
      std::vector<double> chain;
      std::vector<double> graded;
      for (std::size_t i = 0; i < side; ++i) {
        chain.push_back(1 - static_cast<double>(i) * gap * detail::epsilon<T>);
        graded.push_back(std::pow(gap * detail::epsilon<T>,
                                  2 * static_cast<double>(i) / static_cast<double>(side)));
      }
      CAPTURE(gap);
      for (Index const k : {static_cast<Index>(side) / 2, static_cast<Index>(side)}) {
        check_pairs<T>(backend, chain, k);
        check_pairs<T>(backend, graded, k);
      }
    }
  }
}

TEST_CASE("the vectors of two dense clusters have small residuals" * doctest::test_suite("large")) {
  B backend = make_backend();
  constexpr Index side = 200;
  std::vector<double> values(side);
  for (Index i = 0; i < side; ++i)
    values.data()[i] =
        static_cast<double>(i % 2) + side * double{detail::epsilon<float>} * Random().uniform(i);
  std::sort(values.rbegin(), values.rend());
  check_pairs<float>(backend, values, side);  // In double, since float would mix them up.
}

/// In double against differences, and in float against double. The loss is Σ weights · output, or
/// one that is smooth at a tie among the kept values.
void check_pair_gradient(B& backend, Matrix const& matrix, Index k, bool of_span,
                         double condition = 10) {
  CAPTURE(matrix.shape());
  CAPTURE(k);
  Index const side = matrix.extent(0);
  Matrix const weights = random_symmetric(side, 5);
  PairGradients const gradients = [&](ValuesAndVectors const& at) -> ValuesAndVectors {
    if (of_span) return {converted<double>(at.values), product(weights, at.vectors)};
    return {normal<double>(Shape{1, k}, 1), normal<double>(Shape{side, k}, 2)};
  };
  auto const value = [&](Matrix const& moved) {
    auto const at = pairs_in<double>(backend, moved, k);
    auto const slopes = gradients(at);
    return (inner(slopes.values, at.values) + inner(slopes.vectors, at.vectors)) /
           (of_span ? 2 : 1);
  };
  auto const found = pairs_in<double>(backend, matrix, k, gradients);
  CHECK(found.status == Status::ok);
  CHECK(largest(found.gradient - found.gradient.view().transposed()) == 0);
  CHECK(slope_error(value, matrix, found.gradient, random_symmetric(side, 9), 1e-5 / condition) <
        1e-6);
  CHECK(difference(pairs_in<float>(backend, matrix, k, gradients).gradient, found.gradient) <
        condition * tolerance<float>);
}

TEST_CASE("the gradient of top_eigenpairs agrees with differences") {
  B backend = make_backend();
  for (Index const side : {1, 2, 5, 8, 9, 21}) {
    for (Index const k : {(side + 2) / 3, side})
      check_pair_gradient(backend, random_symmetric(side, 3), k, /*of_span=*/false, 50);
  }
  for (std::size_t const side : {6, 13}) {
    std::vector<double> values{4, -1, -1, -2};
    values.resize(side, -2);
    check_pair_gradient(backend, with_eigenvalues(values), 1, /*of_span=*/false);
    check_pair_gradient(backend, with_eigenvalues(values), 3, /*of_span=*/true);

    Matrix dead = projector(normal<double>(Shape{side, side}, 4));
    Reference host;
    for (int const axis : {0, 1}) assign(host, dead.view().slice(axis, 1, 3), 0);
    check_pair_gradient(backend, dead, 2, /*of_span=*/false);

    // At a tie there is no derivative, and the gradient is damped.
    auto const tied =
        pairs_in<float>(backend, with_eigenvalues(values), 2, [&](ValuesAndVectors const& at) {
          return ValuesAndVectors{normal<double>(at.values.shape(), 1),
                                  normal<double>(at.vectors.shape(), 2)};
        });
    CHECK(tied.status == Status::tied);
    CHECK(largest(tied.gradient) < 10);

    // The first vector stands clear of that tie, though by less than the damping.
    values[0] = -0.999;
    auto const of_first = [&](Index k) {
      return pairs_in<double>(backend, with_eigenvalues(values), k,
                              [&](ValuesAndVectors const& at) {
                                ValuesAndVectors slopes{Matrix(at.values.shape()),
                                                        Matrix(at.vectors.shape())};
                                slopes.vectors(0, 0) = 1;
                                return slopes;
                              })
          .gradient;
    };
    CHECK(difference(of_first(2), of_first(1)) < 1e-8);
  }
}

TEST_CASE_TEMPLATE("top_eigenpairs and its gradient hold at any scale", T, float, double) {
  B backend = make_backend();
  int const far = std::same_as<T, float> ? 100 : 900;
  for (Index const side : {4, 11}) {
    Matrix const matrix = random_symmetric(side, 1);
    auto const scaled = [&](double s, double g) {
      return pairs_in<T>(backend, converted<double>(s * matrix), 2,
                         [&](ValuesAndVectors const& at) {
                           Matrix const of_values = normal<double>(at.values.shape(), 1);
                           Matrix const of_vectors = normal<double>(at.vectors.shape(), 2);
                           return ValuesAndVectors{converted<double>(g / s * of_values),
                                                   converted<double>(g * of_vectors)};
                         });
    };
    auto const plain = scaled(1, 1);
    for (auto const& [of_matrix, of_loss] :
         {std::pair{far, 0}, {-far, 0}, {0, far}, {-far, -far}}) {
      double const s = std::ldexp(1.0, of_matrix);
      double const g = std::ldexp(1.0, of_loss);
      auto const found = scaled(s, g);
      CHECK(difference(found.values / s, plain.values) < tolerance<T>);
      CHECK(difference(found.gradient * (s / g), plain.gradient) < tolerance<T>);
    }
  }
}

TEST_CASE(
    "top_eigenpairs names a matrix that is not symmetric or not finite, and solves the rest") {
  B backend = make_backend();
  for (Index const side : {3, 10}) {
    auto batch = converted<float>(Operand(with_eigenvalues(evenly_falling(side))).repeated(4));
    batch(0, 0, 1) += 1e-5F;
    batch(1, 2, 0) += 1e-2F;
    batch(2, 1, 1) = HUGE_VALF;
    auto const matrices = upload(backend, batch);
    Workspace memory(backend);
    auto const values = memory.take<float>(4, 1);
    auto const vectors = memory.take<float>(4, side, 1);
    auto const forward = grassmann::top_eigenpairs(backend, matrices, values, vectors, memory);
    auto const status = download(backend, forward.status);
    CHECK(status(0) == Status::ok);
    CHECK(status(1) == Status::not_symmetric);
    CHECK(status(2) == Status::non_finite);
    CHECK(std::isnan(download(backend, values)(1, 0)));
    CHECK(std::isnan(download(backend, vectors)(2, 0, 0)));
    CHECK(download(backend, values)(3, 0) == doctest::Approx(2));
    check_mentions(message_of<NumericError>([&] { grassmann::read_status(backend, forward); }),
                   {"top_eigenpairs", "sample 1 of the matrices is not symmetric"});
  }
  check_mentions(
      message_of<ShapeError>([&] { pairs_in<float>(backend, normal<double>(Shape{3, 4}, 0), 1); }),
      {"(3, 4)", "not square"});
  check_mentions(message_of<ShapeError>([&] { pairs_in<float>(backend, diagonal({1, 2}), 3); }),
                 {"rank 3"});
}

}  // namespace
}  // namespace ccnn::testing
