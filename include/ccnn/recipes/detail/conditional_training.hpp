// The stages of a conditional model's training, and its test.
#pragma once

#include "ccnn/recipes/detail/statistics.hpp"
#include "ccnn/recipes/models/kind.hpp"
#include "ccnn/train/detail/class_offsets.hpp"
#include "ccnn/train/detail/testing.hpp"
#include "ccnn/train/trainer.hpp"
#include "ccnn/tree/forest.hpp"
#include "ccnn/tree/mirror_split.hpp"

namespace ccnn::detail {

/// The trees of a model. It owns whatever their layers refer to.
template <Backend B>
struct Trees {
  Forest<B> forest;
  std::vector<ConditionalModel<B>> models{};  ///< Their networks are in the forest.
  std::vector<MirrorSplit<B>*> mirrors{};     ///< One for each, or null.

  /// A single tree is saved as itself.
  [[nodiscard]] Layer<B>& whole() { return forest.size() > 1 ? forest : forest.tree(0); }

  /// Takes the model's network, behind a MirrorSplit if the plan has one.
  void add(ConditionalModel<B> model, ConditionalPlan const& plan) {
    auto network = std::move(model.network);
    mirrors.push_back(nullptr);
    if (plan.mirror == Mirror::split) {
      auto both = std::make_unique<Sequential<B>>();
      mirrors.back() =
          &both->add("mirror", MirrorSplit<B>({plan.shape.image, plan.shape.split.noise}));
      both->add("network", std::move(network));
      network = std::move(both);
    }
    forest.add(std::move(network));
    models.push_back(std::move(model));
  }

  void finish(B& backend) {
    for (auto const& model : models) {
      if (model.finish) model.finish();
    }
    whole().fold(backend);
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
    for (Index tree = 0; tree < trees.forest.size(); ++tree) {
      auto const& model = trees.models.data()[tree];
      Stage<B> stage{.steps = plan.steps_before_branching,
                     .batches =
                         [this] {
                           return std::make_unique<Loader<B>>(backend, data.train, plan.loader(),
                                                              processes);
                         },
                     .optimiser = plan.optimiser(tree * plan.steps, plan.steps),
                     .network = &trees.forest.tree(tree),
                     .on_entry = [this, tree](bool resumed) { start(tree, resumed); },
                     .before_epoch = model.before_epoch};
      if (plan.shape.cosine) use_cosine_loss(stage);
      all.push_back(stage);
      stage.steps = plan.steps - plan.steps_before_branching;
      stage.on_entry = [this, tree](bool resumed) {
        if (!resumed) branch(tree);
      };
      all.push_back(stage);
    }
    return all;
  }

  void use_cosine_loss(Stage<B>& stage) const {
    using Scores = In<B, float, 4>;
    using Labels = In<B, std::int32_t, 1>;
    if (!plan.pairs) {
      stage.loss = [](Scores logits, Labels labels, Pass<B>& pass) {
        constexpr double margin = 0.2 * typename CosineLogits<B>::Options().scale;
        return margin_cross_entropy(logits, labels, margin, pass);
      };
      return;
    }
    // A pair's own label says little, so the rest of the batch serves as other people too.
    auto* const verifier = dynamic_cast<Sequential<B>*>(stage.network);
    require(verifier != nullptr, "for pairs, a model's network must come from request.whole()");
    stage.trained = verifier;
    stage.network = &(*verifier)["faces"];
    stage.loss = [&cosine = (*verifier)["cosine"]](Scores pairs, Labels labels,
                                                   Pass<B>& pass) -> Scores {
      constexpr double scale = 5;
      auto const of_logits = cross_entropy(cosine.forward(pairs, pass), labels, pass);
      auto const own = cosine.backward_to_input(of_logits, pass);
      auto const both = pass.template take<float>(pairs.shape());
      assign(pass.backend(), both, own + contrastive_loss(pairs, labels, scale, pass));
      return both;
    };
  }

  void start(Index tree, bool resumed) const {
    if (auto* const mirror = trees.mirrors.data()[tree]; mirror != nullptr && !resumed)
      with_sample(tree, [&](Batch<B> const& sample) { mirror->fit(backend, sample.images); });
    if (auto const& own = trees.models.data()[tree].start) own(resumed);
  }

  void branch(Index tree) const {
    auto const& own = trees.models.data()[tree].branch;
    if (!own) return;
    with_sample(tree, [&](Batch<B> const& sample) {
      auto pass = inference_pass(backend, sample);
      auto const images = sample.images.slice(3, 0, plan.shape.image[2]);
      auto const* const mirror = trees.mirrors.data()[tree];
      own(mirror != nullptr ? mirror->forward(images, pass) : images, sample.labels);
    });
  }

  /// Every process takes the same sample, and so finds the same hyperplanes.
  void with_sample(Index tree, auto const& use) const {
    Loader<B> loader(backend, data.train,
                     {.batch = 2000, .shuffle = true, .seed = plan.seed, .turn = plan.turn});
    use(loader.batch(tree * plan.steps * loader.steps_per_epoch()));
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
