// A saved model, applied to pixels in memory. It needs no image codec, and any number of threads
// can share one, each with its own backend.
#pragma once

#include "ccnn/ccnn.hpp"
#include "ccnn/io/model_file.hpp"
#include "ccnn/models/all_layers.hpp"

namespace ccnn {

struct Prediction {
  /// A class, with its probability.
  struct Candidate {
    std::string label;
    float score = 0;
  };

  std::string label;
  float score = 0;              ///< The label's probability.
  std::vector<float> scores{};  ///< The probability of each class.
  /// Of unit length. For a pair, both images' are joined.
  std::vector<float> embedding{};
  /// The leaf reached in each tree; for a pair, by each image in turn. Empty if nothing routes.
  std::vector<int> route{};
  float typicality = 0;  ///< As in a Guess.
};

/// (height, width, channels), of any size: grey or RGB, with or without alpha.
using Pixels = View<std::uint8_t const, 3>;

namespace detail {

/// Copies images (rows, width, channels), perhaps mirrored, and for a pair's model each twice.
struct ArrangeImages {
  float const* source;
  float* target;
  Index width;
  Index channels;
  Index copies;
  bool mirrors;

  CCNN_HD void operator()(Index pixel) const {
    Index const from = mirrors ? pixel + width - 1 - 2 * (pixel % width) : pixel;
    for (Index c = 0; c < copies * channels; ++c)
      target[pixel * copies * channels + c] = source[from * channels + c % channels];
  }
};

}  // namespace detail

template <Backend B>
class Predictor {
 public:
  /// From a saved model. The factory must know each kind of layer in it.
  Predictor(B& backend, std::filesystem::path const& path,
            LayerFactory<B> const& factory = all_layers<B>()) {
    ModelFile file(path);
    info_ = file.info();
    model_ = file.build(backend, factory);
    filters_ = std::make_shared<detail::KeptFilters<B>>();
    try {
      require_a_score_for_each_class();
    } catch (Error const& error) {
      detail::fail<FileError>(path.string(),
                              ": the model does not fit its metadata: ", error.what());
    }
    backend.synchronise();
  }

  /// From a model that is in memory, which must not train while this is in use.
  Predictor(std::shared_ptr<Layer<B> const> model, ModelInfo info)
      : info_(std::move(info)), model_(std::move(model)) {
    detail::require(model_ != nullptr, "Predictor: the model is null");
    require_a_score_for_each_class();
  }

  [[nodiscard]] ModelInfo const& info() const { return info_; }
  [[nodiscard]] Layer<B> const& model() const { return *model_; }

  /// A model of pairs gets the image twice, and gives just its embedding and route.
  [[nodiscard]] Prediction predict(B& backend, Pixels image) const {
    auto const pixels = prepared(image);
    return std::move(predict_batch(backend, pixels)[0]);
  }

  /// For a model of pairs: "same" or "different".
  [[nodiscard]] Prediction compare(B& backend, Pixels first, Pixels second) const {
    auto const one = prepared(first);
    auto const other = prepared(second);
    return std::move(compare_batch(backend, one, other)[0]);
  }

  /// The same two for images (n, size, size, channels) that are in info().format already.
  [[nodiscard]] std::vector<Prediction> predict_batch(B& backend,
                                                      View<std::uint8_t const, 4> images) const {
    return predict_samples(backend, levels_of({images}));
  }

  [[nodiscard]] std::vector<Prediction> compare_batch(B& backend, View<std::uint8_t const, 4> first,
                                                      View<std::uint8_t const, 4> second) const {
    detail::require(info_.pairs,
                    "compare: this model takes one image; compare two embeddings instead");
    return predict_samples(backend, levels_of({first, second}));
  }

  /// For a model that was trained on feature maps: (n, positions, channels), on the host. Give
  /// maps (n, channels, positions) as transposed().
  [[nodiscard]] std::vector<Prediction> predict_maps(B& backend, View<float const, 3> maps) const {
    detail::require(info_.maps.has_value(), "this model takes images, and not feature maps");
    Tensor<float, 4> dense({maps.extent(0), 1, maps.extent(1), maps.extent(2)});
    Reference host;
    assign(host, dense.view().reshaped(maps.shape()), maps);
    return predict_samples(backend, dense);
  }

