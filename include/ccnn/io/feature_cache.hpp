// The outputs of a frozen layer, for every sample and for its mirror image, kept on disk.
//
// They are npy files (samples, 2, height, width, channels) in a folder named for the layer's
// blueprint and weights and for the source. Each file appears whole or not at all, so filling picks
// up where it was stopped, and processes divide the work.
#pragma once

#include <algorithm>
#include <filesystem>
#include <numeric>
#include <string>

#include "ccnn/io/npy.hpp"
#include "ccnn/io/stream.hpp"
#include "ccnn/nn/layer.hpp"

namespace ccnn {
namespace detail {

inline std::uint64_t hash_more(std::uint64_t hash, Blueprint const& blueprint) {
  hash = hash_more(hash, text(blueprint.kind, ' ', blueprint.parts.size()));
  for (auto const& [name, value] : blueprint.options)
    hash = hash_more(hash, text(name, std::hexfloat, value));
  for (auto const& part : blueprint.parts) hash = hash_more(hash, part);
  return hash;
}

}  // namespace detail

/// Changes if the layer's structure or any of its weights does.
template <Backend B>
[[nodiscard]] std::uint64_t fingerprint_of(B& backend, Layer<B>& layer) {
  std::uint64_t hash = detail::hash_more(0, layer.blueprint());
  for (auto const& parameter : layer.parameters()) {
    auto const values = download(backend, parameter.value);
    std::string_view const bytes(reinterpret_cast<char const*>(values.data()),
                                 static_cast<std::size_t>(values.size()) * sizeof(float));
    hash = detail::hash_more(hash, bytes);
  }
  return hash;
}

class FeatureCache final : public SampleSource {
 public:
  /// Finds the cache under `root`; fill() then computes what it lacks.
  template <Backend B>
  FeatureCache(B& backend, Layer<B>& layer, SampleSource const& source,
               std::filesystem::path const& root)
      : size_(source.size()),
        fingerprint_(key_of(backend, layer, source)),
        folder_(root / detail::text("features-", std::hex, fingerprint_)),
        batch_(inference_batch(source.shape())) {
    Shape<3> const input = source.shape();
    Shape<4> const output = layer.output_shape({1, input[0], input[1], input[2]});
    shape_ = {output[1], output[2], output[3]};
    constexpr Index shard_bytes = 64 << 20;
    shard_size_ = batch_ * std::clamp<Index>(shard_bytes / (2 * batch_ * sample_bytes()), 1, 16);
  }

  [[nodiscard]] Index size() const override { return size_; }
  [[nodiscard]] Shape<3> shape() const override { return shape_; }
  [[nodiscard]] std::uint64_t fingerprint() const override { return fingerprint_; }
  [[nodiscard]] std::filesystem::path const& folder() const { return folder_; }
  [[nodiscard]] Index bytes() const { return 2 * size_ * sample_bytes(); }

  [[nodiscard]] Index missing_bytes() const {
    Index missing = 0;
    for (Index shard = 0; shard < shards(); ++shard)
      missing += is_whole(shard) ? 0 : 2 * count_in(shard) * sample_bytes();
    return missing;
  }

