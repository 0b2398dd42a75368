#include "ccnn/recipes/conditional.hpp"
#include "ccnn/recipes/verification.hpp"

#include <set>

#include "ccnn/data/rotate.hpp"
#include "ccnn/models/all_layers.hpp"
#include "support/helpers.hpp"
#include "support/scratch_folder.hpp"
#include "support/stripes.hpp"

namespace ccnn::testing {
namespace {

Dataset striped_dataset(std::uint64_t seed = 1) {
  return {.classes = {"a", "b", "c"}, .train = stripes(12, 20, seed), .test = stripes(6, 20, 9)};
}

TEST_CASE("a conditional model refuses the options that its description does not list") {
  auto const error_for = [](ConditionalOptions const& options) {
    return message_of<OptionError>(
        [&] { detail::check_options(options, detail::conditional_descriptions()); });
  };
  check_mentions(error_for({.model = "cnn20", .depth = 2}),
                 {"depth", "ccnn, forest, tree, cluster or oracle"});
  check_mentions(error_for({.soft = true}), {"soft", "gated"});
  check_mentions(error_for({.model = "bush"}), {"bush", "forest"});
  check_mentions(error_for({.depth = 40}), {"depth", "40"});
  check_mentions(error_for({.leaves = 12}), {"leaves", "power of two", "12"});
  check_mentions(error_for({.depth = 3, .leaves = 4}), {"leaves", "depth"});
  check_mentions(error_for({.model = "tree", .leaves = 4}), {"leaves", "ccnn or forest"});
  check_mentions(error_for({.training = {Recipe::paper}, .leaves = 4}), {"leaves", "tuned"});
  check_mentions(error_for({.training = {.decay = 0}, .difference_decay = 2}), {"`decay`"});
  check_mentions(error_for({.grow_after = 1}), {"grow_after", "under 1"});
  check_mentions(error_for({.filters = {{4, 0, 4}}}), {"filters", "not 0"});
  check_mentions(error_for({.training = {Recipe::paper}, .norm = Norm::batch}), {"norm", "tuned"});
  check_mentions(error_for({.pairs = true, .mirror = Mirror::split}), {"mirror", "pairs"});
  check_mentions(error_for({.jitter = 2}), {"jitter", "to 1"});
  check_mentions(error_for({.beta = -1}), {"beta", "-1"});
  check_mentions(error_for({.training = {.dropout = 1}}), {"dropout", "under 1"});
  check_mentions(error_for({.training = {.steps = 0}}), {"steps", "from 1 to"});
  check_mentions(error_for({.training = {.steps = 1, .epochs = 1}}), {"steps", "epochs"});
}

TEST_CASE("a recipe resumes only with the same options and data") {
  Cpu backend({.threads = 1});
  ScratchFolder const folder;
  ConditionalOptions options{
      .training = {.steps = 2},
      .saving = {.folder = folder.path(), .resume = true, .settings = {{"mine", "x"}}}};
  auto const train_on = [&](Dataset const& data) {
    return train_conditional(backend, data, {.size = 20}, options).result().final_loss;
  };
  double const loss = train_on(striped_dataset());
  CHECK(train_on(striped_dataset()) == loss);
  check_mentions(message_of<FileError>([&] { train_on(striped_dataset(2)); }), {"the data was"});
  options.beta = 1.5;
  check_mentions(message_of<FileError>([&] { train_on(striped_dataset()); }),
                 {"`beta` was not given", "1.5"});
  options.beta.reset();
  options.training.recipe = Recipe::paper;
  check_mentions(message_of<FileError>([&] { train_on(striped_dataset()); }),
                 {"`recipe` was not given", "paper"});
}

TEST_CASE("cross-validation leaves another run's model alone, unless it is to overwrite it") {
  Cpu backend({.threads = 1});
  ScratchFolder const folder;
  auto const people = folder.path() / "people";
  for (int image = 0; image < 64; ++image) {
    auto const person = people / std::to_string(image / 4);
    create_directories(person);
    std::ofstream(person / (std::to_string(image) + ".pgm")) << "P2 2 1 255 " << image << " 200\n";
  }
  ConditionalOptions options{.data = {.size = 20, .exact_copies = true},
                             .training = {.steps = 1},
                             .saving = {folder.path() / "run"}};
  static_cast<void>(train_conditional(backend, people, options));
  auto const validate = [&] { return cross_validate(backend, people, options, {.folds = 1}); };
  auto const holds_pairs = [&] {
    return ModelFile(folder.path() / "run/model.safetensors").info().pairs;
  };
  for (bool const resume : {false, true}) {
    options.saving.resume = resume;
    check_mentions(message_of<FileError>(validate), {"another run", "overwrite"});
    CHECK(!holds_pairs());
  }
  options.saving = {.folder = folder.path() / "run", .overwrite = true};
  double const accuracy = validate().accuracy.mean;
  CHECK(holds_pairs());
  options.saving = {.folder = folder.path() / "run", .resume = true};
  CHECK(validate().accuracy.mean == accuracy);
}

TEST_CASE("a wide tree is saved folded, and answers as its last checkpoint does") {
  Cpu backend({.threads = 1});
  ScratchFolder const folder;
  auto const data = striped_dataset();
  auto const trained = train_conditional(
      backend, data, {.size = 20},
      {.training = {.steps = 8}, .saving = {folder.path()}, .leaves = 8, .filters = {{3, 4, 5}}});
  CHECK(trained.result().routing.leaf_fractions.size() == 8);
  auto const scores_of = [&](char const* name, char const* tensor) {
    ModelFile file(folder.path() / name);
    auto const model = file.build(backend, all_layers<Cpu>());
    CHECK(largest(model->parameters()[tensor].value) > 0);
    Loader<Cpu> images(backend, data.test, {});
    return outputs_of(backend, *model, images);
  };
  auto const folded = scores_of("model.safetensors", "tree.level2.node7.weight");
  CHECK(difference(folded, scores_of("checkpoint.safetensors", "tree.level2.differences.weight")) ==
        0);
  CHECK(difference(folded, trained.result().test_images.logits) == 0);
  CHECK(trained.result().parameters == ModelFile(folder.path() / "model.safetensors")
                                           .build(backend, all_layers<Cpu>())
                                           ->parameters()
                                           .element_count());
}

TEST_CASE("the default tree has many leaves only for many images") {
  Cpu backend({.threads = 1});
  auto const leaves_for = [&](Dataset const& data) {
    auto const trained = train_conditional(backend, data, {.size = 20},
                                           {.training = {.steps = 1}, .filters = {{1, 1, 1}}});
    return trained.result().routing.leaf_fractions.size();
  };
  auto data = striped_dataset();
  CHECK(leaves_for(data) == 4);
  data.train = stripes(1000, 20, 1);
  CHECK(leaves_for(data) == 16);
  data.gallery = stripes(3, 20, 2);
  data.identities = data.classes;
  CHECK(leaves_for(data) == 16);
}

TEST_CASE("a tree for a gallery embeds an image and its mirror image alike, saved and resumed") {
  Cpu backend({.threads = 1});
  ScratchFolder const folder;
  auto data = striped_dataset();
  data.train = stripes(32, 20, 1);
  data.gallery = stripes(3, 20, 2);
  data.identities = data.classes;
  ConditionalOptions options{
      .training = {.steps = 8}, .filters = {{3, 4, 5}}, .mirror = Mirror::split};
  auto const unbroken = train_conditional(backend, data, {.size = 20}, options);
  options.saving = {.folder = folder.path(), .resume = true, .stop_after = 1};
  auto const train = [&] { return train_conditional(backend, data, {.size = 20}, options); };
  check_mentions(message_of<Stopped>([&] { (void)train(); }), {"step 1"});
  options.saving.stop_after.reset();
  auto const resumed = train();
  auto const model =
      ModelFile(folder.path() / "model.safetensors").build(backend, all_layers<Cpu>());
  CHECK(model->parameters().named("running_mean").size() == 1);  // That of the 50 units.
  Loader<Cpu> mirrored(backend, data.test, {.mirror = true});
  CHECK(difference(describe(backend, *model, mirrored).embeddings,
                   unbroken.result().test_images.embeddings) == 0);
}

TEST_CASE("the default recipe tells classes apart that differ only in brightness or contrast") {
  Cpu backend({.threads = 1});
  auto const lit = [](Index count, std::uint64_t seed) {
    auto set = stripes(count, 20, seed);
    for (Index i = 0; i < set.pixels.size(); ++i) {
      Index const label = i / 1200 % 3;
      int const wave = (set.pixels.data()[i] - 125) / (label == 2 ? 1 : 5);
      set.pixels.data()[i] = static_cast<std::uint8_t>(wave + (label == 0 ? 180 : 125));
      set.labels.data()[i / 400] = static_cast<std::int32_t>(label);
    }
    return set;
  };
  Dataset const data{
      .classes = {"bright", "faint", "strong"}, .train = lit(36, 1), .test = lit(18, 2)};
  auto const trained = train_conditional(backend, data, {.size = 20},
                                         {.training = {.steps = 150}, .filters = {{4, 8, 16}}});
  CHECK(trained.result().test.overall.accuracy() == 1);
}

TEST_CASE("a gallery's images are mirrored only if their labels bear it") {
  auto const mirror_for = [](bool sides_are_classes) {
    Dataset data{.classes = {"a", "b"}, .train = {Tensor<std::uint8_t, 4>({40, 20, 20, 1}), {}}};
    data.gallery = stripes(3, 20, 2);
    for (Index n = 0; n < 40; ++n) {
      Index const side = n % 2;
      Index const height = n / 2 % 2;
      data.train.pixels(n, 5 + 10 * height, 2 + 15 * side, 0) = static_cast<std::uint8_t>(200 + n);
      data.train.labels.push_back(static_cast<std::int32_t>(sides_are_classes ? side : height));
    }
    return detail::plan_for({}, detail::conditional_descriptions()["ccnn"], data).mirror;
  };
  CHECK(mirror_for(false) == Mirror::split);
  CHECK(mirror_for(true) == Mirror::none);
}

TEST_CASE("turned images train for more epochs") {
  Dataset const data{.classes = {"a", "b"}, .train = stripes(6400, 20, 1)};
  auto const steps = [&](bool turn) {
    ConditionalOptions const options{.training = {.batch = 16}, .turn = turn};
    return detail::plan_for(options, detail::conditional_descriptions()["ccnn"], data).steps;
  };
  CHECK(steps(false) == 6 * 400);
  CHECK(steps(true) == 10 * 400);
}

TEST_CASE("the differences never decay past zero") {
  Cpu backend({.threads = 1});
  auto const train = [&](std::optional<double> factor) {
    return train_conditional(backend, striped_dataset(), {.size = 20},
                             {.training = {.steps = 60, .rate = 0.01, .decay = 10},
                              .difference_decay = factor,
                              .filters = {{2, 2, 2}},
                              .loss = EmbeddingLoss::softmax});
  };
  CHECK(train({}).result().final_loss < 1);
  check_mentions(message_of([&] { (void)train(11); }), {"difference_decay", "at most 10,"});
}

TEST_CASE("a loader turns each image anew in each epoch, and the oracle follows") {
  Cpu backend({.threads = 1});
  ImageSet set{Tensor<std::uint8_t, 4>({16, 20, 20, 1}), std::vector<std::int32_t>(16)};
  for (Index n = 0; n < 16; ++n) set.pixels(n, 0, 1, 0) = 255;
  rotate_at_random(set, Random(1));
  Dataset const data{.classes = {"a", "b"}, .train = set.select(Selection::all(16).rows)};
  ConditionalOptions const options{.model = "oracle", .turn = true};
  auto const plan = detail::plan_for(options, detail::conditional_descriptions()["oracle"], data);
  auto const oracle = detail::all_conditional_models<Cpu>()["oracle"].build(
      {backend, nullptr, data, options, plan, 0});
  oracle.network->initialise(backend, 0);

  Loader<Cpu> loader(backend, set, {.turn = true});
  std::set<std::vector<int>> all_turns;
  for (Index epoch = 0; epoch < 3; ++epoch) {
    oracle.before_epoch(epoch);
    auto const batch = loader.batch(epoch);
    auto pass = inference_pass(backend, batch);
    Trace trace;
    pass.record(trace);
    oracle.network->forward(batch.images, pass);
    std::vector<int> const turns(trace.leaves[0].data(), trace.leaves[0].data() + 16);
    constexpr Index lit[4][2] = {{0, 1}, {18, 0}, {19, 18}, {1, 19}};  // After each turn.
    for (Index n = 0; int const turn : turns)
      CHECK(batch.images(n++, lit[turn][0], lit[turn][1], 0) == doctest::Approx(1));
    all_turns.insert(turns);
  }
  CHECK(all_turns.size() == 3);
}

TEST_CASE("a recipe refuses options on how to read data that has been read") {
  Cpu backend({.threads = 1});
  auto const error_for = [&](DataOptions const& asked) {
    return message_of<OptionError>([&] {
      static_cast<void>(
          train_conditional(backend, striped_dataset(), {.size = 20}, {.data = asked}));
    });
  };
  check_mentions(error_for({.size = 24}), {"(24, 24, 1)", "(20, 20, 1)"});
  check_mentions(error_for({.validation = 0.5}), {"validation"});
}

TEST_CASE("a conditional model of one's own trains by the same recipe") {
  Cpu backend({.threads = 1});
  Index sampled = 0;
  ConditionalContext<Cpu> context;
  context.models.add(
      {{.name = "flat"}, [&](ConditionalRequest<Cpu> const& request) {
         Sequential<Cpu> layers;
         layers.add("block", ConvBlock<Cpu>({.from = 1, .to = 4}));
         return ConditionalModel<Cpu>{
             .network = request.under_head(std::move(layers)),
             .branch = [&](auto images, auto /*labels*/) { sampled = images.extent(0); }};
       }});
  auto const data = striped_dataset();
  auto const model = train_conditional(backend, data, {.size = 20},
                                       {.model = "flat", .training = {.steps = 4}}, context);
  CHECK(sampled == 12);
  CHECK(model.result().parameters == 4 * 10 + (9 * 9 * 4 + 1) * 50 + 51 * 3);
  CHECK(model.predict(data.test.pixels.view()[0]).scores.size() == 3);
  check_mentions(message_of([&] { context.models.add({{.name = "ccnn"}, {}}); }),
                 {"ccnn", "name of its own"});
  check_mentions(message_of<ShapeError>(
                     [&] { static_cast<void>(train_conditional(backend, data, {.size = 32})); }),
                 {"(20, 20, 1)", "(32, 32, 1)"});
}

}  // namespace
}  // namespace ccnn::testing