  /// Calls visit(prediction) for each sample of an epoch in turn, and holds one batch at a time.
  /// The samples are images in info().format, or maps if the model takes those.
  void predict_each(B& backend, Batches<B>& samples,
                    std::function<void(Prediction)> const& visit) const {
    auto const on_batch = [&](Batch<B> const& batch, Pass<B>& pass) {
      for (auto& one : apply(batch.images, pass)) visit(std::move(one));
    };
    detail::for_each_batch(backend, samples, on_batch, filters_.get());
  }

  /// The `count` likeliest classes of a prediction, best first.
  [[nodiscard]] std::vector<Prediction::Candidate> top(Prediction const& prediction,
                                                       Index count) const {
    detail::require(count > 0, "top: the count must be positive, not ", count);
    auto const& scores = prediction.scores;
    auto order = Selection::all(std::ssize(scores)).rows;
    auto const end = order.begin() + std::min(count, std::ssize(order));
    std::partial_sort(order.begin(), end, order.end(), [&](Index a, Index b) {
      return std::pair(-scores.data()[a], a) < std::pair(-scores.data()[b], b);
    });
    std::vector<Prediction::Candidate> best;
    for (Index const label : std::span(order.begin(), end))
      best.push_back({info_.classes.at(static_cast<std::size_t>(label)), scores.data()[label]});
    return best;
  }

  /// Whether an image is less typical than this fraction of the held-out images of the model's
  /// classes, and so may be of none of them.
  [[nodiscard]] bool rejects(Prediction const& prediction, double fraction) const {
    return prediction.typicality < detail::rejection_threshold(info_.typicality, fraction);
  }

  /// From now on rejects() goes by these predictions, which are for images of the model's classes
  /// that it was not trained on.
  void calibrate(std::vector<Prediction> const& known) {
    info_.typicality = detail::typicality_of(known);
  }

 private:
  void require_a_score_for_each_class() const {
    Index const scores = model_->output_shape(info_.sample_shape()).size();
    detail::require(scores == std::ssize(info_.classes) && scores > 0, "the model gives ", scores,
                    " scores for ", info_.classes.size(), " classes");
  }

  [[nodiscard]] Shape<4> image_shape() const {
    detail::require(!info_.maps, "this model takes feature maps, and not images; give an npy file");
    return info_.sample_shape();
  }

  [[nodiscard]] Tensor<std::uint8_t, 4> prepared(Pixels image) const {
    Tensor<std::uint8_t, 4> pixels(image_shape().with(3, info_.format.channels));
    preprocess(image, info_.format, pixels.view()[0]);
    return pixels;
  }

  /// The images, or those of pairs joined along the channels, as the network takes them.
  [[nodiscard]] Tensor<float, 4> levels_of(
      std::vector<View<std::uint8_t const, 4>> const& parts) const {
    Index const channels = info_.format.channels;
    Shape<4> const shape = image_shape().with(0, parts[0].extent(0)).with(3, channels);
    Tensor<float, 4> levels(shape.with(3, channels * std::ssize(parts)));
    for (Index first = 0; auto const& images : parts) {
      detail::require_shape("Predictor", "the images", images.shape(), shape, "the model's image",
                            info_.format.shape());
      for (Index row = 0; row < shape[0] * shape[1]; ++row) {
        auto const bytes = images[row / shape[1]][row % shape[1]];
        auto const target = levels.view()[row / shape[1]][row % shape[1]];
        for (Index x = 0; x < shape[2]; ++x) {
          for (Index c = 0; c < channels; ++c)
            target(x, first + c) = detail::level_of<float>(bytes(x, c));
        }
      }
      first += channels;
    }
    return levels;
  }

