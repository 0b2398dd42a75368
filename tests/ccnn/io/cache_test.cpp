// What a feature cache keeps, and what pruning deletes.
#include "ccnn/backend/reference/reference.hpp"
#include "ccnn/io/image_files.hpp"
#include "ccnn/io/streams/feature_cache.hpp"
#include "ccnn/nn/relu.hpp"
#include "support/helpers.hpp"
#include "support/scratch_folder.hpp"

namespace ccnn::testing {
namespace {

/// A sample's one value is its key.
struct KeyedSamples final : SampleSource {
  explicit KeyedSamples(std::vector<std::uint64_t> given) : values(std::move(given)) {}

  [[nodiscard]] Index size() const override { return std::ssize(values); }
  [[nodiscard]] Shape<3> shape() const override { return {1, 1, 1}; }
  [[nodiscard]] std::uint64_t fingerprint() const override { return 0; }
  [[nodiscard]] std::vector<std::uint64_t> sample_keys() const override { return values; }
  void read(Index row, bool /*mirrored*/, float* target) const override {
    *target = static_cast<float>(values.data()[row]);
  }

  std::vector<std::uint64_t> values;
};

struct CacheRoot : ScratchFolder {
  static constexpr Index file_bytes = 128 + 2 * sizeof(float);

  CacheRoot() { layer.initialise(backend, 0); }

  FeatureCache filled(std::vector<std::uint64_t> const& keys, Index most_files = 99) {
    for (auto const& file : std::filesystem::recursive_directory_iterator(path()))
      last_write_time(file.path(), file.last_write_time() - std::chrono::hours(1));
    KeyedSamples const source(keys);
    FeatureCache cache(backend, layer, source, path(), most_files * file_bytes);
    cache.fill(backend, layer, source, [](Index /*done*/) {});
    return cache;
  }

  Index missing(std::vector<std::uint64_t> const& keys) {
    return FeatureCache(backend, layer, KeyedSamples(keys), path()).missing_samples();
  }

  Reference backend;
  Relu<Reference> layer;
};

TEST_CASE_FIXTURE(CacheRoot, "a cache serves samples by their keys, in any order and company") {
  filled({1, 2, 3});
  CHECK(missing({3, 4, 1, 4}) == 1);
  auto const cache = filled({3, 4, 1, 4});
  std::vector<float> values(4);
  for (Index row = 0; row < 4; ++row) cache.read(row, false, values.data() + row);
  CHECK(values == std::vector<float>{3, 4, 1, 4});
}

TEST_CASE_FIXTURE(CacheRoot, "a photo that is edited after it is hashed leaves no features") {
  // It is hashed in two portions, and the edit keeps its size.
  auto const photo_of = [&](char level) {
    return write("a.pgm", "P5 1100 1000 255\n" + std::string(1'100'000, level));
  };
  auto const fill = [&](ImageFiles const& images, char level_when_decoded) {
    FeatureCache cache(backend, layer, images, path());
    photo_of(level_when_decoded);
    cache.fill(backend, layer, images, [](Index /*done*/) {});
    return cache;
  };
  ImageFormat const format{1, 1, 1};
  for (bool const gives_ids : {false, true}) {
    std::vector const paths{photo_of('\xff')};
    ImageFiles const images(paths, format,
                            gives_ids ? detail::image_ids(paths) : std::vector<ImageId>());
    CHECK(message_of<FileError>([&] { fill(images, '\0'); }).find("a.pgm: the file has changed") !=
          std::string::npos);
  }
  float level = 0;
  fill(ImageFiles({photo_of('\xff')}, format), '\xff').read(0, false, &level);
  CHECK(level == doctest::Approx(1));
}

TEST_CASE_FIXTURE(CacheRoot, "a cache's limit costs the samples that were used longest ago") {
  filled({1, 2});
  filled({3, 4});
  filled({1, 2});
  filled({5, 6}, 4);
  CHECK(missing({1, 2, 5, 6}) == 0);
  CHECK(missing({3, 4}) == 2);
  filled({1, 7, 8}, 1);
  CHECK(missing({1, 7, 8}) == 0);
  CHECK(missing({2, 5, 6}) == 3);
}

TEST_CASE_FIXTURE(CacheRoot,
                  "pruning spares a cache that is in use, and files that are no cache's") {
  std::vector const others{write("1.npy", "x"), write("features-mine/1.npy", "x"),
                           write("features-1f/notes.txt", "x")};
  auto const of_older_release = write("features-1f/256.npy", "x");
  {
    auto const in_use = filled({1, 2});
    CHECK(prune_cache(path(), 0).kept_bytes == 2 * file_bytes);
  }
  CHECK(prune_cache(path(), 0).removed_bytes == 2 * file_bytes);
  CHECK(!exists(of_older_release));
  for (auto const& file : others) CHECK(exists(file));
}

}  // namespace
}  // namespace ccnn::testing
