#include "ccnn/metrics/accuracy.hpp"
#include "ccnn/nn/conv_block.hpp"
#include "ccnn/nn/sequential.hpp"
#include "ccnn/optim/sgd.hpp"
#include "grassmann/nn/classifier.hpp"
#include "grassmann/nn/projection.hpp"
#include "support/backend_under_test.hpp"
#include "support/layer_checks.hpp"

#include "support/stripes.hpp"

namespace ccnn::testing {
namespace {

template <class On, class T>
Sequential<On, T> grassmann_net() {
  Sequential<On, T> net;
  net.add("features", ConvBlock<On, T>({.from = 1, .to = 8}));
  net.add("reduce", grassmann::Projection<On, T>({.from = 8, .to = 6}));
  net.add("pool", grassmann::Pooling<On, T>({.rank = 2}));
  net.add("classify",
          grassmann::Classifier<On, T>({.channels = 6, .rank = 2, .classes = stripe_classes}));
  return net;
}

TEST_CASE("every Grassmann layer passes the gradient check") {
  B backend = make_backend();
  auto const check = [&](auto layer, Shape<4> shape) {
    check_layer_gradients(backend, layer, shape);
  };
  // The check's loss reads U itself, so the kept-against-kept term is tested too.
  check(grassmann::Pooling<B, double>({.rank = 3}), {2, 3, 4, 6});
  check(grassmann::Pooling<B, double>({.rank = 3}), {2, 2, 2, 9});
  check(grassmann::Pooling<B, double>({.rank = 4}), {2, 2, 2, 4});
  check(grassmann::Pooling<B, double, grassmann::GramEigen<>>({.rank = 2}), {2, 2, 2, 9});
  check(grassmann::Projection<B, double>({.from = 5, .to = 3}), {2, 2, 3, 5});
  check(grassmann::Classifier<B, double>({.channels = 5, .rank = 2, .classes = 3}), {4, 1, 5, 2});
  check(grassmann_net<B, double>(), {2, 10, 10, 1});
}

TEST_CASE("the Jacobi solver agrees with the default one, forward and backward") {
  B backend = make_backend();
  for (Shape<4> const shape : {Shape<4>{2, 3, 3, 5}, Shape<4>{2, 2, 2, 7}}) {
    grassmann::Pooling<B, double, grassmann::Jacobi<>> jacobi({.rank = 3});
    grassmann::Pooling<B, double> usual({.rank = 3});
    jacobi.initialise(backend, 0);
    usual.initialise(backend, 0);
    auto const input = normal<double>(shape, 1);
    check_same(trip(backend, jacobi, input), trip(backend, usual, input), 1e-10);
  }
}

TEST_CASE("the classifier scores the squared cosines") {
  B backend = make_backend();
  grassmann::Classifier<B> classifier({.channels = 3, .rank = 2, .classes = 2, .scale = 10});
  classifier.initialise(backend, 0);
  auto const weights = filled<float>(Shape{2, 3, 2}, {1, 0, 0, 1, 0, 0, 0, 1, 0, 0, 1, 0});
  upload(backend, weights, classifier.parameters()["weight"].value);
  auto const subspace = filled<float>(Shape{1, 1, 3, 2}, {1, 0, 0, 0.6, 0, 0.8});
  CHECK(difference(infer(backend, classifier, subspace),
                   filled<float>(Shape{1, 1, 1, 2}, {13.6, 16.4})) < 1e-6);
}

TEST_CASE("inference reports a sample whose features are not finite") {
  B backend = make_backend();
  auto net = grassmann_net<B, float>();
  net.initialise(backend, 0);
  auto images = normal<float>(Shape{3, 10, 10, 1}, 0);
  images(1, 4, 4, 0) = NAN;
  check_mentions(message_of<NumericError>([&] { return infer(backend, net, images); }),
                 {"sample 1", "feature map"});
  check_mentions(message_of<ShapeError>([&] { return net.output_shape({1, 4, 4, 1}); }),
                 {"pool", "rank 2", "1 positions"});
}

template <class T, class On>
std::pair<double, double> loss_and_accuracy(On backend, Index steps) {
  auto net = grassmann_net<On, T>();
  net.initialise(backend, 1);
  Loader<On, T> loader(backend, stripes(48, 12, 0), {.batch = 12, .shuffle = true});
  Sgd sgd(backend, net.parameters(), {.rate = 0.02, .momentum = 0.8, .decay = 1e-4});
  double const loss = train(backend, net, sgd, loader, 0, steps);
  auto const test = stripes(45, 12, 1);
  return {loss, score(predict_labels(backend, net, test), test).overall.accuracy()};
}

TEST_CASE("a Grassmann network learns, follows the reference, and repeats to the bit") {
  auto const result = loss_and_accuracy<float>(make_backend(), 25);
  CHECK(result.second > 0.9);
  CHECK(result.first == loss_and_accuracy<float>(make_backend(), 25).first);
  CHECK(loss_and_accuracy<double>(make_backend(), 4).first ==
        doctest::Approx(loss_and_accuracy<double>(Reference(), 4).first).epsilon(1e-8));
}

}  // namespace
}  // namespace ccnn::testing