  /// Takes the constructor's layer and source, and calls report(samples done) as it goes. Processes
  /// must share the folder.
  template <Backend B>
  void fill(B& backend, Layer<B> const& layer, SampleSource const& source, auto const& report,
            Collective<B>* collective = nullptr, int readers = 1) const {
    require_room();
    Selection const all = Selection::all(size_);
    Index const at_once = std::same_as<typename B::Space, Host> ? batch_ : device_batch();
    Stream<B> plain(backend, source, all, {.batch = at_once}, nullptr, readers);
    Stream<B> mirrored(backend, source, all, {.batch = at_once, .mirror = true}, nullptr, readers);
    Tensor<float, 2> fetched({std::min(at_once, size_), shape_.size()});
    detail::KeptFilters<B> filters;
    Index const stride = collective != nullptr ? collective->count() : 1;
    for (Index shard = collective != nullptr ? collective->index() : 0; shard < shards();
         shard += stride) {
      if (is_whole(shard)) continue;
      Tensor<float, 3> values({count_in(shard), 2, shape_.size()});
      for (Index first = 0; first < values.extent(0); first += at_once) {
        for (int side = 0; side < 2; ++side) {
          auto const batch =
              (side == 0 ? plain : mirrored).batch((shard * shard_size_ + first) / at_once);
          auto pass = inference_pass(backend, batch);
          detail::KeepingFilters<B> const keeping(pass, &filters);
          auto const outputs = layer.forward(batch.images, pass).rows();
          backend.download(fetched.data(), outputs.data(), outputs.extent(0) * sample_bytes());
          for (Index i = 0; i < outputs.extent(0); ++i)
            std::copy_n(&fetched(i, 0), shape_.size(), &values(first + i, side, 0));
        }
      }
      // Another run may be writing the same shard.
      auto const own = path_of(shard) += detail::text('.', ::getpid());
      write_npy<float>(own, values.view().flat(), shape_of(shard));
      std::filesystem::rename(own, path_of(shard));
      report(shard * shard_size_ + values.extent(0));
    }
    if (collective != nullptr) collective->wait_for_all(backend);
  }

  void read(Index row, bool mirrored, float* target) const override {
    Index const shard = row / shard_size_;
    detail::InputFile file(path_of(shard));
    file.seek(header_bytes(shard) +
              (2 * (row % shard_size_) + (mirrored ? 1 : 0)) * sample_bytes());
    file.read(target, sample_bytes());
  }

 private:
  /// Features that TF32 rounded are kept apart from exact ones.
  template <Backend B>
  static std::uint64_t key_of(B& backend, Layer<B>& layer, SampleSource const& source) {
    std::uint64_t hash = fingerprint_of(backend, layer);
    if constexpr (requires { backend.uses_tf32(); }) {
      if (backend.uses_tf32()) hash = detail::hash_more(hash, "tf32");
    }
    return Random(source.fingerprint()).bits(static_cast<Index>(hash));
  }

  /// A GPU wants larger batches, which must still divide a file.
  [[nodiscard]] Index device_batch() const {
    Index times = 5;
    while (shard_size_ % (times * batch_) != 0) --times;
    return times * batch_;
  }

  [[nodiscard]] Index sample_bytes() const { return shape_.size() * Index{sizeof(float)}; }
  [[nodiscard]] Index shards() const { return detail::divide_up(size_, shard_size_); }
  [[nodiscard]] Index count_in(Index shard) const {
    return std::min(shard_size_, size_ - shard * shard_size_);
  }
  [[nodiscard]] std::vector<Index> shape_of(Index shard) const {
    return {count_in(shard), 2, shape_[0], shape_[1], shape_[2]};
  }
  [[nodiscard]] std::filesystem::path path_of(Index shard) const {
    return folder_ / detail::text(shard * shard_size_, ".npy");
  }
  [[nodiscard]] Index header_bytes(Index shard) const {
    return std::ssize(detail::npy_header<float>(shape_of(shard)));
  }

  [[nodiscard]] bool is_whole(Index shard) const {
    std::error_code error;
    return static_cast<Index>(file_size(path_of(shard), error)) ==
           header_bytes(shard) + 2 * count_in(shard) * sample_bytes();
  }

  void require_room() const {
    std::error_code error;
    create_directories(folder_, error);
    detail::require_of_file(!error, folder_, "cannot be created: ", error.message());
    auto const room = std::filesystem::space(folder_, error).available;
    detail::require_of_file(static_cast<std::uintmax_t>(missing_bytes()) <= room, folder_,
                            "the features need ", missing_bytes(), " more bytes, and the disk has ",
                            room, "; choose another cache folder or a smaller image size");
  }

  Index size_;
  std::uint64_t fingerprint_;
  std::filesystem::path folder_;
  Index batch_;
  Shape<3> shape_;
  Index shard_size_ = 0;
};

}  // namespace ccnn
