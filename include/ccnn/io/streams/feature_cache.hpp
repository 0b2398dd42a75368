// The outputs of a frozen layer, for every sample and for its mirror image, kept on disk.
//
// Each sample has an npy file (2, height, width, channels), named for its key, in a folder named
// for the layer's blueprint and weights; with no mirror image, the 2 is a 1. So any data set that
// has the sample finds it. A file appears whole or not at all, so filling picks up where it was
// stopped, and processes divide the work.
#pragma once

#include <sys/stat.h>

#include <unordered_set>

#include "ccnn/io/arrays/npy.hpp"
#include "ccnn/io/streams/cache_folder.hpp"
#include "ccnn/io/streams/stream.hpp"
#include "ccnn/metrics/inference.hpp"

namespace ccnn {
namespace detail {

inline std::uint64_t hash_more(std::uint64_t hash, Blueprint const& blueprint) {
  hash = hash_more(hash, text(blueprint.kind, ' ', blueprint.parts.size()));
  for (auto const& [name, value] : blueprint.options)
    hash = hash_more(hash, text(name, std::hexfloat, value));
  for (auto const& part : blueprint.parts) hash = hash_more(hash, part);
  return hash;
}

/// What TF32 rounded is kept apart from what is exact.
template <Backend B>
std::uint64_t key_on([[maybe_unused]] B& backend, std::uint64_t key) {
  if constexpr (requires { backend.uses_tf32(); }) {
    if (backend.uses_tf32()) return hash_more(key, "tf32");
  }
  return key;
}

/// Changes if the layer's structure or any of its weights does.
template <Backend B>
std::uint64_t fingerprint_of(B& backend, Layer<B>& layer) {
  std::uint64_t hash = hash_more(0, layer.blueprint());
  for (auto const& parameter : layer.parameters()) {
    auto const values = download(backend, parameter.value);
    std::string_view const bytes(reinterpret_cast<char const*>(values.data()),
                                 static_cast<std::size_t>(values.size()) * sizeof(float));
    hash = hash_more(hash, bytes);
  }
  return hash;
}

}  // namespace detail

class FeatureCache final : public SampleSource {
 public:
  /// Finds the cache under `root`; fill() then computes what it lacks. To keep `root` within
  /// `limit` bytes, fill() deletes the features that were used longest ago, but none of this
  /// source's.
  template <Backend B>
  FeatureCache(B& backend, Layer<B>& layer, SampleSource const& source,
               std::filesystem::path const& root, Index limit = no_limit)
      : keys_(source.sample_keys()), sides_(source.has_mirror_images() ? 2 : 1), limit_(limit) {
    Shape<3> const input = source.shape();
    Shape<4> const output = layer.output_shape({1, input[0], input[1], input[2]});
    shape_ = {output[1], output[2], output[3]};
    header_ = detail::npy_header<float>({sides_, shape_[0], shape_[1], shape_[2]});
    std::uint64_t const layer_key = detail::hash_more(
        detail::key_on(backend, detail::fingerprint_of(backend, layer)), detail::text(input));
    folder_ = root / detail::text(detail::cache_prefix, std::hex, layer_key);
    std::unordered_set<std::uint64_t> seen;
    for (Index row = 0; std::uint64_t & key : keys_) {
      key = Random(layer_key).bits(static_cast<Index>(key));
      if (seen.insert(key).second) distinct_rows_.push_back(row);
      ++row;
    }
  }

  static constexpr Index no_limit = std::numeric_limits<Index>::max();

  [[nodiscard]] Index size() const override { return std::ssize(keys_); }
  [[nodiscard]] Shape<3> shape() const override { return shape_; }
  [[nodiscard]] std::uint64_t fingerprint() const override { return detail::hash_of(keys_); }
  [[nodiscard]] std::vector<std::uint64_t> sample_keys() const override { return keys_; }
  [[nodiscard]] bool has_mirror_images() const override { return sides_ == 2; }
  [[nodiscard]] std::filesystem::path const& folder() const { return folder_; }
  [[nodiscard]] Index bytes_of(Index samples) const { return sides_ * samples * sample_bytes(); }
  [[nodiscard]] Index bytes() const { return bytes_of(std::ssize(distinct_rows_)); }

  /// How many fill() would compute. Samples with one key count once.
  [[nodiscard]] Index missing_samples() const {
    return std::count_if(distinct_rows_.begin(), distinct_rows_.end(),
                         [&](Index row) { return !is_whole(row); });
  }

