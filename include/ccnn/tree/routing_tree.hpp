// The conditional CNN's tree. Each node transforms its samples with a layer of its own, and a
// routing rule then sends each sample to one of the node's two children.
#pragma once

#include <bit>
#include <memory>
#include <string>
#include <vector>

#include "ccnn/nn/dropout.hpp"
#include "ccnn/nn/factory.hpp"
#include "ccnn/tree/hyperplane_split.hpp"
#include "ccnn/tree/level.hpp"

namespace ccnn {

/// The input of a RoutingTree, and how it routes.
template <class RuleOptions = SplitOptions>
struct TreeOptions {
  Shape<3> input;       ///< Of one sample: (height, width, channels).
  double dropout = 0;   ///< On what each level passes to the next. The rule sees it before that.
  RuleOptions split{};  ///< For the routing rule; by default, for the hyperplanes.
  RoutingStrategy strategy = RoutingStrategy::fused;  ///< Not saved with a model.

  void fields(auto&& visit) {
    visit("input", input);
    visit("dropout", dropout);
    if constexpr (requires { split.fields(visit); }) visit("split", split);
  }
};

/// Takes images (n, height, width, channels) and gives each the output of the leaf that it reaches:
/// Eq. (7) of the tree paper, and backward its Eq. (9). `Rule` routes one level's samples;
/// HyperplaneSplit shows what it must offer.
template <Backend B, Real T = float, class Rule = HyperplaneSplit<B, T>>
class RoutingTree final : public Layer<B, T> {
  using Features = In<B, T, 4>;

 public:
  static constexpr int most_levels = 12;

  explicit RoutingTree(TreeOptions<typename Rule::Options> const& options)
      : options_(options), output_{1, options.input[0], options.input[1], options.input[2]} {
    detail::require_dropout_rate("RoutingTree", options.dropout);
  }

  /// Adds a level with twice as many nodes as the last. make_node() returns a new layer for each;
  /// they may differ, but not in the shape of their output.
  template <class MakeNode>
  void add_level(MakeNode const& make_node) {
    detail::require(depth() < most_levels, "RoutingTree: a tree has at most ", int{most_levels},
                    " levels");
    detail::require(!this->is_initialised(), "RoutingTree: add every level before initialise()");
    Index const features = output_.size();
    if (root_ == nullptr) {
      auto root = detail::boxed(make_node());
      output_ = root->output_shape(output_);
      root_ = std::move(root);
      return;
    }
    detail::TreeLevel<B, T> level(2 * leaf_count(), make_node, options_.strategy);
    Shape<4> const output = level.node(0).output_shape(output_);
    for (int j = 1; j < level.size(); ++j) {
      detail::require_shape("RoutingTree", "a node's output", level.node(j).output_shape(output_),
                            output, "its sibling's", output);
    }
    forks_.push_back({Rule(options_.split, leaf_count(), features), std::move(level), Random()});
    output_ = output;
  }

  static RoutingTree rebuild(Blueprint const& blueprint, LayerFactory<B, T> const& factory) {
    RoutingTree tree(blueprint.read<TreeOptions<typename Rule::Options>>());
    detail::require(std::has_single_bit(blueprint.parts.size() + 1),
                    "RoutingTree: ", blueprint.parts.size(), " nodes do not make a full tree");
    for (auto part = blueprint.parts.begin(); part != blueprint.parts.end();)
      tree.add_level([&] { return factory.build(*part++); });
    return tree;
  }

  [[nodiscard]] int depth() const {
    return root_ == nullptr ? 0 : 1 + static_cast<int>(forks_.size());
  }
  [[nodiscard]] int leaf_count() const { return 1 << forks_.size(); }

  /// Node j of a level has the children 2j and 2j + 1 in the next.
  [[nodiscard]] Layer<B, T>& node(int level, int index) {
    detail::require(0 <= level && level < depth() && 0 <= index && index < (1 << level),
                    "RoutingTree: a tree of depth ", depth(), " has no node ", index, " at level ",
                    level);
    return level == 0 ? *root_ : forks_[static_cast<std::size_t>(level - 1)].level.node(index);
  }

