// Trains the conditional CNN, or one of its plain baselines, and tests it.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "ccnn/ccnn.hpp"
#include "support/training_result.hpp"

namespace examples {

struct Identify {
  struct Result {
    TrainingResult training;
    std::vector<double> leaf_share;
  };

  TrainingOptions options;
  std::string model_name = "ccnn";
  std::string recipe = "tuned";
  int depth = 3;
  std::optional<double> beta;
  ccnn::Dataset data;

  template <ccnn::Backend B>
  Result run(B& backend) const {
    return recipe == "paper" ? train_as_in_paper(backend) : train_by_growing(backend);
  }

 private:
  /// The default: train one branch as a plain network, copy it into every node, split each node's
  /// samples along their first principal direction, and train on.
  template <ccnn::Backend B>
  Result train_by_growing(B& backend) const {
    auto shape = network();
    shape.head_dropout = options.dropout.value_or(0.2);
    shape.split.beta = beta.value_or(0);
    ccnn::ConditionalCnn<B> model(shape);
    model.initialise(backend, options.seed);

    // A small data set is seen many times over, and needs its images jittered.
    Index const shift = data.train.size() < 20000 ? shape.image[0] / 16 : 0;
    ccnn::Loader<B> loader(backend, data.train,
                           {.batch = options.batch.value_or(128),
                            .shuffle = true,
                            .shift = shift,
                            .seed = options.seed});
    Index const steps = options.step_count(loader.steps_per_epoch(), 10, 2000);
    ccnn::AdamOptions const adam{
        .rate = ccnn::Schedule::linear(options.rate.value_or(3e-3), 0, steps),
        .decay = options.decay.value_or(0.05)};
    Progress progress(steps);

    model.tree().train_one_branch();
    train(backend, model, ccnn::Adam(backend, model.parameters(), adam), loader, 0, steps / 4,
          progress);
    ccnn::Loader<B> sample(backend, data.train,
                           {.batch = 2000, .shuffle = true, .seed = options.seed});
    model.tree().grow(backend, sample.batch(0).images);
    train(backend, model, ccnn::Adam(backend, model.parameters(), adam), loader, steps / 4, steps,
          progress);
    return test(backend, model, progress);
  }

  /// The whole tree from scratch, with the node losses. The paper gives no rate, decay or length.
  template <ccnn::Backend B>
  Result train_as_in_paper(B& backend) const {
    auto shape = network();
    shape.conv_dropout = shape.head_dropout = shape.hidden_dropout = options.dropout.value_or(0.5);
    shape.split.beta = beta.value_or(5);
    ccnn::ConditionalCnn<B> model(shape);
    ccnn::initialise_as_in_paper(backend, model, options.seed);

    ccnn::Loader<B> loader(
        backend, data.train,
        {.batch = options.batch.value_or(1000), .shuffle = true, .seed = options.seed});
    Index const steps = options.step_count(loader.steps_per_epoch(), 20, 1500);
    auto const batch =
        static_cast<double>(std::min(options.batch.value_or(1000), data.train.size()));
    double const rate = options.rate.value_or(0.3 * std::min(1.0, batch / 1000));
    ccnn::SgdOptions const sgd{.rate = ccnn::Schedule::linear(rate, 0, steps),
                               .momentum = ccnn::Schedule::linear(0.5, 0.9, 50),
                               .decay = options.decay.value_or(5e-4)};
    Progress progress(steps);
    train(backend, model, ccnn::Sgd(backend, model.parameters(), sgd), loader, 0, steps, progress);
    return test(backend, model, progress);
  }

  [[nodiscard]] ccnn::ConditionalCnnOptions network() const {
    ccnn::ConditionalCnnOptions shape{.image = data.train.image_shape(),
                                      .classes = std::ssize(data.classes),
                                      .depth = model_name == "ccnn" ? depth : 1};
    if (model_name == "cnn40") shape.filters = {20, 40, 160};
    return shape;
  }

  template <ccnn::Backend B>
  static void train(B& backend, ccnn::Layer<B>& model, ccnn::Optimiser<B>&& optimiser,
                    ccnn::Loader<B>& loader, Index first, Index end, Progress& progress) {
    for (Index step = first; step < end; ++step) {
      auto const batch = loader.batch(step);
      auto pass = ccnn::training_pass(backend, batch);
      auto const logits = model.forward(batch.images, pass);
      model.backward(ccnn::cross_entropy(logits, batch.labels, pass), pass);
      optimiser.step(pass);
      progress.finish_step(pass.loss());
    }
  }

  template <ccnn::Backend B>
  Result test(B& backend, ccnn::ConditionalCnn<B>& model, Progress const& progress) const {
    auto const leaves = ccnn::for_all_images(backend, data.test, [&](auto images, auto& pass) {
      return model.tree().leaves(images, pass);
    });
    Result result{assess(backend, model, data, progress), {}};
    for (int leaf = 0; leaf < model.tree().leaf_count(); ++leaf) {
      result.leaf_share.push_back(
          static_cast<double>(std::count(leaves.begin(), leaves.end(), leaf)) /
          static_cast<double>(leaves.size()));
    }
    return result;
  }
};

}  // namespace examples
