// The paper's tree on 32×32 images: a training step with dropout, node losses and SGD with
// momentum, and inference on one image.
#pragma once

#include <optional>
#include <vector>

#include "ccnn/ccnn.hpp"

namespace bench {

using ccnn::Index;

struct TreeCase {
  int depth;
  ccnn::RoutingStrategy strategy;
  Index batch;
  std::optional<double> imbalance{};
  double dropout = 0.5;
};

/// The model and a batch, with the same values in either precision.
template <class B, class T>
class TreeStep {
 public:
  TreeStep(B& backend, TreeCase const& chosen) : backend_(backend) {
    constexpr int classes = 10;
    ccnn::ConditionalCnnOptions const options{.classes = classes,
                                              .depth = chosen.depth,
                                              .conv_dropout = chosen.dropout,
                                              .head_dropout = chosen.dropout,
                                              .hidden_dropout = chosen.dropout,
                                              .strategy = chosen.strategy};
    int const leaf_count = 1 << (chosen.depth - 1);
    if (chosen.imbalance) {
      model.add("tree", ccnn::detail::convolution_tree<B, T, ccnn::GivenRoutes<B, T>>(
                            options, {&leaves_, leaf_count}));
    } else {
      model.add("tree", ccnn::detail::convolution_tree<B, T>(options, {.beta = 5}));
    }
    model.add("head", ccnn::detail::shared_head(model["tree"], options));
    ccnn::detail::initialise_as_in_paper(backend, model, 1);

    images_ = {backend, {chosen.batch, 32, 32, 1}};
    ccnn::fill_normal(backend, images_.view(), ccnn::Random(2));
    std::vector<std::int32_t> labels;
    std::vector<std::int32_t> leaves;
    for (int i = 0; i < chosen.batch; ++i) {
      labels.push_back(i % classes);
      leaves.push_back(ccnn::Random(3).uniform(i) < chosen.imbalance.value_or(0) ? 0
                                                                                 : i % leaf_count);
    }
    labels_ = ccnn::upload(backend, ccnn::view_of(labels));
    leaves_ = ccnn::upload(backend, ccnn::view_of(leaves));
  }

  /// So small a rate keeps the routing, and with it the work, the same from step to step.
  [[nodiscard]] ccnn::Sgd<B, T> make_sgd() {
    return {backend_, model.parameters(), {.rate = 1e-6, .momentum = 0.9, .decay = 5e-4}};
  }

  /// With no optimiser, it leaves the gradients of step 0.
  void train(ccnn::Optimiser<B, T>* optimiser) {
    ccnn::Batch<B, T> const batch(images_, labels_,
                                  optimiser != nullptr ? optimiser->updates() : 0);
    auto pass = ccnn::training_pass(backend_, batch);
    model.backward(ccnn::cross_entropy(model.forward(batch.images, pass), batch.labels, pass),
                   pass);
    if (optimiser != nullptr) optimiser->step(pass);
  }

  void infer(ccnn::TensorOn<B, T, 4>& logits) const {
    auto pass = ccnn::inference_pass(backend_, images_.extent(0));
    ccnn::assign(backend_, logits, model.forward(images_, pass));
  }

  [[nodiscard]] ccnn::TensorOn<B, T, 3> root_gradient() {
    train(nullptr);
    return ccnn::detail::evaluate(backend_, model.parameters().begin()->gradient);
  }

  [[nodiscard]] ccnn::In<B, T, 4> images() const { return images_.view(); }

  ccnn::Sequential<B, T> model;

 private:
  B& backend_;
  ccnn::TensorOn<B, T, 4> images_;
  ccnn::TensorOn<B, std::int32_t, 1> labels_;
  ccnn::TensorOn<B, std::int32_t, 1> leaves_;
};

}  // namespace bench
