// A head from elsewhere, saved and applied to maps as another runtime lays them out.
#include "grassmann/io/trained_head.hpp"

#include "grassmann/io/load.hpp"
#include "support/helpers.hpp"
#include "support/scratch_folder.hpp"

namespace ccnn::testing {
namespace {

TEST_CASE("a saved head scores maps by their closeness to each class") {
  Cpu backend;
  ScratchFolder folder;
  auto const path = folder.path() / "head.safetensors";
  auto const drops_the_first = filled<float>(Shape{3, 2}, {0, 0, 1, 0, 0, 1});
  auto const axes = filled<float>(Shape{2, 2, 1}, {1, 0, 0, 1});
  grassmann::save_head(path, backend,
                       {.classes = {"x", "y"},
                        .projection = drops_the_first.view(),
                        .class_bases = axes,
                        .scale = 5});

  // After the projection, both positions lie along (3, 4).
  float const output[] = {9, -9, 3, 6, 4, 8};
  Index const n = 1;
  Index const channels = 3;
  Index const positions = 2;
  auto const head = grassmann::load_predictor(backend, path);
  ccnn::View<float const, 3> const maps(output, {n, channels, positions});
  auto const predictions = head.predict_maps(backend, maps.transposed());
  CHECK(predictions[0].label == "y");
  CHECK(predictions[0].score == doctest::Approx(1 / (1 + std::exp(5 * (0.36 - 0.64)))));
}

}  // namespace
}  // namespace ccnn::testing
