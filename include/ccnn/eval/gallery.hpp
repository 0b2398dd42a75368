// The embeddings of a gallery's images, which are computed once and kept.
#pragma once

#include "ccnn/eval/predictor.hpp"
#include "ccnn/io/streams/feature_cache.hpp"

namespace ccnn {

namespace detail {

/// The embeddings of a gallery's images.
struct GalleryEmbeddings {
  Tensor<float, 2> rows{};  ///< (images, length), as match_to_gallery() takes.
  Index computed = 0;       ///< The images that the cache lacked.
  DataNotes notes{};        ///< A warning, if the cache could not be written.
};

/// The source has images in the model's format, as ImageFiles does, or maps if it takes those.
template <Backend B>
void predict_rows(B& backend, Predictor<B> const& predictor, SampleSource const& source,
                  std::vector<Index> const& rows, std::function<void(Prediction)> const& visit) {
  if (rows.empty()) return;
  Stream<B> samples(backend, source, {rows, std::vector<std::int32_t>(rows.size())},
                    {.batch = inference_batch(source.shape())}, nullptr, reading_threads());
  predictor.predict_each(backend, samples, visit);
}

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
      NpyWriter<float> file(path_of(image), {std::ssize(embedding)}, /*flushes=*/false);
      file.append(view_of(embedding));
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
/// as the predictor was loaded from it. This deletes nothing there. The result has `rows` (images,
/// length), as match_to_gallery() takes; `computed`, the images that the cache lacked; and `notes`.
template <Backend B>
[[nodiscard]] auto embed_gallery(B& backend, Predictor<B> const& predictor, ImageId model,
                                 SampleSource const& images,
                                 std::filesystem::path const& cache_folder = {}) {
  detail::GalleryEmbeddings gallery;
  detail::EmbeddingCache cache(
      cache_folder, detail::key_on(backend, detail::hash_more(model, "embeddings")), gallery.notes);
  auto const keys = images.sample_keys();
  std::vector<Prediction> all(keys.size());
  std::vector<Index> missing;
  for (std::size_t row = 0; row < keys.size(); ++row) {
    all[row].embedding = cache.find(keys[row]);
    if (all[row].embedding.empty()) missing.push_back(static_cast<Index>(row));
  }
  detail::predict_rows(backend, predictor, images, missing, [&](Prediction found) {
    Index const row = missing.data()[gallery.computed++];
    cache.keep(keys.data()[row], found.embedding);
    all.data()[row].embedding = std::move(found.embedding);
  });
  gallery.rows = embeddings_of(all);
  return gallery;
}

/// The same, given that file, which must not have been replaced since.
template <Backend B>
[[nodiscard]] auto embed_gallery(B& backend, Predictor<B> const& predictor,
                                 std::filesystem::path const& model, SampleSource const& images,
                                 std::filesystem::path const& cache_folder = {}) {
  return embed_gallery(backend, predictor, image_id(model), images, cache_folder);
}

}  // namespace ccnn
