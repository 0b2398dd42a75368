// Steps of real size on the checking backend, whose counts stand in for a GPU's clock.
#pragma once

#include "ccnn/models/backbones.hpp"
#include "ccnn/models/conditional_cnn.hpp"
#include "ccnn/nn/average_pool.hpp"
#include "ccnn/nn/cross_entropy.hpp"
#include "ccnn/optim/sgd.hpp"
#include "support/checking_backend.hpp"

namespace ccnn::testing {

inline constexpr CheckingOptions counting{.order = Order::forwards,
                                          .recycle_workspace = true,
                                          .device_memory = INT64_MAX,
                                          .only_counts = true};

/// The counts of step(2), once two steps have sized the workspace.
Counts count_step(Checking& backend, auto const& step) {
  for (Index warm_up = 0; warm_up < 2; ++warm_up) step(warm_up);
  backend.vendor().take_counts();
  step(2);
  return backend.vendor().take_counts();
}

inline Counts count_training(Checking& backend, Layer<Checking>& model, Shape<4> shape) {
  model.initialise(backend, 1);
  TensorOn<Checking, float, 4> images(backend, shape);
  fill_normal(backend, images.view(), Random(2));
  auto const labels = zeros<std::int32_t>(backend, Shape{shape[0]});
  Sgd sgd(backend, model.parameters(), {.rate = 1e-6, .momentum = 0.9});
  return count_step(backend, [&](Index step) {
    auto pass = training_pass(backend, Batch<Checking>(images, labels, step));
    model.backward(cross_entropy(model.forward(images, pass), labels, pass), pass);
    sgd.step(pass);
  });
}

/// The paper's tree, with dropout and node losses.
inline Counts count_tree_step(CheckingOptions const& options, Index batch) {
  Checking backend(options);
  ConditionalCnn<Checking> model({.classes = 10,
                                  .conv_dropout = 0.5,
                                  .head_dropout = 0.5,
                                  .hidden_dropout = 0.5,
                                  .split = {.beta = 5}});
  return count_training(backend, model, {batch, 32, 32, 1});
}

inline Counts count_resnet50_inference(Index batch) {
  Checking backend(counting);
  auto model = resnet<Checking>(resnet50);
  model.initialise(backend, 1);
  auto const images = zeros<float>(backend, Shape{batch, 224, 224, 3});
  return count_step(backend, [&](Index /*step*/) {
    auto pass = inference_pass(backend, batch);
    model.forward(images, pass);
  });
}

inline Counts count_resnet50_step(Index batch) {
  Checking backend(counting);
  auto model = resnet<Checking>(resnet50);
  model.add("average", AveragePool<Checking>());
  model.add("logits", Linear<Checking>({.from = 2048, .to = 10}));
  return count_training(backend, model, {batch, 224, 224, 3});
}

}  // namespace ccnn::testing