  /// Takes the constructor's layer and source, and calls report(samples done) as it goes. Processes
  /// must share the folder. From now on, while this lives, no pruning touches the folder.
  template <Backend B>
  void fill(B& backend, Layer<B> const& layer, SampleSource const& source, auto const& report,
            Collective<B>* collective = nullptr, int readers = 1) const {
    Index const processes = collective != nullptr ? collective->count() : 1;
    Index const process = collective != nullptr ? collective->index() : 0;
    if (process == 0) make_room();
    if (collective != nullptr) collective->wait_for_all(backend);
    lock_folder();

    // A GPU wants larger batches.
    Index const batch =
        detail::inference_batch(source.shape()) * (std::same_as<typename B::Space, Host> ? 1 : 4);
    Selection own;
    Index missing = 0;
    for (Index i = 0; Index const row : distinct_rows_) {
      bool const is_own = i++ / batch % processes == process;
      if (is_whole(row)) continue;
      ++missing;
      if (is_own) own.rows.push_back(row);
    }
    require_room(missing);
    own.labels.resize(own.rows.size());
    if (own.size() > 0) {
      compute(backend, layer, source, own, batch, readers,
              [&](Index done) { report(size() - missing + missing * done / own.size()); });
    }
    if (collective != nullptr) collective->wait_for_all(backend);
  }

  void read(Index row, bool mirrored, float* target) const override {
    detail::InputFile file(path_of(row));
    file.seek(std::ssize(header_) + (mirrored && sides_ == 2 ? sample_bytes() : 0));
    file.read(target, sample_bytes());
  }

 private:
  template <Backend B>
  void compute(B& backend, Layer<B> const& layer, SampleSource const& source, Selection const& rows,
               Index batch_size, int readers, std::function<void(Index)> const& report) const {
    Stream<B> plain(backend, source, rows, {.batch = batch_size}, nullptr, readers);
    Stream<B> mirrored(backend, source, rows, {.batch = batch_size, .mirror = true}, nullptr,
                       readers);
    Tensor<float, 3> values({2, std::min(batch_size, rows.size()), shape_.size()});
    detail::for_each_batch(backend, plain, [&](Batch<B> const& batch, Pass<B>& pass) {
      auto const [first, count, unused] = plain.share(batch.step);
      for (int side = 0; side < sides_; ++side) {
        auto const images = side == 0 ? batch.images : mirrored.batch(batch.step).images;
        backend.download(&values(side, 0, 0), layer.forward(images, pass).rows().data(),
                         count * sample_bytes());
      }
      for (Index i = 0; i < count; ++i) {
        // A file that a power cut leaves short or blank is just computed again.
        NpyWriter<float> file(path_of(rows.rows.data()[first + i]),
                              {sides_, shape_[0], shape_[1], shape_[2]}, /*flushes=*/false);
        for (int side = 0; side < sides_; ++side) file.append(values.view()[side][i]);
        file.commit();
      }
      report(first + count);
    });
  }

  [[nodiscard]] Index sample_bytes() const { return shape_.size() * Index{sizeof(float)}; }
  [[nodiscard]] Index file_bytes() const { return std::ssize(header_) + bytes_of(1); }
  [[nodiscard]] std::filesystem::path path_of(Index row) const {
    return folder_ / detail::text(std::hex, keys_.at(static_cast<std::size_t>(row)), ".npy");
  }

  [[nodiscard]] bool is_whole(Index row) const try {
    std::error_code error;
    if (static_cast<Index>(file_size(path_of(row), error)) != file_bytes()) return false;
    return detail::InputFile(path_of(row)).read(std::ssize(header_)) == header_;
  } catch (FileError const&) {
    return false;  // It has just been pruned.
  }

  /// A file's time of change is when it was last used.
  void make_room() const {
    std::unordered_set<std::string> needed;
    for (Index const row : distinct_rows_) {
      ::utimensat(AT_FDCWD, path_of(row).c_str(), nullptr, 0);
      needed.insert(path_of(row).filename().string());
    }
    if (limit_ == no_limit) return;
    Index const missing = missing_samples();
    if (missing == 0) return;
    detail::prune_all_but(
        [&](auto const& file) { return needed.contains(file.filename().string()); },
        folder_.has_parent_path() ? folder_.parent_path() : ".", limit_ - missing * file_bytes());
  }

  void lock_folder() const {
    do {  // Pruning may have removed the folder while we waited for it.
      detail::create_folder(folder_);
      lock_ = std::make_shared<detail::HeldLock>(folder_, LOCK_SH);
    } while (!exists(folder_));
  }

  void require_room(Index samples) const {
    std::error_code error;
    auto const room = std::filesystem::space(folder_, error).available;
    detail::require_of_file(static_cast<std::uintmax_t>(samples * file_bytes()) <= room, folder_,
                            "the features need ", samples * file_bytes(),
                            " more bytes, and the disk has ", room,
                            "; choose another cache folder or a smaller image size");
  }

  std::vector<std::uint64_t> keys_;
  std::vector<Index> distinct_rows_;  ///< The first with each key.
  int sides_;
  Index limit_;
  std::filesystem::path folder_;
  Shape<3> shape_;
  std::string header_;
  mutable std::shared_ptr<detail::HeldLock> lock_;
};

}  // namespace ccnn
