#include "ccnn/models/conditional_cnn.hpp"
#include "ccnn/nn/siamese.hpp"
#include "ccnn/tree/clustered_branches.hpp"
#include "ccnn/tree/forest.hpp"
#include "ccnn/tree/given_routes.hpp"
#include "support/backend_under_test.hpp"
#include "support/layer_checks.hpp"
#include "support/stripes.hpp"

namespace ccnn::testing {
namespace {

using Dense = Linear<B, double>;

Forest<B, double> linear_forest(bool maximum) {
  Forest<B, double> forest({.maximum = maximum});
  for (int i = 0; i < 3; ++i) forest.add(Dense({.from = 1, .to = 2}));
  return forest;
}

std::vector<std::int32_t> traced_leaves(B& backend, Layer<B, double> const& layer,
                                        Tensor<double, 4> const& input) {
  auto const there = upload(backend, input);
  auto pass = inference_pass(backend, input.extent(0));
  Trace trace;
  pass.record(trace);
  layer.forward(there, pass);
  return {trace.leaves.at(0).data(), trace.leaves[0].data() + input.extent(0)};
}

TEST_CASE("gates, forests and pairs pass the gradient check") {
  B backend = make_backend();
  auto const check = [&](auto layer, Shape<4> shape) {
    check_layer_gradients(backend, layer, shape);
  };
  check(GatedBlocks<B, double>(
            {{.from = 1, .to = 3, .padding = 1}, {.from = 3, .to = 4, .padding = 1}},
            {.soft = true, .dropout = 0.2}),
        {3, 8, 8, 1});
  check(linear_forest(false), {4, 1, 1, 1});
  check(linear_forest(true), {4, 1, 1, 1});
  check(Siamese<B, double>(std::make_unique<Dense>(Dense::Options{.from = 4, .to = 3})),
        {3, 2, 1, 4});
}

TEST_CASE("the three routing strategies give the same values and gradients") {
  B backend = make_backend();
  auto const results = [&](RoutingStrategy strategy) {
    auto tree = detail::convolution_tree<B, double>(
        {.image = {20, 20, 1}, .filters = {2, 3, 4}, .conv_dropout = 0.3, .strategy = strategy},
        {.beta = 2});
    tree.initialise(backend, 1);
    return trip(backend, tree, normal<double>(Shape{7, 20, 20, 1}, 2));
  };
  auto const fused = results(RoutingStrategy::fused);
  check_same(results(RoutingStrategy::gather), fused, 1e-10);
  check_same(results(RoutingStrategy::masked), fused, 1e-10);
}

TEST_CASE("gated inference equals the dense blocks with the closed kernels zeroed") {
  B backend = make_backend();
  std::vector<ConvOptions> const shapes{{.from = 2, .to = 19, .kernel = 5},
                                        {.from = 19, .to = 37, .padding = 1}};
  GatedBlocks<B, double> gated(shapes, {});
  gated.initialise(backend, 3);
  auto const parameters = gated.parameters();
  for (auto const& bias : parameters.named("bias"))
    fill_uniform(backend, bias.value, Random(1), 0.3);
  auto expected = normal<double>(Shape{3, 14, 17, 2}, 4);
  auto const input = upload(backend, expected);
  auto pass = inference_pass(backend, 3);
  Trace trace;
  pass.record(trace);
  auto const output = download(backend, gated.forward(input, pass));

  Reference host;
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    ConvBlock<Reference, double> block(shapes[i]);
    block.initialise(host, 0);
    for (auto const& own : block.parameters()) {
      auto const values =
          download(backend, parameters[detail::text("block", i + 1, '.', own.name)].value);
      assign(host, own.value, values);
    }
    expected = infer(host, block, expected);
    auto const gates = converted<double>(trace.gates.at(i));
    assign(host, expected, expected * gates.view().reshaped(3, 1, 1, shapes[i].to));
    CHECK(std::abs(total(host, gates) / static_cast<double>(gates.size()) - 0.5) < 0.3);
  }
  CHECK(difference(output, expected) < 1e-12);
}

TEST_CASE("a forest takes the mean of its trees, or the one that most favours the last class") {
  B backend = make_backend();
  for (bool const maximum : {false, true}) {
    auto forest = linear_forest(maximum);
    forest.initialise(backend, 0);
    for (Index i = 0; i < 3; ++i) {
      auto const weights = filled<double>(Shape{1, 2, 1}, {1, static_cast<double>(i * i)});
      upload(backend, weights, forest.tree(i).parameters()["weight"].value);
    }
    auto const output = infer(backend, forest, filled<double>(Shape{2, 1, 1, 1}, {3, -3}));
    CHECK(difference(output, maximum ? filled<double>(output.shape(), {3, 12, -3, 0})
                                     : filled<double>(output.shape(), {3, 5, -3, -5})) < 1e-12);
  }
}

TEST_CASE("k-means on LBP sorts textures into branches, which pass the gradient check") {
  B backend = make_backend();
  auto const noise = normal<double>(Shape{9, 16, 16, 1}, 0);  // Equal pixels would be a kink.
  ClusteredBranches<B, double> branches(stripe_classes,
                                        [] { return Dense({.from = 256, .to = 2}); });
  branches.initialise(backend, 0);
  auto const set = stripes(9, 16, 0);
  auto const levels = converted<double>(set.pixels);
  auto const images = converted<double>(levels + 0.01 * noise);
  auto const there = upload(backend, images);
  branches.fit_clusters(backend, there);
  CHECK(traced_leaves(backend, branches, images) ==
        std::vector<std::int32_t>{0, 1, 2, 0, 1, 2, 0, 1, 2});
  auto const result = check_gradients(backend, branches, there, {.step = 1e-5, .probes = 3});
  CHECK_MESSAGE(result.passed, result.worst);
}

TEST_CASE("a within-class split ignores how the classes differ, and given routes are followed") {
  B backend = make_backend();
  auto const with_two_levels = [&](auto tree) {
    for (int level = 0; level < 2; ++level) tree.add_level([] { return Relu<B, double>(); });
    tree.initialise(backend, 0);
    return tree;
  };
  auto const points = filled<double>(Shape{4, 1, 1, 2}, {1, 1, 1, 2, 9, 1, 9, 2});
  auto const there = upload(backend, points);
  auto const classes = upload(backend, filled<std::int32_t>(Shape{4}, {0, 0, 1, 1}));
  auto tree = with_two_levels(RoutingTree<B, double>({.input = {1, 1, 2}}));
  tree.fit_splits(backend, there);
  auto leaves = traced_leaves(backend, tree, points);
  CHECK((leaves[0] == leaves[1] && leaves[2] == leaves[3] && leaves[0] != leaves[2]));
  tree.initialise(backend, 0);
  tree.fit_splits(backend, there, {classes, 2});
  leaves = traced_leaves(backend, tree, points);
  CHECK((leaves[0] == leaves[2] && leaves[1] == leaves[3] && leaves[0] != leaves[1]));

  auto const oracle = with_two_levels(
      RoutingTree<B, double, GivenRoutes<B, double>>({.input = {1, 1, 2}, .split = {&classes, 2}}));
  CHECK(traced_leaves(backend, oracle, points) == std::vector<std::int32_t>{0, 0, 1, 1});
}

}  // namespace
}  // namespace ccnn::testing
