#include "ccnn/nn/image_norm.hpp"
#include "ccnn/nn/linear.hpp"
#include "ccnn/nn/pair_cosine.hpp"
#include "ccnn/nn/siamese.hpp"
#include "support/backend_under_test.hpp"
#include "support/layer_checks.hpp"

namespace ccnn::testing {
namespace {

TEST_CASE(
    "ImageNorm takes out each image's exposure, and keeps the brightness that it is told to") {
  B backend = make_backend();
  ImageNorm<B, double> norm({.epsilon = 9, .brightness = 0.5});
  check_layer_gradients(backend, norm, {3, 4, 5, 2});
  // The first has a mean of 6 and a variance of 16, and the second is blank.
  auto const images = filled<double>(Shape{2, 1, 2, 1}, {2, 10, 4, 4});
  CHECK(difference(infer(backend, norm, images), filled<double>(images.shape(), {2.2, 3.8, 2, 2})) <
        tolerance<double>);
  check_mentions(message_of([] { ImageNorm<B, double>({.epsilon = 0}); }), {"epsilon"});
}

TEST_CASE("CosineLogits gives scaled cosines at any length, and zeros for no direction") {
  B backend = make_backend();
  CosineLogits<B, double> logits({.from = 2, .to = 2, .scale = 10});
  check_layer_gradients(backend, logits, {5, 1, 1, 2});
  auto const classes = filled<double>(Shape{4}, {7, 0, 0, -0.1});
  upload(backend, classes.view(), logits.parameters()["weight"].value.flat());
  auto const input = filled<double>(Shape{3, 1, 1, 2}, {3, 4, 3e200, 4e200, 0, 0});
  CHECK(difference(infer(backend, logits, input),
                   filled<double>(input.shape(), {6, -8, 6, -8, 0, 0})) < tolerance<double>);
  CHECK(logits.parameters().trainable().size() == 1);
}

TEST_CASE("a margin lowers each sample's own logit") {
  B backend = make_backend();
  auto const logits = upload(backend, filled<double>(Shape{2, 1, 1, 2}, {3, 0, 1, 4}));
  auto const labels = upload(backend, filled<std::int32_t>(Shape{2}, {0, 1}));
  Pass<B> pass(backend, {.samples = 2, .training = true});
  auto const gradient = download(backend, margin_cross_entropy(logits.view(), labels, 3, pass));
  CHECK(pass.loss() == doctest::Approx(std::log(2.0)));
  CHECK(difference(gradient, filled<double>(gradient.shape(), {-0.25, 0.25, 0.25, -0.25})) <
        tolerance<double>);
}

TEST_CASE("PairCosine reads what a Siamese layer puts side by side") {
  B backend = make_backend();
  Siamese<B, double> faces(std::make_unique<Linear<B, double>>(Linear<B, double>({4, 3})),
                           PairOutput::side_by_side);
  check_layer_gradients(backend, faces, {3, 2, 2, 2});
  PairCosine<B, double> cosine({.scale = 5});
  check_layer_gradients(backend, cosine, {4, 1, 1, 6});
  assign(backend, cosine.parameters()["threshold"].value, 0.2);
  auto const pairs = filled<double>(Shape{2, 1, 1, 4}, {3, 4, 2, 0, 1, 0, -9, 0});
  CHECK(difference(infer(backend, cosine, pairs),
                   filled<double>(Shape{2, 1, 1, 2}, {0, 2, 0, -6})) < tolerance<double>);
  check_mentions(message_of([&] { (void)cosine.output_shape({1, 1, 1, 3}); }), {"side by side"});
}

/// Straight from its definition, for embeddings of length 3.
double contrastive_oracle(Tensor<double, 4> const& pairs, std::vector<std::int32_t> const& labels) {
  auto const odds = [&](Index i, Index j) {
    double const* const a = &pairs(i, 0, 0, 0);
    double const* const b = &pairs(j, 0, 0, 3);
    return std::exp(5 * (a[0] * b[0] + a[1] * b[1] + a[2] * b[2]) / std::hypot(a[0], a[1], a[2]) /
                    std::hypot(b[0], b[1], b[2]));
  };
  double loss = 0;
  for (Index i = 0; i < pairs.extent(0); ++i) {
    double row = 0;
    double column = 0;
    for (Index j = 0; j < pairs.extent(0); ++j) {
      row += odds(i, j);
      column += odds(j, i);
    }
    loss += labels.data()[i] * std::log(row / odds(i, i) * column / odds(i, i));
  }
  return loss / static_cast<double>(pairs.extent(0));
}

TEST_CASE("the contrastive loss and its gradient are those of its definition") {
  B backend = make_backend();
  std::vector<std::int32_t> labels{1, 0, 1, 1, 0};
  auto pairs = normal<double>(Shape{5, 1, 1, 6}, 1);
  auto const run = [&](double& loss) {
    auto const there = upload(backend, pairs);
    auto const labels_there = upload(backend, view_of(labels));
    Pass<B> pass(backend, {.samples = 5, .training = true});
    auto gradient = download(backend, contrastive_loss(there.view(), labels_there, 5, pass));
    loss = pass.loss();
    return gradient;
  };
  double loss = 0;
  auto const gradient = run(loss);
  CHECK(loss == doctest::Approx(contrastive_oracle(pairs, labels)));
  for (Index i = 0; i < pairs.size(); ++i) {
    constexpr double step = 1e-6;
    pairs.data()[i] += step;
    double const above = contrastive_oracle(pairs, labels);
    pairs.data()[i] -= 2 * step;
    CHECK(gradient.data()[i] ==
          doctest::Approx((above - contrastive_oracle(pairs, labels)) / (2 * step)));
    pairs.data()[i] += step;
  }
  labels[3] = 2;
  check_mentions(message_of([&] { run(loss); }), {"sample 3", "label"});
}

}  // namespace
}  // namespace ccnn::testing
