// Batches that other threads read, and on a GPU send, while the backend works.
#include <set>

#include "ccnn/io/streams/feature_cache.hpp"
#include "ccnn/nn/relu.hpp"
#include "support/backend_under_test.hpp"
#include "support/helpers.hpp"
#include "support/scratch_folder.hpp"

namespace ccnn::testing {
namespace {

/// Every value of a sample is its row, and half more if it is mirrored.
class NumberedSamples final : public SampleSource {
 public:
  explicit NumberedSamples(Index count) : count_(count) {}

  [[nodiscard]] Index size() const override { return count_; }
  [[nodiscard]] Shape<3> shape() const override { return {5, 3, 1}; }
  [[nodiscard]] std::uint64_t fingerprint() const override { return 0; }
  void read(Index row, bool mirrored, float* target) const override {
    std::fill_n(target, shape().size(), static_cast<float>(row) + (mirrored ? 0.5F : 0));
  }

 private:
  Index count_;
};

TEST_CASE("a stream's batch stays whole for the work that was queued on it") {
  B backend = make_backend();
  NumberedSamples const source(11);
  Selection selection = Selection::all(source.size());
  std::iota(selection.labels.begin(), selection.labels.end(), 100);
  Stream<B> stream(backend, source, selection, {.batch = 4, .shuffle = true}, nullptr, 3);
  auto wrong = zeros<float>(backend, Shape{4, 15});
  auto seen = zeros<float>(backend, Shape{4, 15});
  for (Index const step : {0, 1, 2, 3, 4, 5, 0, 1, 2}) {  // Nothing here waits for the backend.
    auto const batch = stream.batch(step);
    Index const count = batch.ids.size();
    auto const rows = batch.images.rows();
    auto const errors = wrong.view().slice(0, 0, count);
    assign(backend, errors, errors + abs(rows - batch.ids.reshaped(count, 1)));
    assign(backend, errors, errors + abs(rows + 100 - batch.labels.reshaped(count, 1)));
    assign(backend, seen.view().slice(0, 0, count), seen.view().slice(0, 0, count) + rows);
  }
  CHECK(total(backend, wrong) == 0);
  CHECK(total(backend, seen) == 3 * 55 * 15);
}

TEST_CASE("a stream crops whole windows, at every place that there is") {
  struct Grid final : SampleSource {
    [[nodiscard]] Index size() const override { return 60; }
    [[nodiscard]] Shape<3> shape() const override { return {4, 8, 2}; }
    [[nodiscard]] std::uint64_t fingerprint() const override { return 0; }
    void read(Index /*row*/, bool /*mirrored*/, float* target) const override {
      std::iota(target, target + shape().size(), 0.0F);
    }
  } const source;
  B backend = make_backend();
  Stream<B> stream(backend, source, Selection::all(60), {.window = 0.75}, nullptr, 2);
  auto const crops = download(backend, stream.batch(0).images);
  REQUIRE(crops.shape() == Shape{60, 3, 6, 2});
  std::set<float> corners;
  for (Index n = 0; n < 60; ++n) {
    corners.insert(crops(n, 0, 0, 0));
    CHECK(crops(n, 2, 5, 1) - crops(n, 0, 0, 0) == 2 * 16 + 5 * 2 + 1);
  }
  CHECK(corners == std::set<float>{0, 2, 4, 16, 18, 20});
}

TEST_CASE("a feature cache holds each sample and its mirror image, over several files") {
  B backend = make_backend();
  ScratchFolder const folder;
  NumberedSamples const source(333);
  Relu<B> layer;
  layer.initialise(backend, 0);
  FeatureCache const cache(backend, layer, source, folder.path());
  cache.fill(backend, layer, source, [](Index /*done*/) {});
  Tensor<float, 2> pair({2, 15});
  for (Index row = 0; row < 2 * source.size(); ++row) {
    cache.read(row / 2, row % 2 == 1, &pair(0, 0));
    source.read(row / 2, row % 2 == 1, &pair(1, 0));
    REQUIRE(difference(pair.view()[0], pair.view()[1]) == 0);
  }
}

#if defined(CCNN_TEST_CHECKING) || defined(CCNN_TEST_CUDA)
TEST_CASE("features from TF32 have a cache of their own") {
  auto const folder_of = [](bool tf32) {
    B backend({.tf32 = tf32});
    Relu<B> layer;
    layer.initialise(backend, 0);
    return FeatureCache(backend, layer, NumberedSamples(3), "cache").folder();
  };
  CHECK(folder_of(false) == folder_of(false));
  CHECK(folder_of(false) != folder_of(true));
}
#endif

}  // namespace
}  // namespace ccnn::testing
