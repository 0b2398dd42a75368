// Built with ThreadSanitizer where the other tests have AddressSanitizer.
#include <future>

#include "grassmann/io/load.hpp"
#include "support/helpers.hpp"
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

}  // namespace
}  // namespace ccnn::testing
