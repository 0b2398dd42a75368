// Applies a saved model to image files or feature maps, a few at a time.
#pragma once

#include "ccnn/eval/gallery.hpp"
#include "ccnn/io/dataset.hpp"
#include "ccnn/io/image_files.hpp"
#include "grassmann/io/load.hpp"
#include "grassmann/io/map_source.hpp"
#include "support/options.hpp"

namespace tools {

/// Images, or else the maps of an npy file.
struct Inputs {
  std::vector<std::filesystem::path> paths{};  ///< Or the maps' names.
  std::vector<Index> rows{};                   ///< Those of them to use.
  std::unique_ptr<grassmann::MapSource> maps{};
  std::vector<std::string> labels{};  ///< For each path, its true label or nothing. Or empty.
};

struct Predict {
  struct Answers {
    bool of_pairs = false;
    std::vector<ccnn::Prediction> images{};
    std::vector<std::vector<ccnn::Prediction::Candidate>>
        top{};                               ///< For each image, if it is asked for.
    std::vector<bool> rejected{};            ///< The same.
    std::optional<ccnn::Prediction> pair{};  ///< From a model of pairs.
    std::vector<ccnn::Match> matches{};      ///< For each image, if there is a gallery.
    std::vector<float> match_scores{};       ///< Their probabilities, from a model of pairs.
  };
  using Answer = std::function<Answers(Inputs const&)>;
  using Result = GalleryEmbeddings;

  std::filesystem::path model;
  Inputs known;  ///< To calibrate on.
  std::vector<std::filesystem::path> gallery;
  std::filesystem::path cache;
  std::optional<Index> top;
  std::optional<double> reject;
  bool is_pair = false;
  bool keeps_embeddings = false;
  /// Is called once the model is loaded, and may ask for any number of answers.
  std::function<void(Answer const&)> serve;

  template <ccnn::Backend B>
  Result run(B& backend) const {
    auto const saved_at = last_write_time(model);
    auto predictor = grassmann::load_predictor(backend, model);
    ccnn::ImageId const model_id = gallery.empty() ? 0 : ccnn::image_id(model);
    if (last_write_time(model) != saved_at)
      throw ccnn::FileError(model.string() + ": the file was replaced as it was loaded; try again");
    if (!known.paths.empty()) predictor.calibrate(predict_all(backend, predictor, known, nullptr));
    if (reject) static_cast<void>(predictor.rejects({}, *reject));  // Refuses before the work.
    GalleryEmbeddings embedded;
    if (!gallery.empty()) {
      embedded = ccnn::embed_gallery(backend, predictor, model_id,
                                     ccnn::ImageFiles(gallery, predictor.info().format), cache);
    }
    serve([&](Inputs const& inputs) { return answer(backend, predictor, embedded, inputs); });
    return embedded;
  }

 private:
  template <ccnn::Backend B>
  Answers answer(B& backend, ccnn::Predictor<B> const& predictor, GalleryEmbeddings const& embedded,
                 Inputs const& inputs) const {
    Answers answers{predictor.info().pairs};
    answers.images = predict_all(backend, predictor, inputs, top ? &answers.top : nullptr);
    for (auto const& found : answers.images) {
      if (reject) answers.rejected.push_back(predictor.rejects(found, *reject));
    }
    auto const compare = [&](std::filesystem::path const& a, std::filesystem::path const& b) {
      auto const both = ccnn::read_images({a, b}, ccnn::Selection::all(2), predictor.info().format);
      auto const pixels = both.pixels.view();
      return predictor.compare_batch(backend, pixels.slice(0, 0, 1), pixels.slice(0, 1, 1))[0];
    };
    auto const& images = inputs.paths;
    if (is_pair && answers.of_pairs) answers.pair = compare(images[0], images[1]);
    if (gallery.empty()) return answers;
    auto const probes = ccnn::embeddings_of(answers.images);
    answers.matches = ccnn::match_to_gallery(backend, probes, embedded.rows);
    for (std::size_t i = 0; answers.of_pairs && i < images.size(); ++i)
      answers.match_scores.push_back(
          compare(images[i], gallery.data()[answers.matches[i].row]).scores.back());
    return answers;
  }

  /// A score for each class of each image would fill the memory, so it keeps just the `likeliest`.
  template <ccnn::Backend B>
  std::vector<ccnn::Prediction> predict_all(
      B& backend, ccnn::Predictor<B> const& predictor, Inputs const& given,
      std::vector<std::vector<ccnn::Prediction::Candidate>>* likeliest) const {
    std::vector<ccnn::Prediction> all;
    auto const keep = [&](ccnn::Prediction one) {
      if (likeliest != nullptr) likeliest->push_back(predictor.top(one, top.value_or(1)));
      one.scores = std::vector<float>();
      if (!keeps_embeddings) one.embedding = std::vector<float>();
      all.push_back(std::move(one));
    };
    ccnn::ImageFiles const images(given.paths, predictor.info().format);
    ccnn::SampleSource const* const maps = given.maps.get();
    predict_rows(backend, predictor, maps != nullptr ? *maps : images, given.rows, keep);
    return all;
  }
};

}  // namespace tools
