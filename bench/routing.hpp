// One training step of the paper's tree: 32×32 images, dropout, node losses, SGD with momentum.
#pragma once

#include "ccnn/ccnn.hpp"
#include "harness.hpp"

namespace bench {

template <class B>
void time_tree_step(benchmark::State& state, B& backend, int depth, ccnn::Index count) {
  constexpr ccnn::Index classes = 10;
  ccnn::ConditionalCnn<B> model({.classes = classes,
                                 .depth = depth,
                                 .conv_dropout = 0.5,
                                 .head_dropout = 0.5,
                                 .hidden_dropout = 0.5,
                                 .split = {.beta = 5}});
  ccnn::initialise_as_in_paper(backend, model, 1);
  // So small a rate keeps the routing, and with it the work, the same from step to step.
  ccnn::Sgd sgd(backend, model.parameters(), {.rate = 1e-6, .momentum = 0.9, .decay = 5e-4});

  ccnn::TensorOn<B, float, 4> images(backend, {count, 32, 32, 1});
  ccnn::fill_normal(backend, images.view(), ccnn::Random(2));
  ccnn::Tensor<std::int32_t, 1> on_host(ccnn::Shape{count});
  for (ccnn::Index i = 0; i < count; ++i) on_host(i) = static_cast<std::int32_t>(i % classes);
  auto const labels = ccnn::upload(backend, on_host);

  ccnn::Batch<B> batch(images, labels, 0);
  time_steps(state, backend, [&] {
    auto pass = ccnn::training_pass(backend, batch);
    model.backward(ccnn::cross_entropy(model.forward(batch.images, pass), batch.labels, pass),
                   pass);
    sgd.step(pass);
    ++batch.step;
  });
}

/// Registers step/PLACE/METHOD/MODEL/batch:N. Depth 3 is the tree, and depth 1 is CNN_20.
template <class MakeBackend>
void add_tree_step(std::string const& place, std::string const& method, int depth,
                   ccnn::Index batch, MakeBackend make_backend) {
  add("step/" + place + "/" + method + (depth == 1 ? "/cnn20" : "/tree") +
          "/batch:" + std::to_string(batch),
      [=](benchmark::State& state) {
        auto backend = make_backend();
        time_tree_step(state, backend, depth, batch);
      });
}

}  // namespace bench
