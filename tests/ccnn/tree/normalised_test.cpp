#include "ccnn/models/all_layers.hpp"
#include "ccnn/optim/sgd.hpp"
#include "support/backend_under_test.hpp"
#include "support/layer_checks.hpp"

namespace ccnn::testing {
namespace {

ConditionalCnnOptions normalised_tree() {
  return {.image = {20, 20, 1},
          .classes = 3,
          .filters = {4, 8, 5},
          .wide = WideTree{.splits = {1, 1}, .difference_rate = 0.5},
          .norm = Norm::batch,
          .cosine = true,
          .standardises = true};
}

TEST_CASE("a normalised block is a convolution, pooling, batch norm and ReLU") {
  B backend = make_backend();
  Reference host;
  // Each of these takes another of the CPU's kernels.
  for (ConvOptions const options : {ConvOptions{1, 20, 5}, {8, 16, 5}, {3, 7, 3, 1, 1}}) {
    ConvBlock<B, float> block(options, Norm::batch);
    block.initialise(backend, 1);
    Sequential<Reference> steps;
    auto& convolution = steps.add("conv", Conv2d<Reference>(options));
    steps.add("pool", MaxPool<Reference>());
    steps.add("norm", BatchNorm<Reference>({options.to}));
    steps.add("relu", Relu<Reference>());
    steps.initialise(host, 0);
    convolution.initialise(host, 1);
    auto const images = normal<float>(Shape{4, 8, 8, options.from}, 2);
    auto ours = trip(backend, block, images);
    auto theirs = trip(host, steps, images);
    CHECK(difference(ours[4], theirs[5]) < 1e-4);  // The shift's gradient.
    ours.resize(3);
    theirs.resize(3);
    check_same(ours, theirs, 1e-4);
  }
}

TEST_CASE("a normalised tree passes the gradient check, and is rebuilt from its blueprint") {
  B backend = make_backend();
  ConditionalCnn<B, double> model(normalised_tree());
  check_layer_gradients(backend, model, {12, 20, 20, 1});
  auto const rebuilt = all_layers<B, double>().build(model.blueprint());
  CHECK(rebuilt->blueprint() == model.blueprint());
  CHECK(model.parameters()["tree.level1.differences.weight"].rate_factor == 0.5);
  CHECK(model.parameters().named("running_mean").size() == 4);  // One for each level.
}

TEST_CASE("folding takes every block's norm into its filters, and changes no output") {
  B backend = make_backend();
  Sequential<B, double> net;
  auto const check_folds = [&](Index norms_left) {
    net.initialise(backend, 1);
    for (auto const& parameter : net.parameters()) {
      if (parameter.role == Role::bias || parameter.name.find("differences") != std::string::npos)
        fill_uniform(backend, parameter.value, Random(3).fork(parameter.name), 0.1);
    }
    auto const images = normal<double>(Shape{12, 20, 20, 1}, 2);
    trip(backend, net, images);  // It moves the running statistics.
    auto const before = infer(backend, net, images);
    Sgd earlier(backend, net.parameters(), {});
    net.fold(backend);
    CHECK(difference(infer(backend, net, images), before) < tolerance<double>);
    CHECK(net.parameters().named("running_mean").size() == norms_left);
    Pass<B> pass(backend, {.training = true});
    check_mentions(message_of([&] { earlier.step(pass); }), {"new optimiser"});
    auto const rebuilt = all_layers<B, double>().build(net.blueprint());
    rebuilt->initialise(backend, 0);
    detail::copy_parameters(backend, net.parameters(), rebuilt->parameters());
    CHECK(difference(infer(backend, *rebuilt, images), before) < tolerance<double>);
  };
  net.add("tree", ConditionalCnn<B, double>(normalised_tree()));
  check_folds(1);
  net = {};
  net.add("gated", detail::gated_convolutions<B, double>(normalised_tree(), {}));
  check_folds(0);
  net = {};
  net.add("clusters", ClusteredBranches<B, double>(2, [] {
            return ConvBlock<B, double>({.from = 1, .to = 3}, Norm::batch);
          }));
  check_folds(0);
}

TEST_CASE("noise sends samples near a hyperplane to both children, in training alone") {
  B backend = make_backend();
  RoutingTree<B, double> tree({.input = {1, 1, 1}, .split = {.noise = 1}});
  tree.add_level([] { return Embedding<B, double>(); });
  tree.add_level([] { return Relu<B, double>(); });
  tree.initialise(backend, 0);
  assign(backend, tree.parameters()["level0.split.direction"].value, 1);
  constexpr Index count = 2000;
  Tensor<double, 4> numbers({count, 1, 1, 1});
  for (Index n = 0; n < count; ++n) numbers.data()[n] = n % 2 == 0 ? 7 : -7;
  auto const there = upload(backend, numbers);
  auto const strays = [&](bool training) {
    Pass<B> pass(backend, {.samples = count, .training = training});
    Trace trace;
    pass.record(trace);
    tree.forward(there, pass);
    double wrong = 0;
    for (Index n = 0; n < count; ++n) wrong += trace.leaves[0](n) != n % 2 ? 1 : 0;
    return wrong / count;
  };
  CHECK(strays(false) == 0);
  CHECK(std::abs(strays(true) - 0.159) < 0.025);  // Each lies one deviation from the hyperplane.
  check_mentions(message_of([] { HyperplaneSplit<B, double>({.noise = -1}, 1, 1); }), {"noise"});
}

TEST_CASE("a MirrorSplit turns images one way by their edges, and not by their light") {
  B backend = make_backend();
  MirrorSplit<B, double> split({.input = {6, 7, 2}, .noise = 0.5});
  split.initialise(backend, 0);
  // Stripes on one side, and a strong light on either.
  auto images = normal<double>(Shape{40, 6, 7, 2}, 1);
  Tensor<double, 4> mirrored(images.shape());
  for (Index i = 0; i < images.size(); ++i) {
    Index const n = i / 84;
    Index const y = i / 14 % 6;
    Index const x = i / 2 % 7;
    bool const is_striped = (n % 2 == 0 ? x < 3 : x > 3) && y % 2 == 0;
    images.data()[i] += (is_striped ? 10 : 0) + static_cast<double>((n % 4 < 2 ? 30 : -30) * x);
    mirrored(n, y, 6 - x, i % 2) = images.data()[i];
  }
  CHECK(difference(infer(backend, split, images), images) == 0);
  auto const there = upload(backend, images);
  split.fit(backend, there);
  auto const turned = infer(backend, split, images);
  CHECK(difference(infer(backend, split, mirrored), turned) == 0);
  Index const first_kept = turned(0, 0, 0, 0) == images(0, 0, 0, 0) ? 0 : 1;
  for (Index n = 0; n < 40; ++n)
    CHECK(difference(turned.view()[n], (n % 2 == first_kept ? images : mirrored).view()[n]) == 0);
  auto const result = check_gradients(backend, split, there, {.probes = 12});
  CHECK_MESSAGE(result.passed, result.worst);
}

TEST_CASE("even batches differ by at most one sample, and cover the epoch") {
  B backend = make_backend();
  ImageSet const set{Tensor<std::uint8_t, 4>({9, 2, 2, 1}), std::vector<std::int32_t>(9)};
  Loader<B> const loader(backend, set, {.batch = 8, .even = true});
  CHECK(loader.share(0).count == 4);
  CHECK(loader.share(1).first == 4);
  CHECK(loader.share(1).count == 5);
  CHECK(loader.share(2).first == 0);
}

TEST_CASE("jitter changes an image about its centre, within its bounds and anew in each step") {
  B backend = make_backend();
  ImageSet set{Tensor<std::uint8_t, 4>({1, 21, 21, 1}), {0}};
  set.pixels(0, 10, 10, 0) = 255;
  set.pixels(0, 10, 18, 0) = 255;
  Loader<B> loader(backend, set, {.jitter = 1});
  Index moved = 0;
  for (Index step = 0; step < 20; ++step) {
    auto const image = download(backend, loader.batch(step).images);
    CHECK(image(0, 10, 10, 0) == doctest::Approx(1));
    CHECK(largest(image.view().slice(1, 0, 7) + 1) < 1e-6);
    CHECK(largest(image.view().slice(1, 8, 5).slice(2, 16, 5) + 1) > 0.2);
    moved += image(0, 10, 18, 0) < 0 ? 1 : 0;
  }
  CHECK(5 < moved);
  CHECK(moved < 20);
  check_mentions(message_of([&] { Loader<B>(backend, set, {.jitter = 2}); }), {"jitter"});
}

}  // namespace
}  // namespace ccnn::testing
