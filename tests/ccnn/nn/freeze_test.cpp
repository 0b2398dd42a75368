#include "ccnn/models/backbones.hpp"
#include "ccnn/optim/adam.hpp"
#include "ccnn/tree/gated_blocks.hpp"
#include "ccnn/tree/routing_tree.hpp"
#include "support/backend_under_test.hpp"
#include "support/layer_checks.hpp"

namespace ccnn::testing {
namespace {

constexpr Shape<4> freeze_input{6, 4, 4, 2};

/// Its "body" has each kind of layer that trains otherwise than it infers.
struct Sandwich {
  Sequential<B, double> net;
  RoutingTree<B, double>* tree = nullptr;
  Tensor<double, 4> images = normal<double>(freeze_input, 1);

  explicit Sandwich(B& backend, bool soft_gates = false) {
    ConvOptions const same_size{.from = 2, .to = 2, .padding = 1};
    ConvOptions const doubles_size{.from = 2, .to = 2, .padding = 3};
    Sequential<B, double> body;
    body.add("block", detail::residual_block<B, double>(2, 2, 1, false));
    body.add("dropout", Dropout<B, double>({0.3}));
    body.add("gated", GatedBlocks<B, double>({doubles_size, doubles_size},
                                             {.soft = soft_gates, .dropout = 0.3}));
    tree = &body.add(
        "tree", RoutingTree<B, double>({.input = {4, 4, 2}, .dropout = 0.3, .split = {.beta = 1}}));
    for (int level = 0; level < 2; ++level)
      tree->add_level([&] { return ConvBlock<B, double>(same_size); });
    net.add("first", Conv2d<B, double>(same_size));
    net.add("body", std::move(body));
    net.add("last", Linear<B, double>({.from = 2, .to = 3}));
    net.initialise(backend, 4);
    for (auto const& parameter : net.parameters()) {  // Open gates, and no unit on a kink.
      if (parameter.name.ends_with("bias")) assign(backend, parameter.value, 0.3);
    }
  }

  /// The names of the parameters and statistics that a step changes.
  std::string moved_by_step(B& backend, Optimiser<B, double>& optimiser) {
    std::vector<Tensor<double, 3>> before;
    for (auto const& parameter : net.parameters())
      before.push_back(download(backend, parameter.value));
    auto const there = upload(backend, images);
    auto const gradient = upload(backend, normal<double>(net.output_shape(freeze_input), 2));
    Pass<B> pass(backend, {.samples = freeze_input[0], .training = true, .step = steps++});
    net.forward(there, pass);
    net.backward(gradient, pass);
    optimiser.step(pass);
    std::string moved;
    for (auto old = before.begin(); auto const& parameter : net.parameters()) {
      if (difference(download(backend, parameter.value), *old++) > 0) moved += parameter.name + ' ';
    }
    return moved;
  }

  Index steps = 0;
};

TEST_CASE("no step changes a frozen layer, until it thaws") {
  B backend = make_backend();
  Sandwich model(backend);
  Adam adam(backend, model.net.parameters(), {.rate = 1e-3, .decay = 0.1});
  check_mentions(model.moved_by_step(backend, adam), {"running_mean", "threshold", "first.weight"});

  model.net["body"].freeze();
  CHECK(model.moved_by_step(backend, adam) == "first.weight first.bias last.weight last.bias ");
  for (auto const& parameter : model.net["body"].parameters())
    CHECK(largest(download(backend, parameter.gradient)) == 0);
  CHECK(model.net.parameters().trainable().size() == 4);

  model.net.freeze();
  CHECK(model.moved_by_step(backend, adam).empty());
  model.net["last"].thaw();
  CHECK_FALSE(model.net.is_frozen());
  CHECK(model.moved_by_step(backend, adam) == "last.weight last.bias ");
  model.tree->node(0, 0).thaw();
  CHECK(model.moved_by_step(backend, adam) ==
        "body.tree.level0.node0.weight body.tree.level0.node0.bias last.weight last.bias ");

  model.net.thaw();
  model.tree->node(1, 1).freeze();
  auto const moved = model.moved_by_step(backend, adam);
  check_mentions(moved, {"running_var", "threshold", "level1.node0.weight"});
  CHECK(moved.find("level1.node1") == std::string::npos);
}

TEST_CASE("a frozen layer trains as it infers, and gradients pass through it") {
  B backend = make_backend();
  for (bool const soft_gates : {false, true}) {
    Sandwich model(backend, soft_gates);
    model.net["body"].freeze();
    auto const inferred = infer(backend, model.net, model.images);
    auto const trained = trip(backend, model.net, model.images);
    CHECK(difference(trained[0], inferred.view().flat()) < 1e-12);
    CHECK(largest(trained[1]) > 0);
    auto const input = upload(backend, model.images);
    auto const result = check_gradients(backend, model.net, input, {.probes = 4});
    CHECK_MESSAGE(result.passed, result.worst);
  }
}

TEST_CASE("a frozen layer keeps its weights when a new one joins it") {
  B backend = make_backend();
  Sandwich model(backend);
  model.net.freeze();
  auto const before = infer(backend, model.net, model.images);
  model.net.add("more", Linear<B, double>({.from = 3, .to = 2}));
  model.net.initialise(backend, 5);
  CHECK(difference(infer(backend, model.net.part("first", "last"), model.images), before) == 0);
  Adam adam(backend, model.net.parameters(), {});
  CHECK(model.moved_by_step(backend, adam) == "more.weight more.bias ");
}

TEST_CASE("batch norm that keeps its statistics trains as it infers, and its weights learn") {
  B backend = make_backend();
  auto block = detail::residual_block<B, double>(2, 2, 1, false);
  block.initialise(backend, 1);
  for (auto const& parameter : block.parameters()) {
    fill_uniform(backend, parameter.value, Random(2).fork(parameter.name), 0.5);
    if (parameter.name.ends_with("var")) assign(backend, parameter.value, parameter.value + 1);
  }
  block.keep_statistics();
  auto const image = normal<double>(freeze_input.with(0, 1), 3);
  auto const inferred = infer(backend, block, image);
  CHECK(difference(trip(backend, block, image)[0], inferred.view().flat()) < 1e-12);
  auto const input = upload(backend, image);
  auto const result = check_gradients(backend, block, input, {.probes = 6});
  CHECK_MESSAGE(result.passed, result.worst);
  CHECK(difference(infer(backend, block, image), inferred) == 0);

  block.keep_statistics(false);
  CHECK(difference(trip(backend, block, image)[0], inferred.view().flat()) > 0.01);
}

}  // namespace
}  // namespace ccnn::testing
