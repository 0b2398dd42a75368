// Each head's layers at any scale of their input and of their gradient.
#include "grassmann/nn/classifier.hpp"
#include "grassmann/nn/detail/tokens.hpp"
#include "grassmann/nn/low_rank_bilinear.hpp"
#include "grassmann/nn/newton_schulz.hpp"
#include "grassmann/nn/normalise.hpp"
#include "grassmann/nn/projection.hpp"
#include "grassmann/nn/root_bilinear.hpp"
#include "grassmann/nn/sketches.hpp"
#include "support/layer_scale_checks.hpp"
#include "support/pooling_checks.hpp"

namespace ccnn::testing {
namespace {

TEST_CASE_TEMPLATE("the layers of the heads are right at every scale", T, float, double) {
  B backend = make_backend();
  auto const maps = coarse_normal(Shape{2, 2, 3, 4}, 1);
  auto const wide = coarse_normal(Shape{2, 1, 3, 5}, 2);
  Matrix const factor = coarse_normal(Shape{4, 6}, 3);
  Matrix const moments = projector(factor);
  auto const squares = converted<double>(moments.view().reshaped(1, 1, 4, 4));
  auto const check = [&](auto layer, auto const& input, int halves, int least = -reach<T>) {
    check_homogeneous(backend, layer, input, halves, least);
  };
  check(grassmann::Pooling<B, T>({.rank = 2}), maps, 0);
  check(grassmann::L2Normalise<B, T>(), maps, 0);
  check(grassmann::NewtonSchulz<B, T>(), squares, 1);
  check(grassmann::SignedSqrt<B, T>(), converted<double>(abs(maps) + 1), 1, reach<T> / 4 * 2);
  check(grassmann::Projection<B, T>({.from = 4, .to = 2}), maps, 2);
  check(grassmann::Triangle<B, T>(), squares, 2);
  check(grassmann::RootBilinear<B, T>(), maps, 2);
  check(grassmann::RootBilinear<B, T>(), wide, 2);
  check(grassmann::detail::ClassToken<B, T>(), wide, 2);
  check(grassmann::Bilinear<B, T>(), maps, 4);
  check(grassmann::Bilinear<B, T>({.centred = true}), maps, 4);
  check(grassmann::RandomMaclaurin<B, T>({.channels = 4, .features = 7}), maps, 4);
  check(grassmann::TensorSketch<B, T>({.channels = 4, .features = 7}), maps, 4);
  check(grassmann::LowRankBilinear<B, T>({.channels = 4, .rank = 2, .classes = 3}), maps, 4);
  check(grassmann::Classifier<B, T>({.channels = 3, .rank = 2, .classes = 3}),
        coarse_normal(Shape{2, 1, 3, 2}, 4), 4);

  grassmann::Bilinear<B, T> covariance({.centred = true});
  check_ignores_offset(backend, covariance, maps);

  grassmann::detail::WeighTokens<B, T> weigh;
  weigh.initialise(backend, 0);
  auto const tokens = filled<double>(Shape{1, 1, 3, 2}, {1, 0, 3, 4, 0, 0});
  for (int const exponent : exponents<T>) {
    CHECK(
        difference(shifted<double>(infer(backend, weigh, shifted<T>(tokens, exponent)), -exponent),
                   filled<double>(tokens.shape(), {8, 0, 1.08, 1.44, 0, 0})) < tolerance<T>);
  }
}

TEST_CASE("the exact root of a double map keeps a direction that its square would lose") {
  B backend = make_backend();
  KnownMap const known(4, 3, {1, 1e-5, 1e-9});
  grassmann::RootBilinear<B, double> root;
  root.initialise(backend, 0);
  auto const found = infer(backend, root, converted<double>(known.map.view().reshaped(1, 1, 4, 3)));
  Matrix const values = diagonal(known.values);
  Matrix const scaled = product(known.right, values);
  Matrix const expected = product(scaled, known.right.view().transposed());
  CHECK(difference(found.view().reshaped(3, 3), expected / 2) < tolerance<double>);
}

}  // namespace
}  // namespace ccnn::testing
