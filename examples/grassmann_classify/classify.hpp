// Trains a small network under Grassmann pooling, or under a fully connected head, and tests it.
#pragma once

#include <string>

#include "grassmann/grassmann.hpp"
#include "support/training_result.hpp"

namespace examples {

struct Classify {
  using Result = TrainingResult;

  TrainingOptions options;
  std::string head = "gp";
  Index channels = 32;
  Index rank = 4;
  ccnn::Dataset data;

  template <ccnn::Backend B>
  Result run(B& backend) const {
    auto net = network<B>();
    net.initialise(backend, options.seed);

    // A small data set is seen many times over, and needs its images jittered.
    Index const shift = data.train.size() < 20000 ? data.train.image_shape()[0] / 16 : 0;
    ccnn::Loader<B> loader(backend, data.train,
                           {.batch = options.batch.value_or(64),
                            .shuffle = true,
                            .shift = shift,
                            .seed = options.seed});
    Index const steps = options.step_count(loader.steps_per_epoch(), 3, 1000);
    ccnn::Adam adam(backend, net.parameters(),
                    {.rate = ccnn::Schedule::linear(options.rate.value_or(4e-3), 0, steps),
                     .decay = options.decay.value_or(0)});

    Progress progress(steps);
    for (Index step = 0; step < steps; ++step) {
      auto const batch = loader.batch(step);
      auto pass = ccnn::training_pass(backend, batch);
      auto const logits = net.forward(batch.images, pass);
      net.backward(ccnn::cross_entropy(logits, batch.labels, pass), pass);
      adam.step(pass);  // Each parameter moves along its own manifold.
      progress.finish_step(pass.loss());
    }
    return assess(backend, net, data, progress);
  }

 private:
  template <ccnn::Backend B>
  [[nodiscard]] ccnn::Sequential<B> network() const {
    Index const classes = std::ssize(data.classes);
    ccnn::Sequential<B> net;
    net.add("features", ccnn::small_backbone<B>(data.train.image_shape()[2]));
    net.add("dropout", ccnn::Dropout<B>({.rate = options.dropout.value_or(0)}));
    if (head == "gp") {
      net.add("reduce",
              grassmann::Projection<B>({.from = ccnn::small_backbone_channels, .to = channels}));
      net.add("pool", grassmann::Pooling<B>({.rank = rank}));
      net.add("classify",
              grassmann::Classifier<B>({.channels = channels, .rank = rank, .classes = classes}));
    } else {
      Index const features = net.output_shape(data.train.pixels.shape().with(0, 1)).size();
      net.add("hidden", ccnn::Linear<B>({.from = features, .to = 128}));
      net.add("relu", ccnn::Relu<B>());
      net.add("classify", ccnn::Linear<B>({.from = 128, .to = classes}));
    }
    return net;
  }
};

}  // namespace examples
