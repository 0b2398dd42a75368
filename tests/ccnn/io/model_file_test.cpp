#include <sys/resource.h>

#include <csignal>

#include "ccnn/io/streams/feature_cache.hpp"
#include "grassmann/io/load.hpp"
#include "grassmann/io/subspace_store.hpp"
#include "support/helpers.hpp"
#include "support/sample_pixels.hpp"
#include "support/scratch_folder.hpp"
#include "support/stripes.hpp"

namespace ccnn::testing {
namespace {

// NOLINTNEXTLINE(bugprone-throwing-static-initialization): it would only fail the tests.
std::filesystem::path const version_1 = CCNN_TEST_MODELS "/version1";

std::string bytes_of(std::filesystem::path const& path) { return detail::read_file(path, 1 << 20); }

void check_close(std::vector<float> const& actual, std::vector<float> const& expected) {
  CHECK(difference(view_of(actual), view_of(expected)) < 1e-4);
}

TEST_CASE("each kind of version-1 model predicts what it did, and survives another save") {
  Cpu backend;
  ScratchFolder folder;
  auto const expected = nlohmann::json::parse(bytes_of(version_1 / "expected.json"));
  REQUIRE(expected.size() == 14);
  for (auto const& entry : expected.items()) {
    CAPTURE(entry.key());
    auto const original = version_1 / (entry.key() + ".safetensors");
    auto const copy = folder.path() / "copy.safetensors";
    ModelFile file(original);
    save_model(copy, backend, *file.build(backend, grassmann::all_layers<Cpu>()), file.info());
    for (auto const& path : {original, copy}) {
      auto const model = grassmann::load_predictor(backend, path);
      auto const found = model.info().pairs
                             ? model.compare(backend, sample_pixels(), sample_pixels(1))
                             : model.predict(backend, sample_pixels());
      CHECK(found.label == entry.value()["label"].get<std::string>());
      CHECK(found.route == entry.value()["route"].get<std::vector<int>>());
      check_close(found.scores, entry.value()["scores"].get<std::vector<float>>());
      check_close(found.embedding, entry.value()["embedding"].get<std::vector<float>>());
    }
  }
}

TEST_CASE("a version-1 checkpoint and store open whole") {
  Cpu backend;
  ModelFile file(version_1 / "checkpoint.safetensors");
  auto const model = file.build(backend, grassmann::all_layers<Cpu>());
  Adam adam(backend, model->parameters(), {.rate = 0.01});
  file.load(backend, adam);
  CHECK(file.training_state().step == 3);
  CHECK(file.training_state().settings.at("--seed") == "7");
  CHECK(adam.updates() == 3);
  for (auto const& array : adam.state()) CHECK(largest(array.value) > 0);

  grassmann::SubspaceStore const store(backend, version_1 / "store");
  REQUIRE(store.size() == 2);
  CHECK(store.item(1).name == "caf\xe9");
  CHECK(store.item(1).label == "b");
  auto const axis = filled<float>(Shape{1, 2, 1}, {1, 0});
  CHECK(difference(store.distances_from(axis), filled<float>(Shape{1, 2}, {0, 0.64})) < 1e-6);
}

TEST_CASE("a tree that is saved while it trains one branch loads as the same function") {
  Cpu backend;
  ScratchFolder folder;
  auto const path = folder.path() / "tree.safetensors";
  ConditionalCnnOptions const options{
      .image = {20, 20, 1}, .classes = stripe_classes, .filters = {3, 4, 8}};
  ConditionalCnn<Cpu> model(options);
  ConditionalCnn<Cpu> other(options);
  model.initialise(backend, 1);
  other.initialise(backend, 2);
  Loader<Cpu> loader(backend, stripes(24, 20, 0), {.batch = 24});
  auto const check_file = [&] {
    auto const expected = outputs_of(backend, model, loader);
    auto const built = ModelFile(path).build(backend, grassmann::all_layers<Cpu>());
    CHECK(difference(outputs_of(backend, *built, loader), expected) == 0);
    ModelFile(path).load(backend, other.parameters());
    CHECK(difference(outputs_of(backend, other, loader), expected) == 0);
  };
  model.tree().train_one_branch();
  Adam adam(backend, model.parameters(), {.rate = 0.01});
  train(backend, model, adam, loader, 0, 2);
  detail::write_checkpoint(path, backend, model, {}, {.step = 2}, &adam, model.parameters());
  check_file();

  std::string without_the_key = bytes_of(path);
  without_the_key.replace(without_the_key.find("switches"), 8, "stranger");
  folder.write("tree.safetensors", without_the_key);
  other.initialise(backend, 2);
  check_file();

  model.tree().grow(backend, loader.batch(0).images);
  train(backend, model, adam, loader, 2, 4);
  save_model(path, backend, model, {});
  check_file();
}

TEST_CASE(
    "a loaded model keeps its weights in a larger network, and not if it is itself restarted") {
  Cpu backend;
  ModelFile file(version_1 / "gp.safetensors");
  auto const build = [&] { return file.build(backend, grassmann::all_layers<Cpu>()); };
  auto const original = fingerprint_of(backend, *build());

  Sequential<Cpu> around;
  auto& inner = around.add("loaded", build());
  around.add("more", Linear<Cpu>({.from = 3, .to = 2}));
  around.initialise(backend, 1);
  CHECK(fingerprint_of(backend, inner) == original);

  auto const extended = build();
  auto& layers = dynamic_cast<Sequential<Cpu>&>(*extended);
  auto const names = layers.names();
  layers.add("more", Linear<Cpu>({.from = 3, .to = 2}));
  layers.initialise(backend, 1);
  auto loaded = layers.part(names.front(), names.back());
  CHECK(fingerprint_of(backend, loaded) == original);

  auto const deep = build();
  auto& outer = dynamic_cast<Sequential<Cpu>&>(*deep);
  auto const last = fingerprint_of(backend, outer[names.back()]);
  dynamic_cast<Sequential<Cpu>&>(outer[names.front()]).add("more", Relu<Cpu>());
  outer.initialise(backend, 1);
  CHECK(fingerprint_of(backend, outer[names.back()]) == last);
  CHECK(outer.parameters().size() == inner.parameters().size());

  auto const restarted = build();
  restarted->initialise(backend, Random(1));
  CHECK(fingerprint_of(backend, *restarted) != original);
}

TEST_CASE("Adam's first step after a thaw is as long as the rate, also after a resume") {
  Cpu backend;
  ScratchFolder folder;
  auto const path = folder.path() / "checkpoint.safetensors";
  Linear<Cpu> layer({.from = 1, .to = 1});
  layer.initialise(backend, 0);
  auto const bias = layer.parameters()["bias"];
  auto const step = [&](Adam<Cpu>& adam, Index index) {
    assign(backend, bias.gradient, 5);
    Pass<Cpu> pass(backend, {.training = true, .step = index});
    adam.step(pass);
  };
  Adam first(backend, layer.parameters(), {.rate = 0.25});
  layer.freeze();
  for (Index index = 0; index < 100; ++index) step(first, index);
  detail::write_checkpoint(path, backend, layer, {}, {}, &first, layer.parameters());
  Adam resumed(backend, layer.parameters(), {.rate = 0.25});
  ModelFile(path).load(backend, resumed);
  layer.thaw();
  step(resumed, 100);
  CHECK(bias.value(0, 0, 0) == doctest::Approx(-0.25));
}

TEST_CASE("a damaged model is refused before anything changes") {
  Cpu backend;
  ScratchFolder folder;
  std::string const whole = bytes_of(version_1 / "tree.safetensors");
  auto const model =
      ModelFile(version_1 / "tree.safetensors").build(backend, grassmann::all_layers<Cpu>());
  for (auto const& parameter : model->parameters()) assign(backend, parameter.value, 7);
  auto const edited = [&](std::string const& from, std::string const& to) {
    return std::string(whole).replace(whole.find(from), from.size(), to);
  };
  auto const error_for = [&](std::string const& bytes) {
    return message_of<FileError>([&] {
      ModelFile(folder.write("model.safetensors", bytes)).load(backend, model->parameters());
    });
  };
  check_mentions(error_for(whole.substr(0, whole.size() - 1)), {"model.safetensors", "cut short"});
  check_mentions(error_for(whole.substr(0, 100)), {"cut short"});
  check_mentions(error_for(std::string(8, '\x7f') + whole.substr(8)), {"limit"});
  check_mentions(error_for(whole.substr(0, whole.size() - 4) + "\xff\xff\xff\x7f"), {"NaN"});
  check_mentions(error_for(edited(R"("version":"1")", R"("version":"9")")), {"version 9"});
  check_mentions(error_for(edited("head.logits.bias", "head.logits.boas")),
                 {"head.logits.bias", "missing"});
  for (auto const& parameter : model->parameters()) CHECK(largest(parameter.value - 7) == 0);
}

TEST_CASE("a save that runs out of room leaves the earlier file") {
  Cpu backend;
  ScratchFolder folder;
  ModelFile file(version_1 / "tree.safetensors");
  auto const model = file.build(backend, grassmann::all_layers<Cpu>());
  auto const path = folder.write("model.safetensors", "earlier");
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  rlimit const tight{1000, usual.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &tight);
  auto const message =
      message_of<FileError>([&] { save_model(path, backend, *model, file.info()); });
  setrlimit(RLIMIT_FSIZE, &usual);
  check_mentions(message, {"model.safetensors", "cannot be written"});
  CHECK(bytes_of(path) == "earlier");
  CHECK(std::distance(std::filesystem::directory_iterator(folder.path()), {}) == 1);
}

}  // namespace
}  // namespace ccnn::testing
