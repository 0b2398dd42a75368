// The paper's tree on 32×32 images: a training step with dropout, node losses and SGD with
// momentum, and inference on one image.
#pragma once

#include "harness.hpp"

namespace bench {

struct TreeCase {
  int depth;
  ccnn::RoutingStrategy strategy;
  Index batch;
  std::optional<double> imbalance{};
};

/// The model and a batch, with the same values in either precision.
template <class B, class T>
class TreeStep {
 public:
  TreeStep(B& backend, TreeCase const& chosen) : backend_(backend) {
    constexpr int classes = 10;
    ccnn::ConditionalCnnOptions const options{.classes = classes,
                                              .depth = chosen.depth,
                                              .conv_dropout = 0.5,
                                              .head_dropout = 0.5,
                                              .hidden_dropout = 0.5,
                                              .strategy = chosen.strategy};
    int const leaf_count = 1 << (chosen.depth - 1);
    if (chosen.imbalance) {
      model.add("tree", ccnn::convolution_tree<B, T, ccnn::GivenRoutes<B, T>>(
                            options, {&leaves_, leaf_count}));
    } else {
      model.add("tree", ccnn::convolution_tree<B, T>(options, {.beta = 5}));
    }
    model.add("head", ccnn::shared_head(model["tree"], options));
    ccnn::initialise_as_in_paper(backend, model, 1);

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
    return ccnn::evaluate(backend_, model.parameters().begin()->gradient);
  }

  ccnn::Sequential<B, T> model;

 private:
  B& backend_;
  ccnn::TensorOn<B, T, 4> images_;
  ccnn::TensorOn<B, std::int32_t, 1> labels_;
  ccnn::TensorOn<B, std::int32_t, 1> leaves_;
};

/// The error is that of the first convolution's gradient, against the same step in double.
template <class T, class B>
void time_tree_step(benchmark::State& state, B& backend, TreeCase const& chosen) {
  TreeStep<B, T> step(backend, chosen);
  auto const found = step.root_gradient();
  // So small a rate keeps the routing, and with it the work, the same from step to step.
  ccnn::Sgd sgd(backend, step.model.parameters(), {.rate = 1e-6, .momentum = 0.9, .decay = 5e-4});
  time_steps(state, backend, [&] { step.train(&sgd); });
  auto const exact = TreeStep<B, double>(backend, chosen).root_gradient();
  state.counters["error"] = relative_error(backend, found, exact);
  state.counters["multiply_adds"] = static_cast<double>(step.model.multiply_adds({1, 32, 32, 1}));
}

template <class T, class B>
void time_tree_inference(benchmark::State& state, B& backend, TreeCase const& chosen) {
  TreeStep<B, T> const step(backend, chosen);
  ccnn::TensorOn<B, T, 4> found(backend, step.model.output_shape({chosen.batch, 32, 32, 1}));
  ccnn::TensorOn<B, double, 4> exact(backend, found.shape());
  time_steps(state, backend, [&] { step.infer(found); });
  TreeStep<B, double>(backend, chosen).infer(exact);
  state.counters["error"] = relative_error(backend, found, exact);
  state.counters["multiply_adds"] = static_cast<double>(step.model.multiply_adds({1, 32, 32, 1}));
}

/// Registers step/ and infer/PLACE/STRATEGY/MODEL/batch:N, where MODEL is tree or cnn20.
template <class T>
void add_routing(std::string const& place, Options const& options, auto make_backend) {
  using ccnn::RoutingStrategy;
  auto const add_model = [&](std::string const& name, TreeCase chosen) {
    for (Index const batch : options.batches_or({250, 1000})) {
      chosen.batch = batch;
      add(text("step/", place, '/', name, "/batch:", batch), make_backend,
          [=](benchmark::State& state, auto& backend) {
            time_tree_step<T>(state, backend, chosen);
          });
    }
    chosen.batch = 1;
    add(text("infer/", place, '/', name, "/batch:1"), make_backend,
        [=](benchmark::State& state, auto& backend) {
          time_tree_inference<T>(state, backend, chosen);
        });
  };
  add_model("fused/tree", {options.depth, RoutingStrategy::fused, 0, options.imbalance});
  add_model("gather/tree", {options.depth, RoutingStrategy::gather, 0, options.imbalance});
  add_model("masked/tree", {options.depth, RoutingStrategy::masked, 0, options.imbalance});
  add_model("fused/cnn20", {1, RoutingStrategy::fused, 0});
}

}  // namespace bench
