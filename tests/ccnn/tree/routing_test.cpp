#include <set>

#include "ccnn/nn/sequential.hpp"
#include "ccnn/tree/routing_tree.hpp"
#include "support/backend_under_test.hpp"
#include "support/layer_checks.hpp"

namespace ccnn::testing {
namespace {

constexpr Shape<4> tree_images{12, 8, 8, 1};

template <class On, class T>
RoutingTree<On, T> block_tree(double beta, double dropout = 0) {
  RoutingTree<On, T> tree({.input = {8, 8, 1}, .dropout = dropout, .split = {.beta = beta}});
  tree.add_level([] { return ConvBlock<On, T>({.from = 1, .to = 3, .padding = 1}); });
  tree.add_level([] { return ConvBlock<On, T>({.from = 3, .to = 4, .padding = 1}); });
  tree.add_level([] { return ConvBlock<On, T>({.from = 4, .to = 5, .padding = 1}); });
  return tree;
}

template <class On, class T>
RoutingTree<On, T> linear_tree(int depth, Index width) {
  RoutingTree<On, T> tree({.input = {1, 1, width}, .split = {.beta = 1}});
  for (int level = 0; level < depth; ++level) {
    tree.add_level([&] {
      Sequential<On, T> node;
      node.add("linear", Linear<On, T>({.from = width, .to = width}));
      node.add("dropout", Dropout<On, T>({.rate = 0.1}));
      return node;
    });
  }
  return tree;
}

/// The root passes its one number on, and the split reads that number.
RoutingTree<B, double> number_tree(B& backend, double beta) {
  RoutingTree<B, double> tree({.input = {1, 1, 1}, .split = {.beta = beta}});
  for (int level = 0; level < 2; ++level)
    tree.add_level([] { return Linear<B, double>({.from = 1, .to = 1}); });
  tree.initialise(backend, 0);
  auto const parameters = tree.parameters();
  assign(backend, parameters["level0.node0.weight"].value, 1);
  assign(backend, parameters["level0.split.direction"].value, 1);
  assign(backend, parameters["level1.node0.weight"].value, 10);
  assign(backend, parameters["level1.node1.weight"].value, 100);
  return tree;
}

template <class T>
Tensor<std::int32_t, 1> leaves_of(B& backend, RoutingTree<B, T> const& tree,
                                  View<std::type_identity_t<T> const, 4> images) {
  auto const there = upload(backend, images);
  auto pass = inference_pass(backend, images.extent(0));
  return download(backend, tree.leaves(there, pass));
}

TEST_CASE("the split and the node loss are those of the paper") {
  B backend = make_backend();
  auto tree = number_tree(backend, 5);
  // The mean is 3, so φ is −3, −1, 0 and 4. The left has mean 2 and the right −2: L = 6.5 / 16.
  auto const numbers = upload(backend, filled<double>(Shape{4, 1, 1, 1}, {0, 2, 3, 7}));
  Pass<B> pass(backend, {.samples = 4, .training = true});
  auto const output = tree.forward(numbers, pass);
  CHECK(difference(download(backend, output), filled<double>(output.shape(), {0, 200, 30, 70})) ==
        0);
  CHECK(pass.loss() == doctest::Approx(5 * 6.5 / 16));
  tree.backward(output, pass);
  CHECK(total(backend, tree.parameters()["level0.split.threshold"].value) == -3);

  auto const later =
      filled<double>(Shape{2, 1, 1, 1}, {2.9, 2.8});  // Their own mean would part them.
  CHECK(difference(infer(backend, tree, later), filled<double>(later.shape(), {290, 280})) < 1e-12);
}

TEST_CASE("whole trees pass the gradient check") {
  B backend = make_backend();
  auto blocks = block_tree<B, double>(2, 0.2);
  check_layer_gradients(backend, blocks, tree_images);
  auto deep = linear_tree<B, double>(4, 3);
  check_layer_gradients(backend, deep, {24, 1, 1, 3});

  RoutingTree<B, double> nested({.input = {1, 1, 3}, .split = {.beta = 1}});
  for (int level = 0; level < 2; ++level)
    nested.add_level([] { return linear_tree<B, double>(2, 3); });
  check_layer_gradients(backend, nested, {16, 1, 1, 3});
}

TEST_CASE_TEMPLATE("a fused level matches the reference's gathered one", T, float, double) {
  B backend = make_backend();
  Reference host;
  auto tree = block_tree<B, T>(1, 0.3);
  auto oracle = block_tree<Reference, T>(1, 0.3);
  tree.initialise(backend, 3);
  oracle.initialise(host, 3);
  // Past 1,024 samples, a GPU's teams each take several, from more than one node.
  for (Index const count : {37, std::same_as<T, double> ? 1100 : 5}) {
    auto const images = normal<T>(tree_images.with(0, count), 4);
    check_same(trip(backend, tree, images), trip(host, oracle, images), 10 * tolerance<T>);
  }
}

TEST_CASE_TEMPLATE("a child with no sample gets a gradient of exactly zero", T, float, double) {
  B backend = make_backend();
  auto tree = block_tree<B, T>(5);
  tree.initialise(backend, 1);
  auto const right_gradient = [&] {
    return total(backend, abs(tree.parameters()["level1.node1.weight"].gradient));
  };
  auto const varied = normal<T>(tree_images, 2);
  trip(backend, tree, varied);
  CHECK(right_gradient() > 0);

  for (Index const copies : {1, 2, 8}) {
    CAPTURE(copies);
    auto const results = trip(backend, tree, converted<T>(varied.view()[0].repeated(copies)));
    for (auto const& result : results) CHECK(largest(result) < 1e3);
    CHECK(right_gradient() *
              total(backend, abs(tree.parameters()["level1.node0.weight"].gradient)) ==
          0);
  }
  for (auto const& result : trip(backend, tree, normal<T>(tree_images.with(0, 3), 5)))
    CHECK(largest(result) < 1e6);
}

/// Passes its input on, and counts the samples that it sees.
class CountingLayer final : public Layer<B> {
 public:
  explicit CountingLayer(std::vector<Index>& calls) : calls_(&calls) {}
  [[nodiscard]] std::string_view kind() const override { return "CountingLayer"; }
  [[nodiscard]] Shape<4> output_shape(Shape<4> input) const override { return input; }

