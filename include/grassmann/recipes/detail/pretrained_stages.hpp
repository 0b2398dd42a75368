// The stages of a training on a pretrained backbone.
#pragma once

#include "grassmann/recipes/detail/classifier_network.hpp"

namespace grassmann::detail {

/// Of a classifier's layers, so many lead up to each of these.
inline constexpr Index through_backbone = 1;
inline constexpr Index through_pooling = 2;

/// The stages refer to this, so it must outlive them.
template <Backend B>
class PretrainedStages {
 public:
  PretrainedStages(B& backend, ccnn::Collective<B>* processes, ClassifierNetwork<B> const& model,
                   HeadInfo const& kind, ccnn::CachedLayers<B>& cache, ccnn::Selection const& train,
                   ClassifyOptions const& options)
      : backend_(backend),
        processes_(processes),
        head_(model.head),
        net_(*model.net),
        cache_(cache),
        train_(train),
        options_(options),
        batch_(options.training.batch.value_or(32)),
        epoch_(divide_up(train.size(), batch_)),
        head_steps_(step_count(options.training, epoch_, kind.epochs, 300)),
        head_rate_(first_rate(options.training, kind.rate)) {}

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

  /// The whole network trains, on images streamed from disk.
  [[nodiscard]] ccnn::Stage<B> fine_tuning() {
    // Batch norm over fewer images takes out much of what tells them apart, which inference leaves
    // in. A smaller batch also takes more and noisier steps.
    constexpr Index least_for_statistics = 16;
    double const usual_rate = (options_.training.recipe == ccnn::Recipe::paper ? 1e-3 : 1e-4) *
                              std::min(static_cast<double>(batch_) / least_for_statistics, 1.0);
    auto stage = next_stage(options_.finetune_epochs.value_or(3) * epoch_,
                            options_.finetune_rate.value_or(usual_rate), head_.loss);
    stage.on_entry = [this](bool /*resumed*/) {
      cache_.cache_first(0);
      net_["features"].keep_statistics(batch_ < least_for_statistics);
    };
    return stage;
  }

  /// The classifier trains under the head's final loss, on what the tuned network pools.
  [[nodiscard]] ccnn::Stage<B> classifier_alone() {
    auto stage = next_stage(head_steps_, head_rate_, head_.final_loss);
    stage.network = &after_pooling_;
    stage.on_entry = [this](bool /*resumed*/) { cache_.cache_first(through_pooling); };
    return stage;
  }

 private:
  ccnn::Stage<B> next_stage(Index steps, double rate, ccnn::Loss<B> const& loss) {
    auto const batches = [this] {
      return cache_.batches(
          train_, {.batch = batch_, .shuffle = true, .flip = true, .seed = options_.training.seed});
    };
    Index const first = std::exchange(steps_so_far_, steps_so_far_ + steps);
    return {steps, batches, optimiser_for(options_.training, rate, first, steps), loss};
  }

  /// What the cache gives, through these layers if there are any.
  TrainingFeatures<B> features_after(ccnn::Layer<B> const* layers) const {
    return {backend_, processes_, [this, layers](typename TrainingFeatures<B>::Visit const& visit) {
              auto const batches = cache_.batches_in_order(train_);
              for (Index step = 0; step < batches->steps_per_epoch(); ++step) {
                auto batch = batches->batch(step);
                auto pass = ccnn::inference_pass(backend_, batch);
                if (layers != nullptr) batch.images = layers->forward(batch.images, pass);
                visit(batch, pass);
              }
            }};
  }

  B& backend_;
  ccnn::Collective<B>* processes_;
  Head<B> const& head_;
  ccnn::Sequential<B>& net_;
  ccnn::CachedLayers<B>& cache_;
  ccnn::Selection const& train_;
  ClassifyOptions const& options_;
  Index batch_;
  Index epoch_;
  Index head_steps_;
  double head_rate_;
  Index steps_so_far_ = 0;
  ccnn::Sequential<B> after_backbone_ = net_.part("pooling", "classify");
  ccnn::Sequential<B> after_pooling_ = net_.part("embedding", "classify");
};

}  // namespace grassmann::detail
