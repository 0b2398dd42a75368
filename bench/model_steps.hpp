// Fine-tuning, gated convolutions and manifold operations, in float, ready to be repeated.
#pragma once

#include <utility>

#include "grassmann/grassmann.hpp"

namespace bench {

/// SGD with momentum on a backbone, under a linear head on the mean over positions.
template <class B>
class FineTuning {
 public:
  FineTuning(B& backend, ccnn::Sequential<B> backbone, ccnn::Shape<4> shape)
      : backend_(backend),
        net_(with_head(backend, std::move(backbone), shape)),
        images_(backend, shape),
        labels_(ccnn::zeros<std::int32_t>(backend, ccnn::Shape{shape[0]})),
        sgd_(backend, net_.parameters(), {.rate = 1e-6, .momentum = 0.9}) {
    ccnn::fill_normal(backend, images_.view(), ccnn::Random(1));
  }

  void step() {
    step([](auto /*logits*/) {});
  }

  template <class SeeLogits>
  void step(SeeLogits const& see_logits) {
    auto pass = ccnn::training_pass(backend_, ccnn::Batch<B>(images_, labels_, sgd_.updates()));
    auto const logits = net_.forward(images_, pass);
    see_logits(logits);
    net_.backward(ccnn::cross_entropy(logits, labels_, pass), pass);
    sgd_.step(pass);
  }

  [[nodiscard]] ccnn::In<B, float, 4> images() const { return images_.view(); }
  [[nodiscard]] ccnn::Layer<B>& head() { return net_["logits"]; }

 private:
  static ccnn::Sequential<B> with_head(B& backend, ccnn::Sequential<B> backbone,
                                       ccnn::Shape<4> shape) {
    ccnn::Index const channels = backbone.output_shape(shape)[3];
    ccnn::Sequential<B> net;
    net.add("features", std::move(backbone));
    net.add("average", ccnn::AveragePool<B>());
    net.add("logits", ccnn::Linear<B>({.from = channels, .to = 10}));
    net.initialise(backend, 0);
    return net;
  }

  B& backend_;
  ccnn::Sequential<B> net_;
  ccnn::TensorOn<B, float, 4> images_;
  ccnn::TensorOn<B, std::int32_t, 1> labels_;
  ccnn::Sgd<B, float> sgd_;
};

inline constexpr ccnn::Shape<4> gated_input{250, 32, 32, 1};

/// CNN_40's kernels, with all gates open or with each block's second kernels closed.
template <class B>
ccnn::GatedBlocks<B, float> gated_network(B& backend, bool half) {
  auto net =
      ccnn::detail::gated_convolutions<B>({.filters = {20, 40, 160}}, {.budget = half ? 0.5 : 1});
  net.initialise(backend, 0);
  for (auto const& bias : net.parameters().named("gate.bias")) {
    auto const couples = bias.value.reshaped(bias.value.size() / 2, 2);
    ccnn::assign(backend, couples, 1e3);
    if (half) ccnn::assign(backend, couples.slice(1, 1, 1), -1e3);
  }
  return net;
}

/// Two sets of 200 bases of 256×16.
template <class B>
struct Bases {
  B& backend;
  ccnn::TensorOn<B, float, 3> points, tangents, others;
  ccnn::TensorOn<B, float, 2> distances;

  explicit Bases(B& on)
      : backend(on),
        points(backend, {200, 256, 16}),
        tangents(backend, points.shape()),
        others(backend, points.shape()),
        distances(backend, {200, 200}) {
    auto const& manifold = grassmann::grassmann_manifold<B>;
    manifold.random_point(backend, points.view(), ccnn::Random(1));
    manifold.random_point(backend, others.view(), ccnn::Random(2));
    manifold.random_tangent_vector(backend, points, tangents.view(), ccnn::Random(3));
  }

  void retract() {
    grassmann::grassmann_manifold<B>.retraction(backend, points, tangents, others.view());
  }

  void measure_all_pairs() {
    grassmann::pairwise_projection_distances(backend, points, others, distances.view());
  }
};

}  // namespace bench
