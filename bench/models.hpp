// The rows of bench_models: backbones, gated convolutions and manifold operations, in float.
#pragma once

#include "harness.hpp"
#include "model_steps.hpp"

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

template <class B>
void time_training(benchmark::State& state, B& backend, ccnn::Sequential<B> net,
                   ccnn::Shape<4> shape) {
  FineTuning<B> tuning(backend, std::move(net), shape);
  time_steps(state, backend, [&] { tuning.step(); });
}

template <class B>
void time_gates(benchmark::State& state, B& backend, bool half) {
  time_inference(state, backend, gated_network(backend, half), gated_input);
}

template <class B>
void time_manifold(benchmark::State& state, B& backend, bool all_pairs) {
  Bases<B> bases(backend);
  time_steps(state, backend, [&] { all_pairs ? bases.measure_all_pairs() : bases.retract(); });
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
