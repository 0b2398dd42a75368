// Every solver against LAPACK, on the cases that peers/lapack_sweep.py wrote to $CCNN_TEST_SWEEP.
#include <cstdlib>
#include <fstream>

#include "support/pooling_checks.hpp"

namespace ccnn::testing {
namespace {

Matrix read_matrix(std::istream& file, Index rows, Index columns) {
  Matrix matrix({rows, columns});
  file.read(reinterpret_cast<char*>(matrix.data()), matrix.size() * Index{sizeof(double)});
  REQUIRE(file.good());
  return matrix;
}

struct SweepCase {
  Index c, hw, k, kind;
  bool single;
  Matrix map, values, basis, symmetric, subspace_gradient, weights, column_gradient;

  SweepCase(Matrix const& header, std::istream& file)
      : c(Index(header(0, 0))),
        hw(Index(header(0, 1))),
        k(Index(header(0, 2))),
        kind(Index(header(0, 3))),
        single(header(0, 4) != 0),
        map(read_matrix(file, c, hw)),
        values(read_matrix(file, 1, std::min(c, hw))),
        basis(read_matrix(file, c, k)),
        symmetric(read_matrix(file, c, c)),
        subspace_gradient(read_matrix(file, c, hw)),
        weights(read_matrix(file, c, k)),
        column_gradient(read_matrix(file, c, hw)) {}

  /// The gap below σᵢ, as a share of σ₁.
  [[nodiscard]] double gap(Index i) const {
    return (values(0, i) - values(0, i + 1)) / values(0, 0);
  }
};

double norm(Matrix const& matrix) {
  Reference host;
  return std::sqrt(total(host, squared(matrix)));
}

/// The gradient of a loss with weights near 1 is about 1 / gap. A random loss can be so flat across
/// the gap that it is far less, while the rounding error, LAPACK's too, stays; hence the floor.
double relative_error(Matrix const& found, Matrix const& exact, double gap) {
  return norm(converted<double>(found - exact)) / std::max(norm(exact), 0.1 / gap);
}

/// Rounding the map moves a result by eps · σ₁ / gap, and a solver may be 100 times as far off.
template <class T, class Solver>
void check_against_lapack(B& backend, SweepCase const& given, std::string const& solver) {
  CAPTURE(solver);
  constexpr double eps = detail::epsilon<T>;
  Index const k = given.k;
  Matrix const half = converted<double>(given.symmetric / 2);
  auto const pooled = pool<T, Solver>(backend, given.map, k, half.view(), given.hw % 2 == 0);
  if (pooled.status != Status::ok) {
    // Only the documented ties, with a factor of two for the solver's own rounding.
    bool const is_near_top = given.values(0, k - 1) > given.values(0, 0) / 5;
    CHECK(given.gap(k - 1) < (!given.single && is_near_top ? 1024 : 32) * eps);
    return;
  }
  Matrix const exact = projector(given.basis);
  Matrix const inside = product(exact, pooled.basis);
  Matrix const outside = converted<double>(pooled.basis - inside);
  double const allowed = 100 * eps / given.gap(k - 1);
  CHECK(norm(outside) / allowed < 1);
  double const largest = given.values(0, 0);
  double const subspace_error =
      relative_error(pooled.gradient, given.subspace_gradient, given.gap(k - 1) * largest);
  CHECK(subspace_error / allowed < 1);

  double smallest_gap = 1;
  Matrix weights = converted<double>(given.weights);
  Matrix const overlap = product(pooled.basis.view().transposed(), given.basis);
  for (Index j = 0; j < k; ++j) {
    smallest_gap = std::min(smallest_gap, given.gap(j));
    for (Index i = 0; i < given.c; ++i) weights(i, j) *= overlap(j, j) < 0 ? -1 : 1;
  }
  Matrix const gradient = column_gradient<T, Solver>(backend, given.map, weights);
  double const column_error =
      relative_error(gradient, given.column_gradient, smallest_gap * largest);
  CHECK(column_error * smallest_gap / (100 * eps) < 1);
}

template <class T>
void check_every_solver(B& backend, SweepCase const& given) {
  check_against_lapack<T, grassmann::detail::DefaultSolver<B>>(backend, given, "default");
  check_against_lapack<T, grassmann::GramEigen<>>(backend, given, "GramEigen");
  check_against_lapack<T, grassmann::Jacobi<float>>(backend, given, "Jacobi<float>");
  if constexpr (std::same_as<T, float>)  // For a double map the two are the same.
    check_against_lapack<T, grassmann::Jacobi<double>>(backend, given, "Jacobi<double>");
}

TEST_CASE("no sample with status ok is further from LAPACK than its conditioning allows" *
          doctest::test_suite("sweep") * doctest::skip(std::getenv("CCNN_TEST_SWEEP") == nullptr)) {
  B backend = make_backend();
  char const* const path = std::getenv("CCNN_TEST_SWEEP");
  std::ifstream file(path != nullptr ? path : "", std::ios::binary);
  int index = 0;
  for (; file.peek() != EOF; ++index) {
    SweepCase const given(read_matrix(file, 1, 5), file);
    INFO("case ", index, " of kind ", given.kind, ": ", given.c, "×", given.hw, ", k = ", given.k,
         std::string(given.single ? ", float" : ", double"));
    given.single ? check_every_solver<float>(backend, given)
                 : check_every_solver<double>(backend, given);
  }
  CHECK(index > 0);
}

}  // namespace
}  // namespace ccnn::testing
