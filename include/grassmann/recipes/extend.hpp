// Adds classes to a trained classifier from a few images of each. It needs none of the old images,
// and changes none of the old weights.
#pragma once

#include "ccnn/train/cached_layers.hpp"
#include "ccnn/train/detail/testing.hpp"
#include "ccnn/train/review.hpp"
#include "ccnn/train/trained_model.hpp"
#include "grassmann/io/load.hpp"
#include "grassmann/recipes/detail/new_weights.hpp"
#include "grassmann/recipes/options.hpp"

namespace grassmann {

/// How classes are added, and how their images are read.
struct ExtendOptions {
  /// Is added to the new classes' logits. Over 0 they are chosen more often, rightly or wrongly.
  double bias = 0;
  bool skip_bad_images = false;
  ccnn::ManifestOptions manifest{};
  ClassifyOptions::Maps maps{};  ///< For a model that takes feature maps.
  ccnn::CacheOptions cache{};    ///< For the features of the test images, if there are any.
  ccnn::Callbacks callbacks{};
};

/// If the data has test images, `test` is of them all, and these three are of a part.
struct ExtendResult : ccnn::TrainingResult {
  ccnn::Scores::Score old_classes_before{};  ///< By the model as it was.
  ccnn::Scores::Score old_classes{};
  ccnn::Scores::Score new_classes{};
  std::vector<std::string> added_classes{};
};

namespace detail {

/// A saved classifier, and the same with room for more classes.
template <Backend B>
class Extension {
 public:
  Extension(B& backend, ccnn::ModelFile& file, Index classes, ccnn::LayerFactory<B> const& factory)
      : backend_(backend),
        info_(file.info()),
        known_(std::ssize(info_.classes)),
        added_(classes - known_) {
    auto blueprint = file.blueprint();
    auto& parts = blueprint.parts;
    if (!parts.empty() && parts.back().name == "offsets") parts.pop_back();
    require_of_file(blueprint.kind == "Sequential" && parts.size() == 5 &&
                        parts[0].name == "features" && parts[4].name == "classify",
                    file.path(), "only a model from grassmann_classify can take more classes");
    auto const old = file.build(backend, factory);
    auto const* const classifier = &static_cast<ccnn::Sequential<B>&>(*old)["classify"];
    if (dynamic_cast<Classifier<B> const*>(classifier) != nullptr) {
      subspaces_ = parts[4].read<typename Classifier<B>::Options>();
      parts[4].options["classes"] = static_cast<double>(classes);
      blueprint.add_part("offsets", ccnn::detail::Shift<B>({classes}).blueprint());
    } else {
      require_of_file(
          dynamic_cast<ccnn::Linear<B> const*>(classifier) != nullptr &&
              std::ssize(info_.feature_mean) ==
                  parts[4].read<typename ccnn::Linear<B>::Options>().from,
          file.path(),
          "this model cannot take more classes; give one with the head gp, or with fc on a "
          "pretrained backbone a model.safetensors that has the metadata feature_mean");
      parts[4].options["to"] = static_cast<double>(classes);
    }
    require_of_file(old->output_shape(info_.sample_shape()).size() == known_, file.path(),
                    "the model does not give a score for each of its classes");
    net = std::make_shared<ccnn::Sequential<B>>(ccnn::Sequential<B>::rebuild(blueprint, factory));
    net->initialise(backend, 0);
    auto const parameters = net->parameters();
    for (auto const& kept : old->parameters()) {
      ccnn::assign(backend, parameters[kept.name].value.flat().slice(0, 0, kept.value.size()),
                   kept.value.flat());
    }
  }

  /// `images` are labelled from 0, and in order.
  void learn(ccnn::SampleSource const& source, ccnn::Selection const& images, double bias) {
    auto const pooling = net->part("features", "pooling");
    TrainingFeatures<B> const features{
        backend_, nullptr, [&](typename TrainingFeatures<B>::Visit const& visit) {
          for (int side = 0; side < (info_.mirror ? 2 : 1); ++side) {
            ccnn::Stream<B> batches(
                backend_, source, images,
                {.batch = inference_batch(source.shape()), .mirror = side == 1});
            visit_features<B>(backend_, batches, &pooling, visit);
          }
        }};
    auto const parameters = net->parameters();
    auto const weights = parameters["classify.weight"].value.flat();
    auto const biases = parameters[subspaces_ ? "offsets.shift" : "classify.bias"].value.flat();
    auto const rows = weights.reshaped(biases.size(), weights.size() / biases.size());
    auto const made = subspaces_
                          ? new_subspaces(*subspaces_, info_, added_, images.labels, features)
                          : new_directions(rows.slice(0, 0, known_), biases.slice(0, 0, known_),
                                           info_, added_, features);
    ccnn::assign(backend_, rows.slice(0, known_, added_).flat(), made.rows.view().flat());
    // Where rare classes were raised, the new ones keep up. A linear one has the mean bias already.
    auto const old = ccnn::download(backend_, biases.slice(0, 0, known_));
    for (Index label = 0; subspaces_ && label < known_; ++label)
      bias += std::max<double>(old(label), 0) / static_cast<double>(known_);
    ccnn::assign(backend_, biases.slice(0, known_, added_), made.biases + bias);
  }

