// The stages of a training on a pretrained backbone.
#pragma once

#include "grassmann/recipes/detail/fine_tuning.hpp"

namespace grassmann::detail {

/// Of a classifier's layers, so many lead up to each of these.
inline constexpr Index through_backbone = 1;
inline constexpr Index through_pooling = 2;

/// The stages refer to this, so it must outlive them.
template <Backend B>
class PretrainedStages {
 public:
  PretrainedStages(B& backend, ccnn::Collective<B>* processes, ClassifierNetwork<B> const& model,
                   HeadInfo const& kind, ccnn::SampleSource const& images,
                   ccnn::Catalogue const& data, ClassifyOptions const& options,
                   ClassOffsets<ccnn::Catalogue>* offsets)
      : backend_(backend),
        processes_(processes),
        head_(model.head),
        net_(*model.net),
        images_(images),
        data_(data),
        options_(options),
        offsets_(offsets),
        cache_(backend, net_, images, options.cache, options.callbacks, processes),
        batch_(options.training.batch.value_or(32)),
        epoch_(divide_up(data.train.size(), batch_)),
        head_steps_(step_count(options.training, epoch_, kind.epochs, 300)),
        head_rate_(first_rate(options.training, model.head.rate.value_or(kind.rate))) {}

  [[nodiscard]] std::vector<ccnn::Stage<B>> all(ccnn::Trainer<B>& trainer,
                                                ccnn::BackboneInfo const& backbone) {
    std::vector<ccnn::Stage<B>> stages{head_alone()};
    if (!options_.finetune) return stages;
    stages.back().on_exit = [this, &trainer] {
      trainer.note("frozen accuracy") = cache_.test(data_.test, offsets()).overall.accuracy();
    };
    stages.push_back(fine_tuning(first_to_thaw(backbone)));
    if (head_.final_loss) stages.push_back(classifier_alone());
    return stages;
  }

  /// The guesses of the network as the last stage left it.
  [[nodiscard]] std::vector<ccnn::Guess> guesses(ccnn::Selection const& set,
                                                 std::span<float const> offsets = {}) const {
    return (thawed_cache_ ? *thawed_cache_ : cache_).guesses(set, offsets);
  }

  /// What is to be added to its logits.
  [[nodiscard]] std::vector<float> offsets() const {
    if (offsets_ == nullptr) return {};
    return offsets_->of([this](ccnn::Selection const& set) { return guesses(set); });
  }

  /// Of what the classifier reads, over some of the training images.
  [[nodiscard]] std::vector<float> feature_mean() const {
    auto const& cache = thawed_cache_ ? *thawed_cache_ : cache_;
    auto const layers = cache.rest(thawed_cache_ ? "thawed" : "embedding");
    auto const batches = cache.batches_in_order(evenly_spaced(data_.train, 2000));
    auto const rows = collect(backend_, *batches, [&](auto const& batch, ccnn::Pass<B>& pass) {
      auto const features = layers.forward(batch.images, pass);
      return ccnn::download(
          backend_, (thawed_cache_ ? net_["pooling"].forward(features, pass) : features).rows());
    });
    std::vector<float> mean(static_cast<std::size_t>(rows.extent(1)));
    for (Index i = 0; i < rows.size(); ++i)
      mean.data()[i % rows.extent(1)] += rows.data()[i] / static_cast<float>(rows.extent(0));
    return mean;
  }

  /// Gives the backbone's maps.
  [[nodiscard]] ccnn::CachedLayers<B> const& cached_maps() {
    cache_.cache_first(through_backbone);
    return cache_;
  }

 private:
  /// The head starts from the data, and trains on cached features. A pooling that learns nothing is
  /// cached too.
  [[nodiscard]] ccnn::Stage<B> head_alone() {
    bool const fixed =
        options_.head.fixed_projection || net_["pooling"].parameters().trainable().size() == 0;
    auto stage = next_stage(head_steps_, head_rate_,
                            head_.final_loss && !options_.finetune ? head_.final_loss : head_.loss);
    stage.network = fixed ? &after_pooling_ : &after_backbone_;
    stage.on_entry = [this, fixed](bool resumed) {
      cache_.cache_first(through_backbone);
      if (!resumed && head_.start_pooling) head_.start_pooling(features_after(nullptr));
      if (fixed) cache_.cache_first(through_pooling);
      if (resumed || !head_.start_classifier) return;
      auto const pooling = cache_.rest("embedding");
      head_.start_classifier(features_after(&pooling));
    };
    return stage;
  }

  /// All the layers, if the backbone ends before the usual one.
  [[nodiscard]] std::string first_to_thaw(ccnn::BackboneInfo const& backbone) const {
    if (!options_.finetune_from.empty()) return options_.finetune_from;
    auto const names = static_cast<ccnn::Sequential<B> const&>(net_["features"]).names();
    return std::count(names.begin(), names.end(), backbone.finetune_from) > 0
               ? backbone.finetune_from
               : "";
  }

