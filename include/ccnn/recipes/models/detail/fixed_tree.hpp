// The paper's Tree_CNN, whose hyperplanes are learnt before its filters and then stay.
#pragma once

#include "ccnn/recipes/models/detail/ccnn.hpp"

namespace ccnn::detail {

struct FixedTreeModel {
  static ConditionalInfo info() {
    return {.name = "tree",
            .summary = "a tree whose routing is learnt first, and then fixed",
            .options = {{"depth", "3"}, {"beta", "5, or for pairs 1"}, {"filters", "20,20,40"}},
            .betas = {5},
            .pair_betas = {1},
            .always_has_betas = true};
  }

  template <Backend B>
  static ConditionalModel<B> build(ConditionalRequest<B> const& request) {
    auto without_node_losses = request;
    without_node_losses.beta = 0;
    ConditionalModel<B> model{grown_tree(without_node_losses, request.plan.shape).network};
    model.start = [request, network = model.network.get()](bool resumed) {
      if (!resumed) learn_hyperplanes(request, *network);
    };
    return model;
  }

  /// Only the hyperplanes' normals move, under only the node losses.
  template <Backend B>
  static void learn_hyperplanes(ConditionalRequest<B> const& request, Layer<B>& network) {
    B& backend = request.backend;
    ConditionalPlan const& plan = request.plan;
    Index const steps = std::min<Index>(100, plan.steps);
    auto const learner = grown_tree(request, plan.shape).network;
    plan.initialise(backend, *learner);
    auto const optimiser =
        make_optimiser(backend, learner->parameters().named("direction"), plan.optimiser(0, steps));
    Loader<B> loader(backend, request.data.train, plan.loader(), request.processes);
    for (Index step = 0; step < steps; ++step) {
      auto const batch = loader.batch(step);
      auto pass = training_pass(backend, batch);
      auto const no_gradient =
          pass.template take<float>(learner->forward(batch.images, pass).shape());
      assign(backend, no_gradient, 0);
      learner->backward(no_gradient, pass);
      optimiser->step(pass);
    }
    detail::copy_parameters(backend, learner->parameters(), network.parameters());
  }
};

}  // namespace ccnn::detail
