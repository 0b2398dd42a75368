// Under mpirun, each process trains once with the others and once alone, and compares the two.
#include "ccnn/parallel/data_parallel.hpp"
#include "grassmann/grassmann.hpp"
#include "support/helpers.hpp"
#include "support/stripes.hpp"

namespace ccnn::testing {
namespace {

/// Seven samples divide evenly among neither two nor three processes, and leave one with fewer
/// samples than the tree has leaves. An epoch's last batch of two leaves one of three with none.
constexpr LoaderOptions uneven{.batch = 7, .shuffle = true, .flip = true, .shift = 1};
constexpr Index image_count = 23;

Mpi const& world() {
  static Mpi const mpi;
  return mpi;
}

using Arrays = std::vector<Tensor<double, 3>>;

/// The parameters and statistics after 20 steps, and then the outputs for all images.
Arrays train_20_steps(Cpu& backend, Layer<Cpu, double>& model, Optimiser<Cpu, double>& optimiser,
                      Collective<Cpu>* processes) {
  auto const images = stripes(image_count, 20, 0);
  Loader<Cpu, double> loader(backend, images, uneven, processes);
  train(backend, model, optimiser, loader, 0, 20);
  Arrays arrays;
  for (auto const& parameter : model.parameters())
    arrays.push_back(download(backend, parameter.value));
  Loader<Cpu, double> in_order(backend, images, {.batch = 7}, processes);
  auto const outputs = outputs_of(backend, model, in_order);
  arrays.push_back(download(backend, outputs.view().repeated(1)));
  return arrays;
}

void check_same_as_alone(auto const& run) {
  Cpu backend({.threads = 1});
  auto const processes = make_collective(backend, world());
  CHECK(std::to_string(world().count()) == std::getenv("CCNN_TEST_PROCESSES"));
  Arrays const together = run(backend, processes.get());
  Arrays const alone = run(backend, nullptr);
  for (std::size_t i = 0; i < alone.size(); ++i) {
    CAPTURE(i);
    CHECK(largest(together[i] - alone[i]) < 1e-9);
  }
}

TEST_CASE("the tree trains as in one process, also where a node is empty") {
  check_same_as_alone([](Cpu& backend, Collective<Cpu>* processes) {
    ConditionalCnn<Cpu, double> model({.image = {20, 20, 1},
                                       .classes = stripe_classes,
                                       .filters = {3, 4, 8},
                                       .conv_dropout = 0.2,
                                       .head_dropout = 0.2,
                                       .split = {.beta = 0.5}});
    model.initialise(backend, 1);
    Sgd sgd(backend, model.parameters(), {.rate = 0.01, .momentum = 0.5, .decay = 1e-3});
    return train_20_steps(backend, model, sgd, processes);
  });
}

TEST_CASE("a wide tree of shared nodes trains as in one process") {
  check_same_as_alone([](Cpu& backend, Collective<Cpu>* processes) {
    ConditionalCnn<Cpu, double> model({.image = {20, 20, 1},
                                       .classes = stripe_classes,
                                       .filters = {3, 4, 8},
                                       .head_dropout = 0.2,
                                       .wide = WideTree{{2, 1}, true, true, 10}});
    model.initialise(backend, 1);
    Sgd sgd(backend, model.parameters(), {.rate = 0.01, .momentum = 0.5, .decay = 1e-3});
    return train_20_steps(backend, model, sgd, processes);
  });
}

TEST_CASE("a normalised tree with noisy routes and the contrastive loss trains as in one process") {
  check_same_as_alone([](Cpu& backend, Collective<Cpu>* processes) {
    // Its 50 units stand for two embeddings of 25.
    auto model = ConditionalCnn<Cpu, double>::without_logits({.image = {24, 24, 1},
                                                              .filters = {3, 4, 8},
                                                              .split = {.noise = 0.3},
                                                              .wide = WideTree{{1, 1}},
                                                              .norm = Norm::batch});
    model.initialise(backend, 1);
    Sgd sgd(backend, model.parameters(), {.rate = 0.01});
    auto images = stripes(image_count, 24, 0);
    for (auto& label : images.labels) label %= 2;
    Loader<Cpu, double> loader(backend, images, uneven, processes);
    Arrays arrays;
    arrays.emplace_back(Shape{1, 1, 4});
    for (Index step = 0; step < 4; ++step) {
      auto const batch = loader.batch(step);
      auto pass = training_pass(backend, batch);
      model.backward(contrastive_loss(model.forward(batch.images, pass), batch.labels, 5, pass),
                     pass);
      arrays[0](0, 0, step) = sgd.step(pass);
    }
    for (auto const& parameter : model.parameters())
      arrays.push_back(download(backend, parameter.value));
    return arrays;
  });
}

TEST_CASE("nodes that sum across processes train as in one, also where they are empty") {
  check_same_as_alone([](Cpu& backend, Collective<Cpu>* processes) {
    auto const normalised = [](Index from) {
      return detail::ConvNorm<Cpu, double>({.from = from, .to = 3, .stride = 2, .relu = true});
    };
    RoutingTree<Cpu, double> tree({.input = {20, 20, 1}, .split = {.beta = 0.5}});
    tree.add_level([&] { return normalised(1); });
    Shape<4> const inner = tree.output_shape({1, 20, 20, 1});
    tree.add_level([&] {
      RoutingTree<Cpu, double> nested({.input = {inner[1], inner[2], inner[3]}});
      for (int level = 0; level < 2; ++level) nested.add_level([&] { return normalised(3); });
      return nested;
    });
    Index const features = tree.output_shape({1, 20, 20, 1}).size();
    Sequential<Cpu, double> net;
    net.add("tree", std::move(tree));
    net.add("logits", Linear<Cpu, double>({.from = features, .to = stripe_classes}));
    net.initialise(backend, 1);
    Sgd sgd(backend, net.parameters(), {.rate = 0.001});
    return train_20_steps(backend, net, sgd, processes);
  });
}

TEST_CASE("batch norm, class centres and manifold weights train as in one process") {
  check_same_as_alone([](Cpu& backend, Collective<Cpu>* processes) {
    Sequential<Cpu, double> net;
    net.add("features",
            detail::ConvNorm<Cpu, double>({.from = 1, .to = 8, .stride = 2, .relu = true}));
    net.add("reduce", grassmann::Projection<Cpu, double>({.from = 8, .to = 5}));
    net.add("pool", grassmann::Pooling<Cpu, double>({.rank = 2}));
    auto& classifier = net.add(
        "classify",
        grassmann::Classifier<Cpu, double>({.channels = 5, .rank = 2, .classes = stripe_classes}));
    net.initialise(backend, 1);

    Loader<Cpu, double> loader(backend, stripes(image_count, 20, 0), {.batch = image_count},
                               processes);
    auto const batch = loader.batch(0);
    auto pass = inference_pass(backend, batch);
    grassmann::SecondMoments<Cpu, double> moments(backend, 5, stripe_classes);
    moments.add(
        grassmann::detail::as_matrices(net.part("features", "pool").forward(batch.images, pass)),
        batch.labels);
    auto const centres = moments.top(2, processes);
    classifier.start_from(backend, centres);
    Adam adam(backend, net.parameters(), {.rate = 0.01});
    return train_20_steps(backend, net, adam, processes);
  });
}

}  // namespace
}  // namespace ccnn::testing