 private:
  Features compute(Features input, Pass<B>& /*pass*/) const override {
    calls_->push_back(input.extent(0));
    return input;
  }
  Features differentiate(Backward<B, float> const& call, Pass<B>& /*pass*/) override {
    return call.gradient;
  }

  std::vector<Index>* calls_;
};

TEST_CASE("each node sees only its own samples, and an empty one is not run") {
  B backend = make_backend();
  std::vector<Index> calls;
  RoutingTree<B> tree({.input = {1, 1, 1}});
  for (int level = 0; level < 3; ++level) tree.add_level([&] { return CountingLayer(calls); });
  tree.initialise(backend, 0);
  for (auto const* name : {"level0.split.direction", "level1.split.direction"})
    assign(backend, tree.parameters()[name].value, 1);
  trip(backend, tree, filled<float>(Shape{4, 1, 1, 1}, {1, 2, 2, 11}));
  CHECK(calls == std::vector<Index>{4, 1, 3, 1, 2, 1});
}

TEST_CASE_TEMPLATE("in inference an image's route and output do not depend on its batch", T, float,
                   double) {
  B backend = make_backend();
  auto tree = block_tree<B, T>(1);
  tree.initialise(backend, 1);
  auto const images = normal<T>(tree_images, 2);
  trip(backend, tree, images);
  auto const leaves = leaves_of(backend, tree, images);
  auto const outputs = infer(backend, tree, images);
  CHECK(std::set(leaves.data(), leaves.data() + leaves.size()).size() > 2);
  for (Index i = 0; i < images.extent(0); ++i) {
    auto const alone = images.view().slice(0, i, 1);
    CHECK(leaves_of(backend, tree, alone)(0) == leaves(i));
    CHECK(difference(infer(backend, tree, alone), outputs.view().slice(0, i, 1)) < tolerance<T>);
  }
}

TEST_CASE("a grown tree computes what its branch did, and uses every leaf") {
  B backend = make_backend();
  auto tree = block_tree<B, float>(0);
  tree.initialise(backend, 1);
  tree.train_one_branch();
  auto const images = normal<float>(tree_images.with(0, 60), 2);
  auto const before = infer(backend, tree, images);
  CHECK(largest(leaves_of(backend, tree, images)) == 0);
  auto const there = upload(backend, images);
  tree.grow(backend, there);
  CHECK(difference(infer(backend, tree, images), before) < tolerance<float>);
  auto const leaves = leaves_of(backend, tree, images);
  CHECK(std::set(leaves.data(), leaves.data() + leaves.size()).size() == 4);
}

TEST_CASE("fitting a split finds the direction of greatest variance, whatever the mean") {
  B backend = make_backend();
  RoutingTree<B, double> tree({.input = {1, 1, 2}});
  for (int level = 0; level < 2; ++level) tree.add_level([] { return Relu<B, double>(); });
  tree.initialise(backend, 0);
  auto const points =
      upload(backend, filled<double>(Shape{4, 1, 1, 2}, {106, 18, 94, 2, 96, 13, 104, 7}));
  tree.fit_splits(backend, points);
  auto const direction = download(backend, abs(tree.parameters()["level0.split.direction"].value));
  CHECK(difference(direction, filled<double>(direction.shape(), {0.6, 0.8})) < 1e-9);
}

}  // namespace
}  // namespace ccnn::testing