  /// The head and the backbone's layers from `first` on train, on crops of what the others give.
  [[nodiscard]] ccnn::Stage<B> fine_tuning(std::string const& first) {
    // A small set needs more steps than full batches give it, and its short last batch is noisy.
    Index const batch =
        options_.training.batch.value_or(std::clamp<Index>(data_.train.size() / 25, 4, 32));
    Index const epoch = divide_up(data_.train.size(), batch);
    // A smaller batch takes more and noisier steps.
    double const damping = std::sqrt(std::min(static_cast<double>(batch) / 32, 1.0));
    double const rate = options_.finetune_rate.value_or(
        (options_.training.recipe == ccnn::Recipe::paper ? 1e-3 : 5e-4) * damping);
    double const head_rate = std::max(head_rate_ * damping / 3, 2 * rate);
    Index const steps = options_.finetune_epochs.value_or(usual_finetune_epochs) * epoch;
    thawed_ = std::make_unique<ThawedNetwork<B>>(backend_, net_, first);
    Shape<3> const image = images_.shape();
    double const window = thawed_->window({1, image[0], image[1], image[2]}, 0.78);

    auto stage = next_stage(steps, head_rate, head_.loss, steps / 10);
    stage.batches = [this, batch, window] {
      return thawed_cache_->batches(data_.train, shuffled(batch, window));
    };
    after_frozen_ = thawed_->net.part("thawed", "head");
    stage.network = &after_frozen_;
    stage.trained = &net_;
    stage.rate_factors = {{"features", head_rate > 0 ? rate / head_rate : 0}};
    stage.on_entry = [this](bool /*resumed*/) {
      cache_.cache_first(0);
      thawed_->start();
      thawed_cache_ = std::make_unique<ccnn::CachedLayers<B>>(
          backend_, thawed_->net, images_, options_.cache, options_.callbacks, processes_);
      thawed_cache_->cache_first(1);
    };
    stage.on_exit = [this] { net_["features"].thaw(); };
    if (data_.validation.size() == 0) return stage;
    stage.validate = [this] {
      auto const scores = thawed_cache_->test(data_.validation, offsets());
      return options_.training.balances_classes() ? scores.mean_class_accuracy()
                                                  : scores.overall.accuracy();
    };
    stage.validate_every = epoch;
    return stage;
  }

  /// The classifier trains under the head's final loss, on what the tuned network pools.
  [[nodiscard]] ccnn::Stage<B> classifier_alone() {
    auto stage = next_stage(head_steps_, head_rate_, head_.final_loss);
    stage.network = &after_pooling_;
    stage.on_entry = [this](bool /*resumed*/) {
      thawed_cache_.reset();
      cache_.cache_first(through_pooling);
    };
    return stage;
  }

  [[nodiscard]] ccnn::LoaderOptions shuffled(Index batch, double window = 1) const {
    return {.batch = batch,
            .shuffle = true,
            .flip = true,
            .seed = options_.training.seed,
            .window = window,
            .balance = options_.training.balances_classes()};
  }

  ccnn::Stage<B> next_stage(Index steps, double rate, ccnn::Loss<B> const& loss,
                            Index warm_up = 0) {
    auto const batches = [this] { return cache_.batches(data_.train, shuffled(batch_)); };
    Index const first = std::exchange(steps_so_far_, steps_so_far_ + steps);
    return {steps, batches, optimiser_for(options_.training, rate, first, steps, warm_up), loss};
  }

  /// What the cache gives, through these layers if there are any.
  TrainingFeatures<B> features_after(ccnn::Layer<B> const* layers) const {
    return {backend_, processes_, [this, layers](typename TrainingFeatures<B>::Visit const& visit) {
              visit_features(backend_, *cache_.batches_in_order(data_.train), layers, visit);
            }};
  }

  B& backend_;
  ccnn::Collective<B>* processes_;
  Head<B> const& head_;
  ccnn::Sequential<B>& net_;
  ccnn::SampleSource const& images_;
  ccnn::Catalogue const& data_;
  ClassifyOptions const& options_;
  ClassOffsets<ccnn::Catalogue>* offsets_;  ///< Null unless the classes are to count the same.
  ccnn::CachedLayers<B> cache_;
  Index batch_;
  Index epoch_;
  Index head_steps_;
  double head_rate_;
  Index steps_so_far_ = 0;
  ccnn::Sequential<B> after_backbone_ = net_.part("pooling", "classify");
  ccnn::Sequential<B> after_pooling_ = net_.part("embedding", "classify");

  // These serve fine-tuning.
  std::unique_ptr<ThawedNetwork<B>> thawed_;
  std::unique_ptr<ccnn::CachedLayers<B>> thawed_cache_;
  ccnn::Sequential<B> after_frozen_;
};

}  // namespace grassmann::detail
