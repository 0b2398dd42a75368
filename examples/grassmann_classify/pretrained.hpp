// Trains a head on a frozen pretrained backbone, whose features are cached, and then if asked
// fine-tunes the whole network on images streamed from disk.
#pragma once

#include "ccnn/io/pretrained.hpp"
#include "grassmann_classify/cached_stages.hpp"
#include "grassmann_classify/classify.hpp"
#include "grassmann_classify/export.hpp"

namespace examples {

struct Pretrained {
  using Result = ClassifyResult;

  ClassifyOptions options;
  std::string weights;
  std::string layer;
  bool fixed_projection = false;
  bool finetune = false;
  Index finetune_epochs = 3;
  std::optional<double> finetune_rate;
  std::filesystem::path cache;
  std::filesystem::path export_folder;
  int readers = 1;
  ccnn::Catalogue data;
  std::unique_ptr<ccnn::SampleSource> images;

  template <ccnn::Backend B>
  Result run(B& backend, ccnn::Collective<B>* processes) const {
    TrainingOptions const& given = options.training;
    auto backbone = ccnn::load_backbone(backend, weights, layer);
    auto const map = backbone.output_shape({1, options.format.size, options.format.size, 3});
    Head<B> head(options.head, map, std::ssize(data.classes), /*small=*/false);
    static_cast<void>(head.pooling.output_shape(map));
    auto net = assemble(std::move(backbone), head, given.dropout.value_or(0));
    net.initialise(backend, given.seed);

    ccnn::LoaderOptions const shuffled{
        .batch = given.batch.value_or(32), .shuffle = true, .flip = true, .seed = given.seed};
    Index const epoch = ccnn::detail::divide_up(data.train.size(), shuffled.batch);
    // Improved bilinear pooling is fine-tuned under a softmax, and ends with SVMs.
    bool const ends_with_svms = finetune && options.head.kind == "ibp";
    bool const hinge = options.head.kind == "lrbp" || (options.head.kind == "ibp" && !finetune);
    Index const head_end = given.step_count(epoch, options.head.kind == "lrbp" ? 40 : 10, 300);
    Index const finetune_end = head_end + (finetune ? finetune_epochs * epoch : 0);
    Index const end = finetune_end + (ends_with_svms ? head_end : 0);

    Training<B> run(backend, net, {data.classes, options.format, false, true}, given.out, end);
    CachedStages<B> stages(backend, processes, net, *images, cache, readers);
    auto const train_rest = [&](double rate, bool with_hinge, Index first, Index last) {
      auto part = stages.rest();
      auto loader = stages.stream(data.train, shuffled);
      train(backend, run, part, *options.optimiser(backend, part, rate, first, last), loader,
            with_hinge ? Loss::hinge : Loss::softmax, last);
    };

    if (run.step() <= head_end) {
      stages.freeze_next();
      if (run.step() == 0) start_projection(backend, stages, head, map[3]);
      if (fixed_projection || net["pooling"].parameters().trainable().size() == 0)
        stages.freeze_next();
      if (run.step() == 0) start_classifier(backend, stages, head);
      train_rest(head_rate(), hinge, 0, head_end);
      if (finetune) run.note("frozen accuracy") = stages.test(data.test).overall.accuracy();
    }
    if (finetune) {
      stages.thaw();
      net["features"].keep_statistics(shuffled.batch < least_for_statistics);
      train_rest(finetune_rate.value_or(usual_finetune_rate(shuffled.batch)), hinge, head_end,
                 finetune_end);
    }
    if (ends_with_svms) {
      stages.freeze_next();
      stages.freeze_next();
      train_rest(head_rate(), true, finetune_end, end);
    }

    Result result = finish(run, net, options.format);
    if (options.head.kind == "lrbp") result.features = head.channels * head.channels;
    if (finetune) result.frozen_accuracy = run.note("frozen accuracy");
    result.training.test = stages.test(data.test);
    if (data.validation.size() > 0)
      result.training.validation_accuracy = stages.test(data.validation).overall.accuracy();
    if (!export_folder.empty()) {
      stages.thaw();
      stages.freeze_next();
      export_subspaces(backend, stages, head, data.test, export_folder);
    }
    return result;
  }

 private:
  /// Batch norm over fewer images takes out much of what tells them apart, which inference leaves
  /// in.
  static constexpr Index least_for_statistics = 16;

  /// A smaller batch takes more and noisier steps.
  [[nodiscard]] double usual_finetune_rate(Index batch) const {
    double const share = std::min(static_cast<double>(batch) / least_for_statistics, 1.0);
    return (options.head.recipe == "paper" ? 1e-3 : 1e-4) * share;
  }

  /// Chosen on a validation split of CUB; see docs/results.md.
  [[nodiscard]] double head_rate() const {
    std::map<std::string, double> const tuned{{"gp", 3e-3},     {"fc", 0.1},      {"fbp", 3e-2},
                                              {"cbp-rm", 3e-2}, {"cbp-ts", 3e-2}, {"lrbp", 6e-2},
                                              {"ibp", 3e-3},    {"isqrt", 3e-4}};
    return options.training.rate.value_or(
        options.head.recipe == "paper" ? 0.1 : tuned.at(options.head.kind));
  }

  /// Calls add(batch, pass) on each batch of this process's training images.
  template <ccnn::Backend B>
  void visit_training_images(B& backend, CachedStages<B> const& stages, auto const& add) const {
    auto loader = stages.stream_for_inference(data.train);
    for (Index step = 0; step < loader.steps_per_epoch(); ++step) {
      auto const batch = loader.batch(step);
      auto pass = ccnn::inference_pass(backend, batch);
      add(batch, pass);
    }
  }

  template <ccnn::Backend B>
  void start_projection(B& backend, CachedStages<B> const& stages, Head<B>& head,
                        Index channels) const {
    char const* const usual = options.head.through_svd() ? "random" : "pca";
    if (head.projection == nullptr || options.head.projection_start.value_or(usual) != "pca")
      return;
    ccnn::Sequential<B> before;
    if (options.head.kind == "lrbp") before.add("root", grassmann::SignedSqrt<B>());
    before.initialise(backend, 0);
    grassmann::SecondMoments<B> moments(backend, channels);
    visit_training_images(backend, stages, [&](auto const& batch, auto& pass) {
      moments.add(grassmann::as_maps(before.forward(batch.images, pass)));
    });
    auto const directions = moments.top(head.channels, stages.processes());
    head.projection->start_from(backend, directions);
  }

  template <ccnn::Backend B>
  void start_classifier(B& backend, CachedStages<B> const& stages, Head<B>& head) const {
    if (head.subspaces == nullptr || options.head.classifier_start == "random") return;
    auto const pooling = stages.rest("embedding");
    grassmann::SecondMoments<B> moments(backend, head.channels, std::ssize(data.classes));
    visit_training_images(backend, stages, [&](auto const& batch, auto& pass) {
      moments.add(grassmann::as_bases(pooling.forward(batch.images, pass)), batch.labels);
    });
    auto const centres = moments.top(head.rank, stages.processes());
    head.subspaces->start_from(backend, centres);
  }
};

}  // namespace examples
