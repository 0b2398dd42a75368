// The stages of a conditional model's training, and its test.
#pragma once

#include "ccnn/recipes/detail/statistics.hpp"
#include "ccnn/recipes/models/kind.hpp"
#include "ccnn/train/detail/class_offsets.hpp"
#include "ccnn/train/detail/testing.hpp"
#include "ccnn/train/trainer.hpp"
#include "ccnn/tree/forest.hpp"

namespace ccnn::detail {

/// The trees of a model. It owns whatever their layers refer to.
template <Backend B>
struct Trees {
  Forest<B> forest;
  std::vector<ConditionalModel<B>> models{};  ///< Their networks are in the forest.

  /// A single tree is saved as itself.
  [[nodiscard]] Layer<B>& whole() { return forest.size() > 1 ? forest : forest.tree(0); }

  void finish() const {
    for (auto const& model : models) {
      if (model.finish) model.finish();
    }
  }

  void use(ImageSet const& set) const {
    for (auto const& model : models) {
      if (model.use) model.use(set);
    }
  }
};

template <Backend B>
struct ConditionalTraining {
  B& backend;
  Collective<B>* processes;
  Dataset const& data;
  ConditionalPlan const& plan;
  Trees<B>& trees;

  /// The trees train one after another, each in two stages under one falling rate.
  [[nodiscard]] std::vector<Stage<B>> stages() const {
    std::vector<Stage<B>> all;
    for (Index tree = 0; auto const& model : trees.models) {
      Index const first = tree * plan.steps;
      Stage<B> stage{.steps = plan.steps_before_branching,
                     .batches =
                         [this] {
                           return std::make_unique<Loader<B>>(backend, data.train, plan.loader(),
                                                              processes);
                         },
                     .optimiser = plan.optimiser(first, plan.steps),
                     .network = &trees.forest.tree(tree++),
                     .on_entry = model.start,
                     .before_epoch = model.before_epoch};
      all.push_back(stage);
      stage.steps = plan.steps - plan.steps_before_branching;
      stage.on_entry = [this, &model, first](bool resumed) {
        if (!resumed && model.branch) branch(model, first);
      };
      all.push_back(stage);
    }
    return all;
  }

  /// Every process takes the same sample, and so finds the same hyperplanes.
  void branch(ConditionalModel<B> const& model, Index epoch) const {
    Loader<B> loader(backend, data.train,
                     {.batch = 2000, .shuffle = true, .seed = plan.seed, .turn = plan.turn});
    auto const sample = loader.batch(epoch * loader.steps_per_epoch());
    model.branch(sample.images.slice(3, 0, plan.shape.image[2]), sample.labels);
  }

  void add(ClassOffsets<Dataset> needed) const {
    auto const offsets =
        needed.of([&](ImageSet const& set) { return infer_on(trees.whole(), set).guesses; });
    if (offsets.empty()) return;
    auto const there = upload(backend, view_of(offsets));
    for (auto const& bias : trees.whole().parameters().named("logits.bias"))
      assign(backend, bias.value.flat(), bias.value.flat() + there);
  }

  void test(ConditionalResult& result, ModelInfo& info) const {
    for (Index i = 0; trees.forest.size() > 1 && i < trees.forest.size(); ++i) {
      require_alive(data.train, [&](ImageSet const& set) {
        return infer_on(trees.forest.tree(i), set).guesses;
      });
    }
    double ms = 0;
    if (data.test.size() > 0) result.test_images = infer_on(trees.whole(), data.test, &ms);
    note_tests(result, info, data, [&](ImageSet const& set) {
      return &set == &data.test ? test_guesses(trees.whole(), result.test_images)
                                : infer_on(trees.whole(), set).guesses;
    });
    if (data.test.size() == 0) return;
    result.ms_per_image = ms / static_cast<double>(data.test.size() * (plan.pairs ? 2 : 1));
    result.routing = routing_of(result.test_images, data.test, plan.leaves(), plan.pairs);
    for (Index i = 0; trees.forest.size() > 1 && i < trees.forest.size(); ++i) {
      Layer<B> const& tree = trees.forest.tree(i);
      auto const guesses = test_guesses(tree, infer_on(tree, data.test));
      result.accuracy_by_tree.push_back(score(labels_of(guesses), data.test).overall.accuracy());
    }
  }

  /// By the logits, or for people who were not trained on by the nearest image of the gallery.
  [[nodiscard]] std::vector<Guess> test_guesses(Layer<B> const& model,
                                                Description const& found) const {
    if (data.gallery.size() == 0) return found.guesses;
    auto const gallery = infer_on(model, data.gallery);
    std::vector<Guess> identities;
    for (auto const match : match_to_gallery(backend, found.embeddings, gallery.embeddings))
      identities.push_back({data.gallery.labels.data()[match.row], match.cosine});
    return identities;
  }

  [[nodiscard]] Description infer_on(Layer<B> const& model, ImageSet const& set,
                                     double* ms = nullptr) const {
    trees.use(set);
    Loader<B> loader(backend, set, {.batch = samples_that_fit(set.image_shape(), 250)}, processes);
    Stopwatch watch;
    constexpr Index most_kept_logits = 1 << 22;
    bool const keeps_logits = plan.pairs || set.size() * plan.shape.classes <= most_kept_logits;
    auto description = describe(backend, model, loader, keeps_logits);
    if (ms != nullptr) *ms = watch.lap();
    return description;
  }
};

}  // namespace ccnn::detail
