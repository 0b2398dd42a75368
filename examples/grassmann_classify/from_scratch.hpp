// Trains the small backbone and a head together, on images held in memory.
#pragma once

#include "grassmann_classify/classify.hpp"

namespace examples {

struct FromScratch {
  using Result = ClassifyResult;

  ClassifyOptions options;
  ccnn::Dataset data;

  template <ccnn::Backend B>
  Result run(B& backend, ccnn::Collective<B>* processes) const {
    TrainingOptions const& given = options.training;
    auto backbone = ccnn::small_backbone<B>(options.format.channels);
    Head<B> head(options.head, backbone.output_shape(data.train.pixels.shape().with(0, 1)),
                 std::ssize(data.classes), /*small=*/true);
    auto net = assemble(std::move(backbone), head, given.dropout.value_or(0));
    static_cast<void>(net.output_shape(data.train.pixels.shape()));
    net.initialise(backend, given.seed);

    // A small data set is seen many times over, and needs its images jittered.
    Index const shift = data.train.size() < 20000 ? options.format.size / 16 : 0;
    ccnn::Loader<B> loader(
        backend, data.train,
        {.batch = given.batch.value_or(64), .shuffle = true, .shift = shift, .seed = given.seed},
        processes);
    Index const steps = given.step_count(loader.steps_per_epoch(), 3, 1000);
    Index const svm_steps = options.head.kind == "ibp" ? steps / 3 : 0;
    double const rate = given.rate.value_or(options.head.recipe == "paper" ? 0.1 : 4e-3);

    Training<B> run(backend, net, {data.classes, options.format}, given.out, steps + svm_steps);
    train(backend, run, net, *options.optimiser(backend, net, rate, 0, steps), loader,
          options.head.kind == "lrbp" ? Loss::hinge : Loss::softmax, steps);
    // Improved bilinear pooling ends by training the last layer alone, as SVMs.
    train(backend, run, net,
          *options.optimiser(backend, net["classify"], rate, steps, steps + svm_steps), loader,
          Loss::hinge, steps + svm_steps);

    auto const scores = [&](ccnn::ImageSet const& set) {
      return ccnn::score(ccnn::predict_labels(backend, net, set, processes), set);
    };
    Result result = finish(run, net, options.format);
    result.training.test = scores(data.test);
    if (data.validation.size() > 0)
      result.training.validation_accuracy = scores(data.validation).overall.accuracy();
    return result;
  }
};

}  // namespace examples
