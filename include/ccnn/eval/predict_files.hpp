// A model applied to image files or feature maps, a few at a time.
#pragma once

#include <functional>
#include <vector>

#include "ccnn/eval/predictor.hpp"
#include "ccnn/io/cache_folder.hpp"
#include "ccnn/io/image_id.hpp"
#include "ccnn/io/npy.hpp"
#include "ccnn/io/stream.hpp"

namespace ccnn {

/// Decodes files in a format, as read_images() of ccnn/io/dataset.hpp does.
using ImageReader =
    std::function<ImageSet(std::vector<std::filesystem::path> const&, ImageFormat const&)>;

/// Calls visit(prediction) for each file in turn, and holds only a few in memory.
template <Backend B>
void predict_files(B& backend, Predictor<B> const& predictor,
                   std::vector<std::filesystem::path> const& paths, ImageReader const& read,
                   std::function<void(Prediction)> const& visit) {
  auto const& format = predictor.info().format;
  for (auto first = paths.begin(); first != paths.end();) {
    auto const last = first + std::min<Index>(inference_batch(format.shape()), paths.end() - first);
    auto const batch = read({first, last}, format);
    for (auto& one : predictor.predict_batch(backend, batch.pixels)) visit(std::move(one));
    first = last;
  }
}

/// The same for feature maps (1, positions, channels), with a model that was trained on such.
template <Backend B>
void predict_source(B& backend, Predictor<B> const& predictor, SampleSource const& maps,
                    std::function<void(Prediction)> const& visit) {
  Shape<3> const shape = maps.shape();
  Tensor<float, 3> room({inference_batch(shape), shape[0] * shape[1], shape[2]});
  for (Index first = 0; first < maps.size(); first += room.extent(0)) {
    auto const batch = room.view().slice(0, 0, std::min(room.extent(0), maps.size() - first));
    for (Index n = 0; n < batch.extent(0); ++n) maps.read(first + n, false, batch[n].data());
    for (auto& one : predictor.predict_maps(backend, batch)) visit(std::move(one));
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
  EmbeddingCache(CacheOptions const& options, std::uint64_t key, DataNotes& notes)
      : limit_(options.limit), notes_(notes) {
    unless_it_fails([&] {
      folder_ = (options.folder.empty() ? default_cache_folder() : options.folder) /
                text(cache_prefix, std::hex, key);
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
        stream.flush();
      });
      file.commit();
    });
  }

  void prune() const {
    if (folder_.empty()) return;
    prune_all_but([&](auto const& file) { return file.parent_path() == folder_; },
                  folder_.parent_path(), limit_);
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
  Index limit_;
  DataNotes& notes_;
};

}  // namespace detail

/// Each image goes through a model once: its embedding is then kept in the cache, by the bytes of
/// the image and of `model`, which is the file that the predictor was loaded from.
template <Backend B>
[[nodiscard]] GalleryEmbeddings embed_gallery(B& backend, Predictor<B> const& predictor,
                                              std::filesystem::path const& model,
                                              std::vector<std::filesystem::path> const& paths,
                                              ImageReader const& read,
                                              CacheOptions const& options = {}) {
  GalleryEmbeddings gallery;
  detail::EmbeddingCache cache(options, detail::hash_more(image_id(model), "embeddings"),
                               gallery.notes);
  auto const ids = image_ids(paths);
  std::vector<Prediction> all(paths.size());
  std::vector<std::size_t> rows;
  std::vector<std::filesystem::path> missing;
  for (std::size_t row = 0; row < paths.size(); ++row) {
    all[row].embedding = cache.find(ids[row]);
    if (!all[row].embedding.empty()) continue;
    rows.push_back(row);
    missing.push_back(paths[row]);
  }
  predict_files(backend, predictor, missing, read, [&](Prediction found) {
    std::size_t const row = rows.data()[gallery.computed++];
    cache.keep(ids[row], found.embedding);
    all[row].embedding = std::move(found.embedding);
  });
  if (gallery.computed > 0) cache.prune();
  gallery.rows = embeddings_of(all);
  return gallery;
}

}  // namespace ccnn
