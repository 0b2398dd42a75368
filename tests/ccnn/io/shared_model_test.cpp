// Built with ThreadSanitizer where the other tests have AddressSanitizer.
#include <future>

#include "ccnn/models/conditional_cnn.hpp"
#include "grassmann/io/load.hpp"
#include "support/helpers.hpp"
#include "support/layer_checks.hpp"
#include "support/sample_pixels.hpp"

namespace ccnn::testing {
namespace {

TEST_CASE("threads with a backend each share one model") {
  Cpu loader({.threads = 1});
  for (std::string const kind : {"tree", "gated", "forest", "gp", "resnet", "cbp-ts", "ibp"}) {
    auto const model =
        grassmann::load_predictor(loader, CCNN_TEST_MODELS "/version1/" + kind + ".safetensors");
    auto const predict = [&](Index variant) {
      Cpu backend({.threads = 1});
      std::vector<float> scores;
      for (int repeat = 0; repeat < 5; ++repeat)
        scores = model.predict(backend, sample_pixels(variant)).scores;
      return scores;
    };
    std::vector<std::future<std::vector<float>>> threads;
    for (Index i = 0; i < 4; ++i) threads.push_back(std::async(std::launch::async, predict, i));
    for (Index i = 0; auto& thread : threads) CHECK(thread.get() == predict(i++));
  }
}

TEST_CASE("threads share a tree that is not folded, although its sums are out of date") {
  Cpu first({.threads = 1});
  ConditionalCnn<Cpu> model({.image = {20, 20, 1}, .classes = 3, .wide = WideTree{{1, 1}}});
  model.initialise(first, 1);
  fill_uniform(first, model.parameters()["tree.level2.differences.weight"].value, Random(2), 0.1);
  auto const logits = [&] {
    Cpu backend({.threads = 1});
    return infer(backend, model, normal<float>(Shape{6, 20, 20, 1}, 3));
  };
  auto other = std::async(std::launch::async, logits);
  auto const own = logits();
  CHECK(difference(other.get(), own) == 0);
}

}  // namespace
}  // namespace ccnn::testing
