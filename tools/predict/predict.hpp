// Applies a saved model to image files, a few at a time.
#pragma once

#include "grassmann/io/load.hpp"
#include "support/data.hpp"

namespace tools {

struct Predict {
  struct Result {
    bool of_pairs = false;
    std::vector<ccnn::Prediction> images{};
    std::vector<ccnn::Prediction> gallery{};
    std::optional<ccnn::Prediction> pair{};  ///< From a model of pairs.
    std::vector<ccnn::Match> matches{};      ///< For each image, if there is a gallery.
    std::vector<float> match_scores{};       ///< Their probabilities, from a model of pairs.
  };

  std::filesystem::path model;
  std::vector<std::filesystem::path> images;
  std::vector<std::filesystem::path> gallery;
  bool is_pair = false;
  bool keeps_embeddings = false;

  template <ccnn::Backend B>
  Result run(B& backend) const {
    auto const predictor = grassmann::load_predictor(backend, model);
    Result result{predictor.info().pairs, predict_all(backend, predictor, images),
                  predict_all(backend, predictor, gallery)};
    auto const compare = [&](std::filesystem::path const& a, std::filesystem::path const& b) {
      auto const both = decode_images({a, b}, predictor.info().format);
      auto const pixels = both.pixels.view();
      return predictor.compare_batch(backend, pixels.slice(0, 0, 1), pixels.slice(0, 1, 1))[0];
    };
    if (is_pair && result.of_pairs) result.pair = compare(images[0], images[1]);
    if (gallery.empty()) return result;
    auto const probes = ccnn::embeddings_of(result.images);
    auto const known = ccnn::embeddings_of(result.gallery);
    result.matches = ccnn::match_to_gallery(backend, probes, known);
    for (std::size_t i = 0; result.of_pairs && i < images.size(); ++i)
      result.match_scores.push_back(
          compare(images[i], gallery.data()[result.matches[i].row]).scores.back());
    return result;
  }

 private:
  template <ccnn::Backend B>
  std::vector<ccnn::Prediction> predict_all(B& backend, ccnn::Predictor<B> const& predictor,
                                            std::vector<std::filesystem::path> const& paths) const {
    auto const& format = predictor.info().format;
    std::vector<ccnn::Prediction> all;
    for (auto first = paths.begin(); first != paths.end();) {
      auto const last =
          first + std::min<Index>(ccnn::inference_batch(format.shape()), paths.end() - first);
      auto const batch = decode_images({first, last}, format);
      for (auto& one : predictor.predict_batch(backend, batch.pixels)) {
        if (!keeps_embeddings) one.embedding = std::vector<float>();
        all.push_back(std::move(one));
      }
      first = last;
    }
    return all;
  }
};

}  // namespace tools