  void test(ccnn::CachedLayers<B> const& cache, ccnn::Selection const& images,
            ExtendResult& result) const {
    result.test_guesses = cache.guesses(images);
    result.test = ccnn::score(labels_of(result.test_guesses), images);
    std::vector<float> only_known(static_cast<std::size_t>(known_ + added_), -1e30F);
    std::fill_n(only_known.begin(), known_, 0.0F);
    auto const before = cache.guesses(images, only_known);
    for (std::size_t n = 0; std::int32_t const label : images.labels) {
      auto const count = [&](ccnn::Scores::Score& score, ccnn::Guess guess) {
        score.right += guess.label == label ? 1 : 0;
        ++score.count;
      };
      count(label < known_ ? result.old_classes : result.new_classes, result.test_guesses[n]);
      if (label < known_) count(result.old_classes_before, before[n]);
      ++n;
    }
  }

  std::shared_ptr<ccnn::Sequential<B>> net;

 private:
  B& backend_;
  ccnn::ModelInfo info_;
  Index known_;
  Index added_;
  std::optional<typename Classifier<B>::Options> subspaces_;  ///< Or else the classifier is linear.
};

struct NewClasses {
  /// Its classes are the model's and then the others, and it trains on just those others.
  ccnn::Catalogue data;
  std::shared_ptr<ccnn::SampleSource const> source;
};

CCNN_API NewClasses read_new_classes(std::filesystem::path const& path,
                                     ccnn::ModelInfo const& model, ExtendOptions const& options);

}  // namespace detail

/// Adds the classes at `path` that the model lacks. `model` is a file from a training with the head
/// gp, or with fc on a pretrained backbone. `path` is class folders or a CSV manifest, or with
/// `options.maps.labels` an npy file. Its images in a val or test split are tested on.
template <Backend B>
[[nodiscard]] ccnn::TrainedModel<B, ExtendResult> extend_classifier(
    B& backend, std::filesystem::path const& model, std::filesystem::path const& path,
    ExtendOptions const& options = {},
    ccnn::LayerFactory<B> const& factory = grassmann::all_layers<B>()) {
  detail::require<ccnn::OptionError>(std::abs(options.bias) < 1e30,
                                     "`extend_bias`: it must be finite");
  ccnn::ModelFile file(model);
  auto info = file.info();
  auto const [data, samples] = detail::read_new_classes(path, info, options);
  ccnn::SampleSource const& source = *samples;
  auto const known = static_cast<std::int32_t>(info.classes.size());
  auto added = data.train;
  for (auto& label : added.labels) label -= known;
  detail::require<ShapeError>(source.shape()[2] == info.sample_shape()[3], "the model takes ",
                              info.sample_shape()[3], " channels, and the data has ",
                              source.shape()[2], info.maps ? "; check `channels_last`" : "");
  detail::Extension<B> extension(backend, file, std::ssize(data.classes), factory);
  extension.learn(source, added, options.bias);
  info.classes = data.classes;
  auto& ids = info.training_ids;
  ids.insert(ids.end(), data.training_ids.begin(), data.training_ids.end());
  std::sort(ids.begin(), ids.end());

  auto& net = *extension.net;
  ExtendResult result;
  result.parameters = net.parameters().element_count();
  result.multiply_adds = net.multiply_adds(info.sample_shape());
  result.added_classes.assign(data.classes.begin() + known, data.classes.end());
  detail::note_data(result, data);
  if (data.test.size() > 0) {
    detail::MirroredIf const images(info.mirror, source);
    ccnn::CachedLayers<B> cache(backend, net, images, options.cache, options.callbacks);
    cache.cache_first(1);
    extension.test(cache, data.test, result);
  }
  result.review = detail::review_with(result, data, info.maps ? nullptr : samples);
  return {backend, extension.net, std::move(info), std::move(result)};
}

}  // namespace grassmann

#ifndef CCNN_COMPILED
#include "grassmann/recipes/detail/extend-inl.hpp"
#endif
