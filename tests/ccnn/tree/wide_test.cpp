#include <set>

#include "ccnn/models/conditional_cnn.hpp"
#include "ccnn/optim/sgd.hpp"
#include "support/backend_under_test.hpp"
#include "support/layer_checks.hpp"

namespace ccnn::testing {
namespace {

/// A block after `splits` splits, and then a linear layer that keeps its routes.
template <class On, class T>
RoutingTree<On, T> wide_tree(int splits, double beta = 0, double difference_decay = 1,
                             double dropout = 0) {
  RoutingTree<On, T> tree({.input = {8, 8, 1}, .split = {.beta = beta}});
  tree.add_level([] { return ConvBlock<On, T>({.from = 1, .to = 3, .padding = 1}); });
  tree.add_level([] { return ConvBlock<On, T>({.from = 3, .to = 4, .padding = 1}); },
                 {splits, true, difference_decay});
  tree.add_level([] { return Linear<On, T>({.from = 16, .to = 3}); },
                 {.splits = 0, .shared = true, .dropout = dropout});
  return tree;
}

/// The test of a tree whose differences are all zero would not notice a wrong route.
template <class On, class T>
void make_nodes_differ(On& backend, RoutingTree<On, T>& tree) {
  tree.initialise(backend, 1);
  for (auto const& parameter : tree.parameters()) {
    if (parameter.role == Role::bias || parameter.name.find("differences") != std::string::npos)
      fill_uniform(backend, parameter.value, Random(3).fork(parameter.name), 0.1);
  }
}

TEST_CASE("the manual's wide tree has eight leaves") {
  B backend = make_backend();
  ccnn::RoutingTree<B> tree({.input = {32, 32, 1}});
  tree.add_level([] { return ccnn::ConvBlock<B>({.from = 1, .to = 20, .kernel = 5}); });
  tree.add_level([] { return ccnn::ConvBlock<B>({.from = 20, .to = 20, .kernel = 5}); },
                 {.splits = 3, .shared = true});  // 8 nodes.
  tree.add_level([] { return ccnn::Linear<B>({.from = 500, .to = 50}); },
                 {.splits = 0, .shared = true});  // The same 8 routes.
  tree.initialise(backend, 0);
  CHECK(tree.parameters()["level2.differences.weight"].value.size() == 8 * 500 * 50);
}

TEST_CASE("a node is the shared layer plus its difference, after several splits") {
  B backend = make_backend();
  RoutingTree<B, double> tree({.input = {1, 1, 1}});
  tree.add_level([] { return Relu<B, double>(); });
  tree.add_level([] { return Linear<B, double>({.from = 1, .to = 1}); }, {2, true});
  tree.initialise(backend, 0);
  auto const parameters = tree.parameters();
  for (auto const* name : {"level0.split.direction", "level0.split2.direction"})
    assign(backend, parameters[name].value, 1);
  assign(backend, parameters["level1.shared.weight"].value, 10);
  auto const differences = filled<double>(Shape{4}, {1, 2, 3, 4});
  upload(backend, differences.view(), parameters["level1.differences.weight"].value.flat());

  // The splits fall at 5, and then at 8 and 2. The larger numbers go left.
  auto const numbers = upload(backend, filled<double>(Shape{4, 1, 1, 1}, {1, 3, 7, 9}));
  Pass<B> pass(backend, {.samples = 4, .training = true});
  auto const output = tree.forward(numbers, pass);
  CHECK(difference(download(backend, output), filled<double>(output.shape(), {14, 39, 84, 99})) ==
        0);
  auto const ones = upload(backend, filled<double>(output.shape(), {1, 1, 1, 1}));
  tree.backward(ones, pass);
  CHECK(total(backend, parameters["level1.shared.weight"].gradient) == 20);
  CHECK(difference(download(backend, parameters["level1.differences.weight"].gradient.flat()),
                   filled<double>(Shape{4}, {9, 7, 3, 1})) == 0);
  CHECK(tree.multiply_adds({1, 1, 1, 1}) == 3);
}

TEST_CASE("a wide tree passes the gradient check") {
  B backend = make_backend();
  auto tree = wide_tree<B, double>(2, 1.5, 1, 0.3);
  make_nodes_differ(backend, tree);
  auto const images = upload(backend, normal<double>(Shape{20, 8, 8, 1}, 2));
  auto const result = check_gradients(backend, tree, images, {.probes = 12});
  CHECK_MESSAGE(result.passed, result.worst);
}

TEST_CASE("a fused level of 64 nodes matches the reference's gathered one") {
  B backend = make_backend();
  Reference host;
  auto tree = wide_tree<B, double>(6);
  auto oracle = wide_tree<Reference, double>(6);
  make_nodes_differ(backend, tree);
  make_nodes_differ(host, oracle);
  auto const images = normal<double>(Shape{150, 8, 8, 1}, 4);
  check_same(trip(backend, tree, images), trip(host, oracle, images), 10 * tolerance<double>);
  CHECK(tree.leaf_count() <= detail::FilterBanks<double>::capacity);
  CHECK(total(backend, abs(tree.parameters()["level1.differences.bias"].gradient[0][63])) > 0);
}

TEST_CASE("a shared tree grows from its branch, and folds into a plain one") {
  B backend = make_backend();
  auto tree = wide_tree<B, double>(3);
  tree.initialise(backend, 1);
  tree.train_one_branch();
  auto const images = normal<double>(Shape{60, 8, 8, 1}, 2);
  trip(backend, tree, images);
  CHECK(total(backend, abs(tree.parameters()["level1.shared.weight"].gradient)) > 0);
  CHECK(total(backend, abs(tree.parameters()["level1.differences.weight"].gradient)) == 0);
  auto const of_branch = infer(backend, tree, images);
  auto const there = upload(backend, images);
  tree.grow(backend, there);
  CHECK(difference(infer(backend, tree, images), of_branch) < tolerance<double>);
  auto pass = inference_pass(backend, 60);
  auto const leaves = download(backend, tree.leaves(there, pass));
  CHECK(std::set(leaves.data(), leaves.data() + leaves.size()).size() == 8);

  auto const differences = tree.parameters()["level2.differences.weight"].value;
  fill_uniform(backend, differences, Random(1), 0.5);
  auto const unfolded = infer(backend, tree, images);
  CHECK(difference(unfolded, of_branch) > 0.01);
  assign(backend, tree.node(2, 5).parameters()["weight"].value, 0);  // No pass may be needed.
  Sgd earlier(backend, tree.parameters(), {.rate = 0.5});
  tree.freeze();
  tree.fold(backend);
  check_mentions(message_of([&] { earlier.step(pass); }), {"level1.shared", "new optimiser"});
  CHECK(difference(infer(backend, tree, images), unfolded) == 0);
  CHECK(tree.parameters()["level2.node5.weight"].is_frozen());
  CHECK(tree.blueprint().options.at("level1.shared") == 0);
  CHECK(largest(trip(backend, tree, images)[1]) > 0);
}

TEST_CASE("differences decay at their own pace") {
  B backend = make_backend();
  auto tree = wide_tree<B, double>(1, 0, 5);
  tree.initialise(backend, 1);
  for (auto const& parameter : tree.parameters()) assign(backend, parameter.value, 1);
  Sgd sgd(backend, tree.parameters(), {.rate = 0.5, .decay = 0.25});
  Pass<B> pass(backend, {.training = true});
  sgd.step(pass);
  auto const first = [&](char const* name) {
    return download(backend, tree.parameters()[name].value.flat())(0);
  };
  CHECK(first("level1.shared.weight") == 0.875);
  CHECK(first("level1.shared.bias") == 1);
  CHECK(first("level1.differences.weight") == 0.375);
  CHECK(first("level1.differences.bias") == 0.375);
  CHECK(first("level2.differences.weight") == 0.875);
}

TEST_CASE("a level refuses options and nodes that do not fit") {
  B backend = make_backend();
  auto const relu = [] { return Relu<B, double>(); };
  RoutingTree<B, double> tree({.input = {4, 4, 1}});
  auto const error_for = [&](LevelOptions const& options) {
    return message_of([&] { tree.add_level(relu, options); });
  };
  check_mentions(error_for({.shared = true}), {"root"});
  tree.add_level(relu);
  check_mentions(error_for({.splits = 0}), {"at least one"});
  check_mentions(error_for({.splits = 40}), {"40", "2048"});
  check_mentions(error_for({.difference_decay = 2}), {"only a shared level"});
  check_mentions(error_for({.shared = true, .difference_decay = -1}), {"-1"});
  Index padding = 0;
  tree.add_level(
      [&] {
        ++padding;
        return Conv2d<B, double>({1, 1, 2 * padding + 1, 1, padding});
      },
      {.shared = true});
  check_mentions(message_of([&] { tree.initialise(backend, 0); }), {"alike", "node 1"});

  auto shared = wide_tree<B, double>(1);
  shared.initialise(backend, 0);
  shared.node(1, 1).freeze();
  check_mentions(message_of([&] { trip(backend, shared, normal<double>(Shape{4, 8, 8, 1}, 2)); }),
                 {"level 1", "fold()"});
}

TEST_CASE("the wide form of the paper's network costs little more than one branch") {
  ConditionalCnn<B> const plain({.classes = 10, .depth = 1});
  ConditionalCnn<B> const wide({.classes = 10, .wide = WideTree{.splits = {2, 3}}});
  Shape<4> const image{1, 32, 32, 1};
  CHECK(wide.tree().leaf_count() == 32);
  CHECK(wide.multiply_adds(image) - plain.multiply_adds(image) == 2 * 3920 + 3 * 500);
  ConditionalCnn<B> const late({.classes = 10, .wide = WideTree{{0, 2}, false}});
  CHECK(late.tree().depth() == 2);
  CHECK(late.multiply_adds(image) - plain.multiply_adds(image) == 2 * 500);
}

}  // namespace
}  // namespace ccnn::testing
