// The step from one level of a tree to the next: the splits, the dropout, and the next level's
// nodes.
#pragma once

#include "ccnn/nn/dropout.hpp"
#include "ccnn/tree/detail/shared_weights.hpp"

namespace ccnn::detail {

inline std::string node_name(int level, int index) { return text("level", level, ".node", index); }

/// A tree's blueprint lists a level's options, as "level2.splits", unless they are the defaults.
/// A rate of 1 is never listed.
inline void add_level_options(Blueprint& tree, int level, LevelOptions const& options) {
  if (options == LevelOptions()) return;
  for (auto const& [name, value] : Blueprint::of(tree.kind, options).options)
    tree.options[text("level", level, '.', name)] = value;
  if (options.difference_rate == 1) tree.options.erase(text("level", level, ".difference_rate"));
}

inline LevelOptions take_level_options(Blueprint& tree, int level) {
  Blueprint taken{tree.kind};
  for (auto const& [name, usual] : Blueprint::of(tree.kind, LevelOptions()).options) {
    if (auto const found = tree.options.extract(text("level", level, '.', name)))
      taken.options[name] = found.mapped();
  }
  return taken.read<LevelOptions>();
}

template <Backend B, Real T, class Rule>
class Fork {
  using Features = In<B, T, 4>;

 public:
  /// It leads to level number `place`, from `parents` nodes that each give so many `features`.
  Fork(int place, LevelOptions const& options, TreeLevel<B, T> level,
       typename Rule::Options const& split, int parents, Index features, double dropout)
      : place_(place),
        options_(options),
        dropout_(std::max(dropout, options.dropout)),
        level_(std::move(level)),
        norm_(level_.share_norm()) {
    for (int i = 0; i < options.splits; ++i) rules_.emplace_back(split, parents << i, features);
    if (options.shared) shared_ = std::make_unique<SharedWeights<B, T>>();
  }

  [[nodiscard]] TreeLevel<B, T> const& level() const { return level_; }
  [[nodiscard]] LevelOptions const& options() const { return options_; }

  [[nodiscard]] Index multiply_adds(Shape<4> input) const {
    Index count = level_.node(0).multiply_adds(input);
    for (Rule const& rule : rules_) count += rule.multiply_adds();
    return count;
  }

  void initialise(B& backend, Random random) {
    for (int j = 0; j < level_.size(); ++j)
      level_.node(j).initialise(backend, random.fork(node_name(place_, j)));
    if (shared_) shared_->initialise(backend, level_);
    if (norm_) norm_->initialise(backend);
    for (int i = 0; Rule & rule : rules_)
      rule.initialise(backend, random.fork(split_name(i++)).fork(place_ - 1));
    masks_ = random.fork("dropout").fork(place_ - 1);
  }

  void list_nodes(ParameterList<B, T>& list) {
    // Before any fold within a node, which needs the sums.
    ListInternals::folds(list).emplace_back([this](B& backend) { fold(backend); });
    for (int j = 0; j < level_.size(); ++j) {
      auto own = level_.node(j).parameters();
      if (shared_) {
        std::erase_if(ListInternals::entries(own),
                      [](auto const& entry) { return entry.role != Role::statistic; });
      }
      list.add(node_name(place_, j), own);
    }
    if (shared_) list.add(text("level", place_), shared_->parameters(options_));
    if (norm_) list.add(text("level", place_, ".norm"), norm_->parameters());
  }

  void list_rules(ParameterList<B, T>& list) {
    for (int i = 0; Rule & rule : rules_)
      list.add(text("level", place_ - 1, '.', split_name(i++)), rule.parameters());
  }

  void copy_first_node(B& backend) {
    for (int j = 1; j < level_.size(); ++j)
      copy_parameters(backend, level_.node(0).parameters(), level_.node(j).parameters());
    if (shared_) shared_->copy_first_difference(backend);
  }

  /// Sorts the parents' samples among the nodes, calling visit(rule, routes) before each split.
  template <class Self>
  static Routes route(Self& fork, Features features, Routes routes, bool one_branch, Pass<B>& pass,
                      auto const& visit) {
    for (auto& rule : fork.rules_) {
      visit(rule, routes);
      auto const children = pass.template take<std::int32_t>(routes.samples);
      if (one_branch) {
        assign(pass.backend(), children, 0);
      } else {
        rule.route(features.rows(), routes, children, pass);
      }
      routes = sort_by_node<B>(children, 2 * routes.nodes, pass);
    }
    return routes;
  }

  /// `routes` are those that route() gave.
  Features forward(Features features, Routes const& routes, Pass<B>& pass) const {
    if (shared_) {
      require_frozen_together(pass);
      shared_->add_up(pass.backend());
    }
    Features input = features;
    if (drops(pass))
      input = drop_out(input, pass.template take<T>(input.shape()), dropout_, masks_, pass);
    Features output = level_.forward(input, routes, pass);
    if (norm_) output = norm_->forward(output, pass);
    pass.save(Record{features, input, output, routes});
    return output;
  }

  /// Through forward() and then route(). Returns the gradient of the parents' output.
  Features backward(Features gradient, bool one_branch, Pass<B>& pass) {
    auto const record = pass.template restore<Record>();
    if (norm_) gradient = norm_->backward(record.output, gradient, pass);
    auto const parent_gradient =
        level_.backward({record.input, record.output, gradient, true}, record.routes, pass);
    if (shared_) shared_->collect_gradients(pass.backend(), !one_branch);
    if (drops(pass)) drop_out(parent_gradient, parent_gradient, dropout_, masks_, pass);
    for (auto rule = rules_.rbegin(); !one_branch && rule != rules_.rend(); ++rule)
      rule->backward(record.parent_output.rows(), parent_gradient.rows(), pass);
    return parent_gradient;
  }

 private:
  struct Record {
    Features parent_output;
    Features input;
    Features output;
    Routes routes;
  };

  void fold(B& backend) {
    if (shared_) shared_->add_up(backend);
    if (norm_) level_.take_in(backend, *norm_);
    backend.synchronise();
    shared_.reset();
    norm_.reset();
    options_ = {.splits = options_.splits, .dropout = options_.dropout};
  }

  static std::string split_name(int index) {
    return index == 0 ? "split" : text("split", index + 1);
  }

  void require_frozen_together(Pass<B> const& pass) const {
    for (int j = 0; pass.is_training() && j < level_.size(); ++j) {
      require(level_.node(j).is_frozen() == (!pass.is_learning() && level_.node(0).is_frozen()),
              "RoutingTree: the nodes of level ", place_,
              " share their weights, so they freeze and thaw only with the tree; fold() it first");
    }
  }

  [[nodiscard]] bool drops(Pass<B> const& pass) const { return pass.is_learning() && dropout_ > 0; }

  int place_;
  LevelOptions options_;
  double dropout_;
  TreeLevel<B, T> level_;
  std::unique_ptr<BlockNorm<B, T>> norm_;  ///< Null unless the nodes are normalised blocks.
  std::vector<Rule> rules_;
  std::unique_ptr<SharedWeights<B, T>> shared_;  ///< Null if each node has weights of its own.
  Random masks_;
};

}  // namespace ccnn::detail
