// Batches that other threads read, and on a GPU send, while the backend works.
#include "ccnn/io/stream.hpp"
#include "support/backend_under_test.hpp"
#include "support/helpers.hpp"

namespace ccnn::testing {
namespace {

/// Every value of a sample is its row.
class NumberedSamples final : public SampleSource {
 public:
  [[nodiscard]] Index size() const override { return 11; }
  [[nodiscard]] Shape<3> shape() const override { return {5, 3, 1}; }
  [[nodiscard]] std::uint64_t fingerprint() const override { return 0; }
  void read(Index row, bool /*mirrored*/, float* target) const override {
    std::fill_n(target, shape().size(), static_cast<float>(row));
  }
};

TEST_CASE("a stream's batch stays whole for the work that was queued on it") {
  B backend = make_backend();
  NumberedSamples const source;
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

}  // namespace
}  // namespace ccnn::testing
