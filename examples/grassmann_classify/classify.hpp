// Trains a head under Grassmann pooling or one of its baselines, and tests it. What the two ways of
// doing so share: from scratch on the small backbone, and on a pretrained one.
#pragma once

#include <memory>
#include <string>

#include "ccnn/io/catalogue.hpp"
#include "ccnn/io/stream.hpp"
#include "grassmann_classify/heads.hpp"
#include "support/training.hpp"

namespace examples {

struct ClassifyResult {
  TrainingResult training;
  Index features = 0;         ///< That the classifier reads.
  Index head_parameters = 0;  ///< After the backbone.
  Index head_multiply_adds = 0;
  std::optional<double> frozen_accuracy{};
};

struct ClassifyOptions {
  TrainingOptions training;
  HeadOptions head;
  ccnn::ImageFormat format;

  /// The paper's SGD, or Adam. The rate falls linearly to 0 over the steps from `first` to `end`.
  template <ccnn::Backend B>
  std::unique_ptr<ccnn::Optimiser<B>> optimiser(B& backend, ccnn::Layer<B>& part, double rate,
                                                Index first, Index end) const {
    auto const schedule =
        ccnn::Schedule::linear(rate, 0, std::max<Index>(end - first, 1)).starting_at(first);
    if (head.recipe == "paper") {
      return std::make_unique<ccnn::Sgd<B>>(
          backend, part.parameters(),
          ccnn::SgdOptions{
              .rate = schedule, .momentum = 0.9, .decay = training.decay.value_or(1e-4)});
    }
    return std::make_unique<ccnn::Adam<B>>(
        backend, part.parameters(),
        ccnn::AdamOptions{.rate = schedule, .decay = training.decay.value_or(0)});
  }
};

enum class Loss { softmax, hinge };

template <ccnn::Backend B>
void train(B& backend, Training<B>& run, ccnn::Layer<B>& part, ccnn::Optimiser<B>& optimiser,
           ccnn::Batches<B>& loader, Loss loss, Index end) {
  while (run.continues(optimiser, end)) {
    auto const batch = loader.batch(run.step());
    auto pass = ccnn::training_pass(backend, batch);
    auto const scores = part.forward(batch.images, pass);
    part.backward(loss == Loss::hinge ? ccnn::hinge_loss(scores, batch.labels, pass)
                                      : ccnn::cross_entropy(scores, batch.labels, pass),
                  pass);
    run.finish_step(optimiser.step(pass));  // Each parameter moves along its own manifold.
  }
}

template <ccnn::Backend B>
ccnn::Sequential<B> assemble(ccnn::Sequential<B> backbone, Head<B>& head, double dropout) {
  ccnn::Sequential<B> net;
  net.add("features", std::move(backbone));
  net.add("pooling", std::move(head.pooling));
  if (head.subspaces != nullptr) {
    net.add("embedding", grassmann::SubspaceEmbedding<B>());
  } else {
    net.add("embedding", ccnn::Embedding<B>());
  }
  net.add("dropout", ccnn::Dropout<B>({.rate = dropout}));
  net.add("classify", std::move(head.classifier));
  return net;
}

template <ccnn::Backend B>
ClassifyResult finish(Training<B>& run, ccnn::Sequential<B>& net, ccnn::ImageFormat const& format) {
  auto const image = format.shape();
  auto const map = net["features"].output_shape({1, image[0], image[1], image[2]});
  auto head = net.part("pooling", "classify");
  return {run.finish(), net["pooling"].output_shape(map).size(), head.parameters().element_count(),
          head.multiply_adds(map)};
}

}  // namespace examples