  /// The leaf that each image reaches in inference.
  [[nodiscard]] In<B, std::int32_t, 1> leaves(Features images, Pass<B>& pass) const {
    return descend(*this, images, pass, [](auto&&... /*level*/) {});
  }

  /// Until grow() or initialise(), sends every sample down the leftmost branch, which trains as a
  /// plain network. A saved model keeps this state.
  void train_one_branch() { one_branch_ = true; }

  /// Copies the leftmost branch into every node, and fits the hyperplanes to these images. The tree
  /// then computes what the branch did, and each node goes on to specialise.
  void grow(B& backend, Features images, Groups<B> groups = {}) {
    for (int level = 1; level < depth(); ++level) {
      for (int j = 1; j < (1 << level); ++j)
        copy_parameters(backend, node(level, 0).parameters(), node(level, j).parameters());
    }
    one_branch_ = false;
    fit_splits(backend, images, groups);
  }

  /// Fits each level's rule, from the root down, to the features of these images.
  void fit_splits(B& backend, Features images, Groups<B> groups = {}) {
    detail::require<ShapeError>(groups.count == 0 || groups.labels.size() == images.extent(0),
                                "RoutingTree: there are ", groups.labels.size(), " labels for ",
                                images.extent(0), " images");
    auto pass = inference_pass(backend, images.extent(0));
    descend(*this, images, pass, [&](Rule& rule, Features features, Routes const& routes) {
      rule.fit(features.rows(), routes, groups, pass);
    });
  }

  [[nodiscard]] std::string_view kind() const override { return Rule::tree_kind; }

  [[nodiscard]] Blueprint blueprint() const override {
    auto whole = Blueprint::of(kind(), options_);
    if (root_ != nullptr) whole.add_part(node_name(0, 0), root_->blueprint());
    for (int level = 1; auto const& fork : forks_) {
      for (int j = 0; j < fork.level.size(); ++j)
        whole.add_part(node_name(level, j), fork.level.node(j).blueprint());
      ++level;
    }
    return whole;
  }

  [[nodiscard]] Shape<4> output_shape(Shape<4> input) const override {
    detail::require(depth() > 0, "RoutingTree: the tree has no levels; call add_level()");
    auto const& image = options_.input;
    detail::require_shape("RoutingTree", "the input", input,
                          {input[0], image[0], image[1], image[2]}, "the tree's image", image);
    return output_.with(0, input[0]);
  }

  /// Along the leftmost branch, with its hyperplanes.
  [[nodiscard]] Index multiply_adds(Shape<4> shape) const override {
    static_cast<void>(output_shape(shape));
    Index count = root_->multiply_adds(shape);
    shape = root_->output_shape(shape);
    for (auto const& fork : forks_) {
      count += fork.rule.multiply_adds() + fork.level.node(0).multiply_adds(shape);
      shape = fork.level.node(0).output_shape(shape);
    }
    return count;
  }

 private:
  /// The step from one level to the next.
  struct Fork {
    Rule rule;
    detail::TreeLevel<B, T> level;
    Random masks;
  };

  struct ForkRecord {
    Features parent_output;
    Features input;
    Features output;
    Routes routes;
  };

  static std::string node_name(int level, int index) {
    return detail::text("level", level, ".node", index);
  }

  void set_up(B& backend, Random random) override {
    one_branch_ = false;
    for (int level = 0; level < depth(); ++level) {
      for (int j = 0; j < (1 << level); ++j)
        node(level, j).initialise(backend, random.fork(node_name(level, j)));
    }
    for (Index level = 0; auto& fork : forks_) {
      fork.rule.initialise(backend, random.fork("split").fork(level));
      fork.masks = random.fork("dropout").fork(level++);
    }
  }