  std::vector<Prediction> predict_samples(B& backend, Tensor<float, 4> const& samples) const {
    auto pass = inference_pass(backend, samples.extent(0));
    detail::KeepingFilters<B> const keeping(pass, filters_.get());
    auto const there = pass.template take<float>(samples.shape());
    upload(backend, samples, there);
    return apply(there, pass);
  }

  std::vector<Prediction> apply(In<B, float, 4> samples, Pass<B>& pass) const {
    Index const channels = samples.extent(3);
    Index const wanted = info_.sample_shape()[3];
    bool const twins = info_.pairs && channels < wanted;
    detail::require<ShapeError>(!info_.maps || channels == wanted, "the model takes maps of ",
                                wanted, " channels, and these have ", channels, " channels and ",
                                samples.extent(2), " positions; check `channels_last`");
    auto const arranged = [&](bool mirrors) -> In<B, float, 4> {
      if (!mirrors && !twins) return samples;
      auto const images =
          pass.template take<float>(samples.shape().with(3, channels * (twins ? 2 : 1)));
      for_each(pass.backend(), samples.size() / channels,
               detail::ArrangeImages{samples.data(), images.data(), samples.extent(2), channels,
                                     twins ? 2 : 1, mirrors});
      return images;
    };
    auto const mirrored =
        info_.mirror ? download(pass.backend(), model_->forward(arranged(true), pass).rows())
                     : Tensor<float, 2>();
    Trace trace;
    auto logits = download(pass.backend(),
                           detail::traced_forward(*model_, arranged(false), trace, pass).rows());
    if (info_.mirror) detail::average_into(logits, mirrored);
    if (twins) {
      drop_every_second(trace.embeddings);
      drop_every_second(trace.leaves);
    }
    std::vector<Prediction> predictions;
    for (Index n = 0; n < logits.extent(0); ++n) {
      Prediction& last = predictions.emplace_back(twins ? Prediction() : label_from(&logits(n, 0)));
      last.embedding.resize(static_cast<std::size_t>(detail::embedding_length(trace)));
      detail::join_embeddings(trace, n, last.embedding.data());
      for (auto const& leaves : trace.leaves) last.route.push_back(leaves(n));
    }
    return predictions;
  }

  static void drop_every_second(auto& notes) {
    for (std::size_t i = 1; i < notes.size() / 2; ++i) notes[i] = std::move(notes[2 * i]);
    notes.resize(notes.size() / 2);
  }

  [[nodiscard]] Prediction label_from(float const* logits) const {
    Guess const best = detail::guess_from({logits, info_.classes.size()});
    Prediction prediction{info_.classes.data()[best.label], best.score};
    for (std::size_t i = 0; i < info_.classes.size(); ++i)
      prediction.scores.push_back(best.score * std::exp(logits[i] - logits[best.label]));
    prediction.typicality = best.typicality;
    return prediction;
  }

  ModelInfo info_;
  std::shared_ptr<Layer<B> const> model_;
  /// Null for a model in memory, whose owner can still write its weights.
  std::shared_ptr<detail::KeptFilters<B>> filters_;
};

/// The predictions' embeddings as rows (n, length), such as match_to_gallery() takes.
[[nodiscard]] inline Tensor<float, 2> embeddings_of(std::vector<Prediction> const& predictions) {
  if (predictions.empty()) return {};
  Tensor<float, 2> rows({predictions.size(), predictions[0].embedding.size()});
  detail::require(
      rows.size() > 0,
      "the model has no Embedding layer and no Grassmann pooling, so it gives no embedding");
  for (float* next = rows.data(); auto const& one : predictions) {
    detail::require<ShapeError>(std::ssize(one.embedding) == rows.extent(1),
                                "embeddings_of: there are embeddings of length ", rows.extent(1),
                                " and ", one.embedding.size());
    next = std::copy(one.embedding.begin(), one.embedding.end(), next);
  }
  return rows;
}

}  // namespace ccnn

#ifdef CCNN_COMPILED_CPU
extern template class ccnn::Predictor<ccnn::Cpu>;
#endif
