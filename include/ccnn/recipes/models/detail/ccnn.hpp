// The conditional CNN, a forest of them, and the two plain networks, which are trees of one leaf.
#pragma once

#include "ccnn/recipes/models/kind.hpp"

namespace ccnn::detail {

/// The tuned recipe trains one branch, copies it into every node, lays each node's hyperplane
/// across the main direction of its samples, and trains on.
template <Backend B>
ConditionalModel<B> grown_tree(ConditionalRequest<B> const& request, ConditionalCnnOptions shape) {
  ConditionalPlan const& plan = request.plan;
  // Each face of a pair adds its own node losses.
  shape.split.beta = plan.pairs ? request.beta / 2 : request.beta;
  auto tower = std::make_unique<ConditionalCnn<B>>(
      plan.pairs ? ConditionalCnn<B>::without_logits(shape) : ConditionalCnn<B>(shape));
  auto* const tree = &tower->tree();
  ConditionalModel<B> model{request.whole(std::move(tower))};
  if (plan.paper) return model;

  Index const groups = request.options.variance == Variance::total ? 0 : shape.classes;
  model.start = [tree](bool /*resumed*/) { tree->train_one_branch(); };
  model.branch = [request, tree, groups](In<B, float, 4> images, In<B, std::int32_t, 1> labels) {
    tree->grow(request.backend, images, {labels, groups});
  };
  return model;
}

/// The paper's CNN_40 has as many filters as the whole tree.
inline constexpr std::array<Index, 3> all_the_trees_filters{20, 40, 160};

struct CcnnModel {
  static ConditionalInfo info() {
    return {
        .name = "ccnn",
        .summary = "the conditional CNN: a learnt tree routes each image through its own filters",
        .options = {{"depth", "none; in the paper's recipe 3"},
                    {"leaves", ""},
                    {"difference_decay", ""},
                    {"filters", "12,24,96; in the paper's form of tree 20,20,40"},
                    {"beta", "0, or in the paper's recipe 5, and for pairs 1"},
                    {"variance", "within-class"}},
        .betas = {5},
        .pair_betas = {1}};
  }

  template <Backend B>
  static ConditionalModel<B> build(ConditionalRequest<B> const& request) {
    return grown_tree(request, request.plan.shape);
  }
};

struct ForestModel : CcnnModel {
  static ConditionalInfo info() {
    return {.name = "forest",
            .summary = "three such trees, whose scores are combined",
            .options = {{"depth", "none; in the paper's recipe 3"},
                        {"leaves", ""},
                        {"difference_decay", ""},
                        {"filters", "12,24,96; in the paper's form of tree 20,20,40"},
                        {"beta",
                         "0, or in the paper's recipe 5, 7 and 10, and for pairs 0.7, 1 and 1.2"},
                        {"variance", "within-class"}},
            .betas = {5, 7, 10},
            .pair_betas = {0.7, 1, 1.2}};
  }
};

struct Cnn20Model {
  static ConditionalInfo info() {
    return {.name = "cnn20",
            .summary = "a plain network, the size of one branch of the paper's tree",
            .options = {{"filters", "20,20,40"}}};
  }

  template <Backend B>
  static ConditionalModel<B> build(ConditionalRequest<B> const& request) {
    auto shape = request.plan.shape;
    shape.depth = 1;
    return grown_tree(request, shape);
  }
};

struct Cnn40Model {
  static ConditionalInfo info() {
    return {.name = "cnn40",
            .summary = "a plain network with as many filters as the paper's whole tree",
            .options = {{"filters", "20,40,160"}}};
  }

  template <Backend B>
  static ConditionalModel<B> build(ConditionalRequest<B> const& request) {
    auto shape = request.plan.shape;
    shape.depth = 1;
    shape.filters = request.options.filters.value_or(all_the_trees_filters);
    return grown_tree(request, shape);
  }
};

}  // namespace ccnn::detail