  void list_parameters(ParameterList<B, T>& list) override {
    for (int level = 0; level < depth(); ++level) {
      for (int j = 0; j < (1 << level); ++j)
        list.add(node_name(level, j), node(level, j).parameters());
    }
    for (int level = 0; auto& fork : forks_)
      list.add(detail::text("level", level++, ".split"), fork.rule.parameters());
    detail::ListInternals::switches(list)["one_branch"] = &one_branch_;
  }

  /// Sorts the samples of one level's nodes among those nodes' children.
  Routes split(Rule const& rule, Features features, Routes const& routes, Pass<B>& pass) const {
    auto const children = pass.template take<std::int32_t>(routes.samples);
    if (one_branch_) {
      assign(pass.backend(), children, 0);
    } else {
      rule.route(features.rows(), routes, children, pass);
    }
    return detail::sort_by_node<B>(children, 2 * routes.nodes, pass);
  }

  Features drop(Fork const& fork, Features source, Out<B, T, 4> target, Pass<B>& pass) const {
    dropout(pass.backend(), source.rows(), target.rows(), options_.dropout,
            fork.masks.fork(pass.step()), pass.samples());
    return target;
  }

  Features compute(Features images, Pass<B>& pass) const override {
    Routes routes{.samples = images.extent(0)};
    Features features = root_->forward(images, pass);
    for (auto const& fork : forks_) {
      routes = split(fork.rule, features, routes, pass);
      Features input = features;
      if (pass.is_learning() && options_.dropout > 0) {
        input = drop(fork, features, pass.template take<T>(features.shape()), pass);
      }
      Features const output = fork.level.forward(input, routes, pass);
      pass.save(ForkRecord{features, input, output, routes});
      features = output;
    }
    if (Trace* const trace = pass.trace(); trace != nullptr && !forks_.empty()) {
      trace->leaves.push_back(
          download(pass.backend(), In<B, std::int32_t, 1>(routes.node_of, {routes.samples})));
    }
    return features;
  }

  Features differentiate(Backward<B, T> const& call, Pass<B>& pass) override {
    Features gradient = call.gradient;
    for (auto fork = forks_.rbegin(); fork != forks_.rend(); ++fork) {
      auto const record = pass.template restore<ForkRecord>();
      auto const parent_gradient =
          fork->level.backward({record.input, record.output, gradient, true}, record.routes, pass);
      if (pass.is_learning() && options_.dropout > 0)
        drop(*fork, parent_gradient, parent_gradient, pass);
      if (!one_branch_)
        fork->rule.backward(record.parent_output.rows(), parent_gradient.rows(), pass);
      gradient = parent_gradient;
    }
    return root_->backward(gradient, pass, call.wants_input_gradient);
  }

  /// Inference down to the leaves' routes, calling visit(rule, features, routes) before each fork.
  template <class Self, class Visit>
  static In<B, std::int32_t, 1> descend(Self& tree, Features images, Pass<B>& pass,
                                        Visit const& visit) {
    tree.require_initialised();
    detail::require(!pass.is_training(), "RoutingTree: leaves() needs an inference pass");
    Routes routes{.samples = tree.output_shape(images.shape())[0]};
    Features features = tree.root_->forward(images, pass);
    for (auto& fork : tree.forks_) {
      visit(fork.rule, features, routes);
      routes = tree.split(fork.rule, features, routes, pass);
      if (&fork != &tree.forks_.back()) features = fork.level.forward(features, routes, pass);
    }
    if (routes.node_of != nullptr) return {routes.node_of, {routes.samples}};
    auto const all_in_root = pass.template take<std::int32_t>(routes.samples);
    assign(pass.backend(), all_in_root, 0);
    return all_in_root;
  }

  TreeOptions<typename Rule::Options> options_;
  Shape<4> output_;  ///< Of the last level so far, for one sample.
  std::unique_ptr<Layer<B, T>> root_;
  std::vector<Fork> forks_;
  bool one_branch_ = false;
};

}  // namespace ccnn
