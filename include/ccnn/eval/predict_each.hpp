// A model applied to image files or feature maps, a few at a time.
#pragma once

#include <functional>
#include <vector>

#include "ccnn/eval/predictor.hpp"
#include "ccnn/io/streams/feature_cache.hpp"

namespace ccnn {

/// Calls visit(prediction) for each of these rows in turn, and holds only a few in memory. The
/// source has images in the model's format, as ImageFiles does, or maps if it takes those.
template <Backend B>
void predict_each(B& backend, Predictor<B> const& predictor, SampleSource const& source,
                  std::span<Index const> rows, std::function<void(Prediction)> const& visit) {
  Shape<3> const shape = source.shape();
  Tensor<float, 4> room({inference_batch(shape), shape[0], shape[1], shape[2]});
  while (!rows.empty()) {
    Index const count = std::min(room.extent(0), std::ssize(rows));
    auto const batch = room.view().slice(0, 0, count);
    detail::on_all_cores(count,
                         [&](Index n) { source.read(rows.data()[n], false, batch[n].data()); });
    std::vector<Prediction> found;
    if (predictor.info().maps) {
      found = predictor.predict_maps(backend, batch.reshaped(count, shape[0] * shape[1], shape[2]));
    } else {
      Tensor<std::uint8_t, 4> pixels(batch.shape());
      std::transform(batch.data(), batch.data() + batch.size(), pixels.data(), detail::byte_of);
      found = predictor.predict_batch(backend, pixels);
    }
    for (auto& one : found) visit(std::move(one));
    rows = rows.subspan(static_cast<std::size_t>(count));
  }
}

/// The embeddings of a gallery's images.
struct GalleryEmbeddings {
  Tensor<float, 2> rows{};  ///< (images, length), as match_to_gallery() takes.
  Index computed = 0;       ///< The images that the cache lacked.
  DataNotes notes{};        ///< A warning, if the cache could not be written.
};

namespace detail {

/// It is laid out as a FeatureCache is, so that it is pruned with those.
class EmbeddingCache {
 public:
  EmbeddingCache(std::filesystem::path const& root, std::uint64_t key, DataNotes& notes)
      : notes_(notes) {
    unless_it_fails([&] {
      folder_ = (root.empty() ? default_cache_folder() : root) / text(cache_prefix, std::hex, key);
    });
  }

  /// Empty if it is not there whole.
  [[nodiscard]] std::vector<float> find(ImageId image) const try {
    if (folder_.empty()) return {};
    auto const values = NpyFile(path_of(image)).read<float>();
    ::utimensat(AT_FDCWD, path_of(image).c_str(), nullptr, 0);
    return {values.data(), values.data() + values.size()};
  } catch (FileError const&) {
    return {};
  }

  void keep(ImageId image, std::vector<float> const& embedding) {
    if (folder_.empty()) return;
    unless_it_fails([&] {
      create_folder(folder_);
      PartialFile file(path_of(image), unique_partial_suffix());
      file.write([&](std::ostream& stream) {
        stream << npy_header<float>({std::ssize(embedding)});
        stream.write(reinterpret_cast<char const*>(embedding.data()),
                     std::ssize(embedding) * Index{sizeof(float)});
      });
      file.commit();
    });
  }

 private:
  [[nodiscard]] std::filesystem::path path_of(ImageId image) const {
    return folder_ / text(std::hex, image, ".npy");
  }

  void unless_it_fails(auto const& step) {
    try {
      step();
    } catch (Error const& error) {
      notes_.warnings.push_back(text("the gallery's embeddings are not kept: ", error.what()));
      folder_.clear();
    }
  }

  std::filesystem::path folder_;
  DataNotes& notes_;
};

}  // namespace detail

/// Each image goes through a model once. Its embedding is then kept in `cache_folder`, by default
/// default_cache_folder(), under the image's key and `model`, which is the image_id() of the file
/// as the predictor was loaded from it. This deletes nothing there.
template <Backend B>
[[nodiscard]] GalleryEmbeddings embed_gallery(B& backend, Predictor<B> const& predictor,
                                              ImageId model, SampleSource const& images,
                                              std::filesystem::path const& cache_folder = {}) {
  GalleryEmbeddings gallery;
  detail::EmbeddingCache cache(
      cache_folder, detail::key_on(backend, detail::hash_more(model, "embeddings")), gallery.notes);
  auto const keys = images.sample_keys();
  std::vector<Prediction> all(keys.size());
  std::vector<Index> missing;
  for (std::size_t row = 0; row < keys.size(); ++row) {
    all[row].embedding = cache.find(keys[row]);
    if (all[row].embedding.empty()) missing.push_back(static_cast<Index>(row));
  }
  predict_each(backend, predictor, images, missing, [&](Prediction found) {
    Index const row = missing.data()[gallery.computed++];
    cache.keep(keys.data()[row], found.embedding);
    all.data()[row].embedding = std::move(found.embedding);
  });
  gallery.rows = embeddings_of(all);
  return gallery;
}

/// The same, given that file, which must not have been replaced since.
template <Backend B>
[[nodiscard]] GalleryEmbeddings embed_gallery(B& backend, Predictor<B> const& predictor,
                                              std::filesystem::path const& model,
                                              SampleSource const& images,
                                              std::filesystem::path const& cache_folder = {}) {
  return embed_gallery(backend, predictor, image_id(model), images, cache_folder);
}

}  // namespace ccnn
