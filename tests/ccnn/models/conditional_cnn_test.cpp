#include "ccnn/models/conditional_cnn.hpp"

#include <set>

#include "ccnn/metrics/accuracy.hpp"
#include "ccnn/optim/adam.hpp"
#include "ccnn/optim/sgd.hpp"
#include "support/backend_under_test.hpp"
#include "support/layer_checks.hpp"
#include "support/stripes.hpp"

namespace ccnn::testing {
namespace {

constexpr ConditionalCnnOptions slim_cnn{
    .image = {20, 20, 1}, .classes = stripe_classes, .filters = {3, 4, 8}};

TEST_CASE("the paper's networks have the paper's sizes") {
  B backend = make_backend();
  ConditionalCnn<B> tree({.classes = 10});
  ConditionalCnn<B> plain({.classes = 10, .depth = 1});
  plain.initialise(backend, 0);
  CHECK(tree.tree().leaf_count() == 4);
  CHECK(tree.tree().output_shape({1, 32, 32, 1}).size() == 160);
  CHECK(plain.parameters().element_count() == 26 * 20 + 501 * 20 + 181 * 40 + 161 * 50 + 51 * 10);
  Index const branch =
      28 * 28 * 25 * 20 + 10 * 10 * 500 * 20 + 5 * 5 * 180 * 40 + 160 * 50 + 50 * 10;
  CHECK(plain.multiply_adds({1, 32, 32, 1}) == branch);
  CHECK(tree.multiply_adds({1, 32, 32, 1}) == branch + 14 * 14 * 20 + 5 * 5 * 20);
  CHECK(ConditionalCnn<B>({.classes = 10, .depth = 5}).tree().leaf_count() == 16);
}

TEST_CASE("a tree grown from a branch learns") {
  B backend = make_backend();
  ConditionalCnn<B> model(slim_cnn);
  model.initialise(backend, 1);
  model.tree().train_one_branch();
  Loader<B> loader(backend, stripes(97, 20, 0),
                   {.batch = 16, .shuffle = true, .shift = 1});  // One is left over.
  Adam adam(backend, model.parameters(), {.rate = Schedule::linear(0.01, 0, 40)});
  train(backend, model, adam, loader, 0, 21);
  model.tree().grow(backend, loader.batch(0).images);
  train(backend, model, adam, loader, 21, 40);
  auto const test = stripes(60, 20, 1);
  CHECK(score(predict_labels(backend, model, test), test).overall.accuracy() > 0.9);
}

template <class On>
double paper_recipe_loss(On backend) {
  auto options = slim_cnn;
  options.conv_dropout = options.head_dropout = options.hidden_dropout = 0.5;
  options.split.beta = 5;
  ConditionalCnn<On, double> model(options);
  detail::initialise_as_in_paper(backend, model, 1);
  Loader<On, double> loader(backend, stripes(40, 20, 0),
                            {.batch = 24, .shuffle = true, .flip = true});
  Sgd sgd(backend, model.parameters(),
          {.rate = 1e-3, .momentum = Schedule::linear(0.5, 0.9, 50), .decay = 1e-3});
  return train(backend, model, sgd, loader, 0, 5);
}

TEST_CASE("the paper's recipe follows the reference, and repeats to the bit") {
  double const loss = paper_recipe_loss(make_backend());
  CHECK(loss == paper_recipe_loss(make_backend()));
  CHECK(loss == doctest::Approx(paper_recipe_loss(Reference())).epsilon(1e-9));
}

TEST_CASE("a loader visits each image once in an epoch, with its label") {
  B backend = make_backend();
  auto const set = stripes(10, 4, 0);
  Loader<B> loader(backend, set, {.batch = 4, .shuffle = true});
  std::vector<Index> seen;
  for (Index step = 0; step < 6; ++step) {
    auto const batch = loader.batch(step);
    auto const ids = download(backend, batch.ids);
    seen.insert(seen.end(), ids.data(), ids.data() + ids.size());
    CHECK(download(backend, batch.labels)(0) == ids(0) % stripe_classes);
    CHECK(download(backend, batch.images)(0, 1, 2, 0) ==
          doctest::Approx(set.pixels(ids(0), 1, 2, 0) / 127.5 - 1));
  }
  REQUIRE(seen.size() == 20);
  CHECK(std::set(seen.begin(), seen.begin() + 10).size() == 10);
  CHECK(std::is_permutation(seen.begin(), seen.begin() + 10, seen.begin() + 10));
  CHECK_FALSE(std::equal(seen.begin(), seen.begin() + 10, seen.begin() + 10));
}

TEST_CASE("large images are predicted a few at a time" * doctest::test_suite("large")) {
  struct NotesItsBatch final : Layer<B> {
    mutable Index most = 0;
    [[nodiscard]] std::string_view kind() const override { return "NotesItsBatch"; }
    [[nodiscard]] Shape<4> output_shape(Shape<4> input) const override {
      return {input[0], 1, 1, 3};
    }
    Features compute(Features input, Pass<B>& /*pass*/) const override {
      most = std::max(most, input.extent(0));
      return input.slice(1, 0, 1).slice(2, 0, 1);
    }
    Features differentiate(Backward<B, float> const& /*call*/, Pass<B>& /*pass*/) override {
      return {};
    }
  };
  B backend = make_backend();
  NotesItsBatch model;
  model.initialise(backend, 0);
  ImageSet const set{Tensor<std::uint8_t, 4>({9, 448, 448, 3}), std::vector<std::int32_t>(9)};
  CHECK(predict_labels(backend, model, set).size() == 9);
  CHECK(model.most == 8);
}

}  // namespace
}  // namespace ccnn::testing
