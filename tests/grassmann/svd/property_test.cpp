// Pooling on seeded random inputs, against closed forms and the reference backend.
#include "support/pooling_checks.hpp"

namespace ccnn::testing {
namespace {

/// The gradient of Σ weights · UUᵀ, from the known factors. With S = weights + weightsᵀ, a kept uᵢ
/// and a dropped uⱼ give (uⱼᵀS uᵢ) (σᵢ uⱼ vᵢᵀ + σⱼ uᵢ vⱼᵀ) / (σᵢ² − σⱼ²), and the null space
/// likewise.
Matrix exact_gradient(KnownMap const& known, Index k) {
  Index const channels = known.left.extent(0);
  Matrix const weights = normal<double>(Shape{channels, channels}, 77);
  Matrix const symmetric = converted<double>(weights + weights.view().transposed());
  Matrix const pulled = product(symmetric, known.left);
  Matrix const overlap = product(known.left.view().transposed(), pulled);
  Matrix const inside = product(known.left, overlap);
  Matrix factor(known.left.shape());  // The gradient times the right singular vectors.
  double const* const sigma = known.values.data();
  for (Index row = 0; row < channels; ++row) {
    for (Index i = 0; i < k; ++i) {
      factor(row, i) += (pulled(row, i) - inside(row, i)) / sigma[i];
      for (Index j = k; j < factor.extent(1); ++j) {
        double const coefficient = overlap(j, i) / (sigma[i] * sigma[i] - sigma[j] * sigma[j]);
        factor(row, i) += coefficient * sigma[i] * known.left(row, j);
        factor(row, j) += coefficient * sigma[j] * known.left(row, i);
      }
    }
  }
  return product(factor, known.right.view().transposed());
}

/// Falling values with a clear gap at the cut. Elsewhere they are spread, tied, or nearly tied.
std::vector<double> spectrum_with_gap(Index side, Index k, double spacing) {
  std::vector<double> values;
  values.reserve(static_cast<std::size_t>(side));
  for (Index i = 0; i < side; ++i)
    values.push_back((i < k ? 2 : 1) -
                     spacing * static_cast<double>(i) / static_cast<double>(2 * side));
  return values;
}

template <class W>
void check_against_closed_form(B& backend, Shape<2> shape, Index k, double spacing,
                               bool channels_last) {
  using T = typename W::T;
  CAPTURE(shape);
  CAPTURE(k);
  CAPTURE(spacing);
  KnownMap const known(shape[0], shape[1],
                       spectrum_with_gap(std::min(shape[0], shape[1]), k, spacing));
  auto const pooled = pool<T, typename W::Solver>(backend, known.map, k, channels_last);
  Matrix const expected = exact_gradient(known, k);
  CHECK(pooled.status == Status::ok);
  CHECK(drift(pooled.basis) < tolerance<T>);
  CHECK(subspace_error(pooled, known.top_projector(k)) < tolerance<T>);
  CHECK(largest(pooled.gradient - expected) < 5 * tolerance<T> * std::max(1.0, largest(expected)));
}

TEST_CASE_TEMPLATE("pooling matches the closed form at every shape and clustering", W, TunedFloat,
                   TunedDouble, GenericFloat) {
  B backend = make_backend();
  double const eps = detail::epsilon<typename W::T>;
  double const spacings[] = {1, 0, 1, 30 * eps, 1000 * eps};
  for (int trial = 0; trial < 60; ++trial) {
    Random const random = Random(1).fork(trial);
    Shape const shape{1 + random.below(45, 0), 1 + random.below(45, 1)};
    Index const side = std::min(shape[0], shape[1]);
    Index const k = trial % 6 == 0 ? side : trial % 6 == 1 ? 1 : 1 + random.below(side, 2);
    check_against_closed_form<W>(backend, shape, k, spacings[trial % 5], trial % 4 < 2);
  }
  for (Shape<2> const shape :
       {Shape{1, 1}, Shape{32, 150}, Shape{33, 131}, Shape{70, 33}, Shape{90, 130}}) {
    check_against_closed_form<W>(backend, shape, std::min<Index>(shape[0], 16), 1, false);
  }
}

TEST_CASE_TEMPLATE("pooling matches the closed form where a GPU's shared memory runs out" *
                       doctest::test_suite("large"),
                   W, TunedFloat, TunedDouble) {
  if (std::same_as<typename W::Solver, grassmann::GramEigen<>>)
    return;  // Jacobi takes minutes here.
  B backend = make_backend();
  check_against_closed_form<W>(backend, {256, 260}, 16, 1, true);
  check_against_closed_form<W>(backend, {301, 310}, 16, 1, false);
}

TEST_CASE_TEMPLATE("rectified and sparse maps match the reference as closely as their gap allows",
                   W, TunedFloat, TunedDouble) {
  using T = typename W::T;
  B backend = make_backend();
  for (int trial = 0; trial < 40; ++trial) {
    CAPTURE(trial);
    Random const random = Random(2).fork(trial);
    Matrix map =
        normal<double>(Shape{8 + random.below(24, 0), 8 + random.below(60, 1)}, random.bits(2));
    for (Index i = 0; i < map.size(); ++i) {
      double& value = map.data()[i];
      value = trial % 2 == 0             ? static_cast<float>(std::max(value, 0.0) + trial)
              : value > 1 + trial / 40.0 ? 1
                                         : 0;
    }
    Index const k = 1 + random.below(7, 3);
    auto const expected = pool_by_reference(map, k);
    auto const pooled = pool<T, typename W::Solver>(backend, map, k, trial % 4 < 2);
    CHECK(pooled.status == expected.status);
    CHECK(drift(pooled.basis) < tolerance<T>);
    CHECK(std::isfinite(largest(pooled.gradient)));
    if (expected.status != Status::ok) continue;
    CHECK(subspace_error(pooled, projector(expected.basis)) <
          (std::same_as<T, float> ? 5e-4 : 1e-9));
    CHECK(difference(pooled.gradient, expected.gradient) < (std::same_as<T, float> ? 5e-3 : 1e-8));
  }
}

TEST_CASE_TEMPLATE("columns fall in singular value, with their largest entry positive", W,
                   TunedFloat, TunedDouble, GenericFloat) {
  B backend = make_backend();
  for (Index const positions : {6, 30}) {
    KnownMap const known(12, positions, {5, 4, 3, 2, 1});
    auto const basis = pool<typename W::T, typename W::Solver>(backend, known.map, 4).basis;
    CHECK(difference(abs(basis), abs(known.left.view().slice(1, 0, 4))) < tolerance<typename W::T>);
    CHECK(difference(max<0>(basis), max<0>(abs(basis))) == 0);
  }
}

TEST_CASE("a mean that drifts along the positions costs no accuracy") {
  B backend = make_backend();
  Matrix map = normal<double>(Shape{12, 400}, 5);
  for (Index i = 0; i < map.size(); ++i)
    map.data()[i] =
        static_cast<float>(map.data()[i] + static_cast<double>(i % 400 * (i / 400 % 3)) / 50);
  auto const expected = pool_by_reference(map, 3);
  auto const pooled = pool<float, TunedSolver<B>>(backend, map, 3);
  CHECK(subspace_error(pooled, projector(expected.basis)) < 5e-4);
  CHECK(difference(pooled.gradient, expected.gradient) < 5e-3);
}

#if defined(CCNN_TEST_CPU)
TEST_CASE("a large map gets the same bits from all threads together as from one") {
  Matrix const map = normal<double>(Shape{300, 330}, 6);
  Cpu one({.threads = 1});
  Cpu three({.threads = 3});
  for (MatrixView const wide_or_tall : {map.view(), map.view().transposed()}) {
    auto const alone = pool<float, grassmann::TopK>(one, wide_or_tall, 16);
    auto const shared = pool<float, grassmann::TopK>(three, wide_or_tall, 16);
    CHECK(largest(shared.basis - alone.basis) == 0);
    CHECK(largest(shared.gradient - alone.gradient) == 0);
  }
}
#endif

TEST_CASE("each sample of a mixed batch gets what it would alone") {
  B backend = make_backend();
  KnownMap const easy(9, 14, {3, 2, 1, 0.5});
  KnownMap const needs_double(9, 14, {1, 1e-3, 5e-4});
  Matrix const zero({9, 14});
  Matrix const* const kinds[] = {&easy.map, &needs_double.map, &zero};
  Reference host;
  Tensor<float, 3> maps({7, 9, 14});
  for (Index n = 0; n < 7; ++n) assign(host, maps.view()[n], *kinds[n % 3]);
  auto const there = upload(backend, maps);
  auto const gradient = upload(backend, normal<float>(Shape{9, 2}, 0));
  auto const run = [&](Index first, Index count) {
    Workspace memory(backend);
    auto const maps_gradient = memory.take<float>(count, 9, 14);
    auto const forward = grassmann::top_subspace<TunedSolver<B>>(
        backend, there.view().slice(0, first, count), memory.take<float>(count, 9, 2), memory);
    grassmann::top_subspace_backward(backend, forward, gradient.view().repeated(count),
                                     maps_gradient);
    return download(backend, maps_gradient);
  };
  auto const together = run(0, 7);
  for (Index n = 0; n < 7; ++n) CHECK(difference(together.view().slice(0, n, 1), run(n, 1)) < 1e-3);
}

}  // namespace
}  // namespace ccnn::testing
