#include "ccnn/train/trainer.hpp"

#include "ccnn/ccnn.hpp"
#include "support/helpers.hpp"
#include "support/scratch_folder.hpp"
#include "support/stripes.hpp"

namespace ccnn::testing {
namespace {

std::vector<float> weights_of(Layer<Cpu>& layer) {
  std::vector<float> all;
  for (auto const& parameter : layer.parameters())
    all.insert(all.end(), parameter.value.data(), parameter.value.data() + parameter.value.size());
  return all;
}

/// Three steps of Adam, two of SGD on the last layer alone, and two of Adam again.
struct ThreeStages {
  Cpu backend{{.threads = 1}};
  ImageSet images = stripes(12, 6, 1);
  Sequential<Cpu> net;
  std::string events;
  static constexpr LoaderOptions shuffled{.batch = 4, .shuffle = true};

  ThreeStages() {
    net.add("hidden", Linear<Cpu>({.from = 36, .to = 5}));
    net.add("logits", Linear<Cpu>({.from = 5, .to = stripe_classes}));
    net.initialise(backend, 1);
  }

  TrainingResult run(SavingOptions const& saving = {}, Callbacks const& callbacks = {}) {
    auto const stage = [this](char name, Index steps, detail::OptimiserOptions const& optimiser,
                              Layer<Cpu>* trained) {
      return Stage<Cpu>{
          .steps = steps,
          .batches = [this] { return std::make_unique<Loader<Cpu>>(backend, images, shuffled); },
          .optimiser = optimiser,
          .trained = trained,
          .on_entry = [this, name](bool resumed) { events += {name, resumed ? '~' : '('}; },
          .on_exit = [this] { events += ')'; }};
    };
    Trainer<Cpu> trainer(backend, net, {{"a", "b", "c"}, {.size = 6}}, saving, callbacks);
    return trainer.run({stage('a', 3, AdamOptions{}, nullptr),
                        stage('b', 2, SgdOptions{.momentum = 0.5}, &net["logits"]),
                        stage('c', 2, AdamOptions{}, nullptr)});
  }
};

TEST_CASE("a trainer takes the steps that a loop written out takes") {
  ThreeStages staged;
  CHECK(staged.run().parameters == 37 * 5 + 6 * 3);
  CHECK(staged.events == "a()b()c()");

  ThreeStages plain;
  Loader<Cpu> loader(plain.backend, plain.images, ThreeStages::shuffled);
  Adam first(plain.backend, plain.net.parameters(), {});
  train<Cpu, float>(plain.backend, plain.net, first, loader, 0, 3);
  Sgd second(plain.backend, plain.net["logits"].parameters(), {.momentum = 0.5});
  train<Cpu, float>(plain.backend, plain.net, second, loader, 3, 5);
  zero_gradients(plain.backend, plain.net.parameters());
  Adam third(plain.backend, plain.net.parameters(), {});
  train<Cpu, float>(plain.backend, plain.net, third, loader, 5, 7);
  CHECK(weights_of(staged.net) == weights_of(plain.net));
}

TEST_CASE("a training that is stopped at any step resumes to the same bits") {
  ThreeStages whole;
  double const loss = whole.run().final_loss;
  char const* const events[] = {"a~)b()c()", "a~)b()c()", "a~)b()c()", "b~)c()", "b~)c()", "c~)"};
  for (Index stop = 1; stop < 7; ++stop) {
    ScratchFolder const folder;
    Index done = 0;
    Callbacks const callbacks{.on_progress = [&](Progress const& now) { done = now.done; },
                              .should_stop = [&] { return done == stop; }};
    CHECK_THROWS_AS(ThreeStages().run({.folder = folder.path()}, callbacks), Stopped);
    ThreeStages resumed;
    CHECK(resumed.run({.folder = folder.path(), .resume = true}).final_loss == loss);
    CHECK(weights_of(resumed.net) == weights_of(whole.net));
    CHECK(resumed.events == events[stop - 1]);
  }
}

TEST_CASE("a stage ends on the weights that validated best, also if it is resumed") {
  auto const run = [](ThreeStages& parts, Index steps, std::vector<double> const& scores,
                      SavingOptions const& saving) {
    Trainer<Cpu> trainer(parts.backend, parts.net, {{"a", "b", "c"}, {.size = 6}}, saving);
    Stage<Cpu> stage{.steps = steps, .batches = [&] {
                       return std::make_unique<Loader<Cpu>>(parts.backend, parts.images,
                                                            ThreeStages::shuffled);
                     }};
    if (!scores.empty()) stage.validate = [&] { return scores.data()[trainer.step()]; };
    stage.validate_every = 2;
    return trainer.run({stage});
  };
  for (Index const best : {0, 2, 5}) {
    std::vector<double> scores{1, 9, 1, 9, 0, 1};  // Steps 1 and 3 are not validated.
    scores.data()[best] = 2;
    ThreeStages plain;
    run(plain, best, {}, {});
    for (Index const stop : {1, 2, 3}) {
      ScratchFolder const folder;
      ThreeStages first;
      CHECK_THROWS_AS(run(first, 5, scores, {.folder = folder.path(), .stop_after = stop}),
                      Stopped);
      ThreeStages resumed;
      CHECK(run(resumed, 5, scores, {.folder = folder.path(), .resume = true})
                .validation_curve.size() == 4);
      CHECK(weights_of(resumed.net) == weights_of(plain.net));
    }
  }
}

TEST_CASE("a part with a rate factor moves that many times as far") {
  for (detail::OptimiserOptions const& optimiser :
       {detail::OptimiserOptions(AdamOptions{.rate = 0.1}),
        detail::OptimiserOptions(SgdOptions{.rate = 1})}) {
    auto const moves = [&](double factor) {
      ThreeStages parts;
      auto const before = weights_of(parts.net);
      Trainer<Cpu>(parts.backend, parts.net, {{"a", "b", "c"}, {.size = 6}})
          .run({{.steps = 1,
                 .batches =
                     [&] {
                       return std::make_unique<Loader<Cpu>>(parts.backend, parts.images,
                                                            ThreeStages::shuffled);
                     },
                 .optimiser = optimiser,
                 .rate_factors = {{"hidden", factor}}}});
      auto const after = weights_of(parts.net);
      return std::pair(after.front() - before.front(), after.back() - before.back());
    };
    CHECK(moves(0.25).first / moves(1).first == doctest::Approx(0.25).epsilon(1e-3));
    CHECK(moves(0.25).second == moves(1).second);
  }
}

TEST_CASE("a trainer does not replace another run unless it is told to") {
  ScratchFolder const folder;
  auto const error_for = [&](SavingOptions saving) {
    saving.folder = folder.path();
    return message_of<FileError>([&] { ThreeStages().run(saving); });
  };
  ThreeStages().run({.folder = folder.path(), .settings = {{"colour", "red"}}});
  check_mentions(error_for({}), {"checkpoint.safetensors", "resume", "overwrite"});
  check_mentions(error_for({.resume = true, .settings = {{"colour", "blue"}}}),
                 {"`colour` was red", "blue"});
  std::filesystem::remove(folder.path() / "checkpoint.safetensors");
  check_mentions(error_for({.resume = true}), {"model.safetensors", "no checkpoint"});
  CHECK_NOTHROW(ThreeStages().run({.folder = folder.path(), .overwrite = true}));
  CHECK_THROWS_AS(ThreeStages().run({.resume = true}), OptionError);
}

TEST_CASE("a trainer keeps other runs out of its folder until it stops, and keeps the old model") {
  ScratchFolder const folder;
  ThreeStages().run({.folder = folder.path(), .settings = {{"run", "old"}}});
  auto const is_the_old_run = [&] {
    return exists(folder.path() / "model.safetensors") &&
           ModelFile(folder.path() / "checkpoint.safetensors")
               .training_state()
               .settings.contains("run");
  };
  std::vector<bool> stepping;
  auto const intrude = [&](Progress const& /*now*/) {
    check_mentions(message_of<FileError>([&] { detail::FolderLock const lock(folder.path()); }),
                   {"another run"});
  };
  CHECK_THROWS_AS(ThreeStages().run({.folder = folder.path(), .overwrite = true, .stop_after = 1},
                                    {.on_progress = intrude,
                                     .on_stepping = [&](bool now) { stepping.push_back(now); }}),
                  Stopped);
  CHECK(stepping == std::vector{true, false});
  CHECK(is_the_old_run());

  detail::FolderLock const lock(folder.path());
  CHECK_THROWS_AS(ThreeStages().run({.folder = folder.path(), .resume = true}), FileError);
  CHECK_NOTHROW(ThreeStages().run({.folder = folder.path(), .resume = true, .lock = &lock}));
  CHECK(!is_the_old_run());
  CHECK(std::distance(std::filesystem::directory_iterator(folder.path()), {}) == 2);
}

TEST_CASE("a trainer refuses a second run, and a note under one of its own names") {
  ThreeStages parts;
  Trainer<Cpu> trainer(parts.backend, parts.net, {{"a", "b", "c"}, {.size = 6}});
  check_mentions(message_of([&] { trainer.note("loss at start") = 1; }), {"loss at start"});
  trainer.run({});
  check_mentions(message_of([&] { trainer.run({}); }), {"already"});
}

}  // namespace
}  // namespace ccnn::testing
