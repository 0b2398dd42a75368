// Bounds on what a step asks of a GPU. bench_counts prints the figures.
#include "support/counted_steps.hpp"
#include "support/helpers.hpp"

namespace ccnn::testing {
namespace {

/// About what 100 blocks take at one item for each worker.
constexpr Index few_items = 1 << 16;

TEST_CASE("the tree's fused step waits once and launches at most 100 kernels") {
  Counts const counts = count_tree_step(counting, 1000);
  CHECK(counts.waits == 1);
  CHECK(counts.launches + counts.products + counts.solves <= 100);
  CHECK(counts.most_narrow_items < few_items);
}

TEST_CASE("by the default route it waits once more for each level below the root") {
  Counts const counts = count_tree_step({.fused_kernels = false}, 12);
  CHECK(counts.products == 37);  // So every node had samples.
  CHECK(counts.waits == 3);
  CHECK(counts.launches <= 100);
}

TEST_CASE("ResNet-50 takes at most 120 launches to infer and 700 to train" *
          doctest::test_suite("large")) {
  Counts const inference = count_resnet50_inference(8);
  CHECK(inference.launches <= 120);
  CHECK(inference.waits == 1);
  CHECK(inference.most_narrow_items < few_items);
  Counts const training = count_resnet50_step(8);
  CHECK(training.launches <= 700);
  CHECK(training.waits == 1);
  CHECK(training.most_narrow_items < few_items);
}

TEST_CASE("one long sum fills a GPU") {
  Checking backend;
  auto const values = zeros<float>(backend, Shape{100003});
  backend.vendor().take_counts();
  CHECK(total(backend, values + 1) == 100003);
  CHECK(backend.vendor().take_counts().most_narrow_items <= 1024);
}

}  // namespace
}  // namespace ccnn::testing
