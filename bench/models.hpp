// Backbones, gated convolutions and manifold operations, in float.
#pragma once

#include "grassmann/grassmann.hpp"
#include "harness.hpp"

namespace bench {

template <class B>
void time_inference(benchmark::State& state, B& backend, ccnn::Layer<B> const& net,
                    ccnn::Shape<4> shape) {
  ccnn::TensorOn<B, float, 4> images(backend, shape);
  ccnn::fill_normal(backend, images.view(), ccnn::Random(1));
  time_steps(state, backend, [&] {
    auto pass = ccnn::inference_pass(backend, shape[0]);
    net.forward(images, pass);
  });
  state.counters["multiply_adds"] = static_cast<double>(net.multiply_adds(shape));
}

/// A step of SGD with momentum, under a linear head on the mean over positions.
template <class B>
void time_training(benchmark::State& state, B& backend, ccnn::Sequential<B> net,
                   ccnn::Shape<4> shape) {
  ccnn::Index const channels = net.output_shape(shape)[3];
  net.add("average", ccnn::AveragePool<B>());
  net.add("logits", ccnn::Linear<B>({.from = channels, .to = 10}));
  net.initialise(backend, 0);
  ccnn::TensorOn<B, float, 4> images(backend, shape);
  ccnn::fill_normal(backend, images.view(), ccnn::Random(1));
  auto const labels = ccnn::zeros<std::int32_t>(backend, ccnn::Shape{shape[0]});
  ccnn::Sgd sgd(backend, net.parameters(), {.rate = 1e-6, .momentum = 0.9});
  time_steps(state, backend, [&] {
    auto pass = ccnn::training_pass(backend, ccnn::Batch<B>(images, labels, sgd.updates()));
    net.backward(ccnn::cross_entropy(net.forward(images, pass), labels, pass), pass);
    sgd.step(pass);
  });
}

/// CNN_40's kernels, with all gates open or with each block's second kernels closed.
template <class B>
void time_gates(benchmark::State& state, B& backend, bool half) {
  auto net = ccnn::gated_convolutions<B>({.filters = {20, 40, 160}}, {.budget = half ? 0.5 : 1});
  net.initialise(backend, 0);
  for (auto const& bias : net.parameters().named("gate.bias")) {
    auto const couples = bias.value.reshaped(bias.value.size() / 2, 2);
    ccnn::assign(backend, couples, 1e3);
    if (half) ccnn::assign(backend, couples.slice(1, 1, 1), -1e3);
  }
  time_inference(state, backend, net, {250, 32, 32, 1});
}

template <class B>
void time_manifold(benchmark::State& state, B& backend, bool all_pairs) {
  auto const& manifold = grassmann::grassmann_manifold<B>;
  ccnn::TensorOn<B, float, 3> points(backend, {200, 256, 16});
  ccnn::TensorOn<B, float, 3> tangents(backend, points.shape());
  ccnn::TensorOn<B, float, 3> others(backend, points.shape());
  ccnn::TensorOn<B, float, 2> distances(backend, {200, 200});
  manifold.random_point(backend, points.view(), ccnn::Random(1));
  manifold.random_point(backend, others.view(), ccnn::Random(2));
  manifold.random_tangent_vector(backend, points, tangents.view(), ccnn::Random(3));
  time_steps(state, backend, [&] {
    if (all_pairs)
      return grassmann::pairwise_projection_distances(backend, points, others, distances.view());
    manifold.retraction(backend, points, tangents, others.view());
  });
}

/// Registers backbone/PLACE/NAME/SIDE, gated/PLACE/half|all and manifold/PLACE/retraction|pairs.
void add_models(std::string const& place, auto make_backend) {
  using B = decltype(make_backend());
  for (bool const first : {true, false}) {
    for (Index const side : {224, 448}) {
      add(text("backbone/", place, first ? "/vgg16/" : "/resnet50/", side), make_backend,
          [=](benchmark::State& state, B& backend) {
            auto net = first ? ccnn::vgg16<B>() : ccnn::resnet<B>(ccnn::resnet50);
            net.initialise(backend, 0);
            time_inference(state, backend, net, {4, side, side, 3});
          });
    }
    add(text("gated/", place, first ? "/half" : "/all"), make_backend,
        [=](benchmark::State& state, B& backend) { time_gates(state, backend, first); });
    add(text("manifold/", place, first ? "/pairs" : "/retraction"), make_backend,
        [=](benchmark::State& state, B& backend) { time_manifold(state, backend, first); });
  }
}

}  // namespace bench
