// The conditional CNN's tree. Each node transforms its samples with a layer of its own, and a
// routing rule then sends each sample to one of the node's children.
#pragma once

#include "ccnn/nn/factory.hpp"
#include "ccnn/tree/detail/fork.hpp"
#include "ccnn/tree/hyperplane_split.hpp"

namespace ccnn {

/// Takes images (n, height, width, channels) and gives each the output of the leaf that it reaches:
/// Eq. (7) of the tree paper, and backward its Eq. (9). `Rule` routes one level's samples;
/// HyperplaneSplit shows what it must offer.
template <Backend B, Real T = float, class Rule = HyperplaneSplit<B, T>>
class RoutingTree final : public Layer<B, T> {
  using Features = In<B, T, 4>;
  using Fork = detail::Fork<B, T, Rule>;

 public:
  static constexpr int most_levels = 12;
  static constexpr int most_leaves = 2048;

  struct Options {
    Shape<3> input;      ///< Of one sample: (height, width, channels).
    double dropout = 0;  ///< On what each level passes to the next. The rule sees it before that.
    typename Rule::Options split{};  ///< For the routing rule; by default, for the hyperplanes.
    RoutingStrategy strategy = RoutingStrategy::fused;  ///< Not saved with a model.

    void fields(auto&& visit) {
      visit("input", input, "dropout", dropout);
      if constexpr (requires { split.fields(visit); }) visit("split", split);
    }
  };

  explicit RoutingTree(Options const& options)
      : options_(options), output_{1, options.input[0], options.input[1], options.input[2]} {
    detail::require_dropout_rate("RoutingTree", options.dropout);
  }

  /// Adds a level, by default with twice as many nodes as the last. make_node() returns a new layer
  /// for each; they may differ, but not in the shape of their output.
  template <class MakeNode>
  void add_level(MakeNode const& make_node, LevelOptions const& options = {}) {
    require_room_for(options);
    if (root_ == nullptr) {
      auto root = detail::boxed(make_node());
      output_ = root->output_shape(output_);
      root_ = std::move(root);
      return;
    }
    detail::TreeLevel<B, T> level(leaf_count() << options.splits, make_node, options_.strategy);
    Shape<4> const output = level.node(0).output_shape(output_);
    for (int j = 1; j < level.size(); ++j) {
      detail::require_shape("RoutingTree", "a node's output", level.node(j).output_shape(output_),
                            output, "its sibling's", output);
    }
    forks_.emplace_back(depth(), options, std::move(level), options_.split, leaf_count(),
                        output_.size(), options_.dropout);
    output_ = output;
  }

  static RoutingTree rebuild(Blueprint const& blueprint, LayerFactory<B, T> const& factory) {
    Blueprint own{blueprint.kind, blueprint.options};
    std::vector<LevelOptions> levels;
    for (int level = 0; level <= most_levels; ++level)
      levels.push_back(detail::take_level_options(own, level));
    RoutingTree tree(own.read<Options>());
    for (auto part = blueprint.parts.begin(); part != blueprint.parts.end();) {
      auto const next_node = [&] {
        detail::require(part != blueprint.parts.end(), "RoutingTree: ", blueprint.parts.size(),
                        " nodes do not make a full tree");
        return factory.build(*part++);
      };
      tree.add_level(next_node, levels[static_cast<std::size_t>(tree.depth())]);
    }
    return tree;
  }

  /// The levels, the root's included.
  [[nodiscard]] int depth() const {
    return root_ == nullptr ? 0 : 1 + static_cast<int>(forks_.size());
  }
  [[nodiscard]] int leaf_count() const { return forks_.empty() ? 1 : forks_.back().level().size(); }

  /// Each split turns node j into the nodes 2j and 2j + 1. In a shared level, a node's weights are
  /// the sums of the latest pass, and writing to them has no effect until fold().
  [[nodiscard]] Layer<B, T>& node(int level, int index) {
    bool const is_forked = 0 < level && level < depth();
    auto const* const nodes =
        is_forked ? &forks_[static_cast<std::size_t>(level - 1)].level() : nullptr;
    detail::require(
        0 <= level && level < depth() && 0 <= index && index < (is_forked ? nodes->size() : 1),
        "RoutingTree: a tree of depth ", depth(), " has no node ", index, " at level ", level);
    return is_forked ? nodes->node(index) : *root_;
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
    for (Fork& fork : forks_) fork.copy_first_node(backend);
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
    if (whole.options["split.noise"] == 0) whole.options.erase("split.noise");
    if (root_ != nullptr) whole.add_part(detail::node_name(0, 0), root_->blueprint());
    for (int level = 1; Fork const& fork : forks_) {
      detail::add_level_options(whole, level, fork.options());
      for (int j = 0; j < fork.level().size(); ++j)
        whole.add_part(detail::node_name(level, j), fork.level().node(j).blueprint());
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
    for (Fork const& fork : forks_) {
      count += fork.multiply_adds(shape);
      shape = fork.level().node(0).output_shape(shape);
    }
    return count;
  }

 private:
  void require_room_for(LevelOptions const& level) const {
    using detail::require;
    require(depth() < most_levels, "RoutingTree: a tree has at most ", int{most_levels}, " levels");
    require(!this->is_initialised(), "RoutingTree: add every level before initialise()");
    require(depth() > 0 || level == LevelOptions(),
            "RoutingTree: the root is one node, and takes no options");
    require(level.splits >= (depth() == 1 ? 1 : 0), "RoutingTree: splits must not be negative, ",
            "and the level after the root needs at least one, but it is ", level.splits);
    require(std::ldexp(leaf_count(), level.splits) <= most_leaves, "RoutingTree: ", level.splits,
            " more splits would pass the limit of ", int{most_leaves}, " leaves");
    require(level.difference_decay >= 0 && std::isfinite(level.difference_decay),
            "RoutingTree: difference_decay must be finite and not negative, not ",
            level.difference_decay);
    require(level.difference_rate >= 0 && std::isfinite(level.difference_rate),
            "RoutingTree: difference_rate must be finite and not negative, not ",
            level.difference_rate);
    require(level.shared || (level.difference_decay == 1 && level.difference_rate == 1),
            "RoutingTree: only a shared level has a difference_decay or a difference_rate");
    detail::require_dropout_rate("RoutingTree", level.dropout);
  }

  void set_up(B& backend, Random random) override {
    one_branch_ = false;
    if (root_ != nullptr) root_->initialise(backend, random.fork(detail::node_name(0, 0)));
    for (Fork& fork : forks_) fork.initialise(backend, random);
  }

  void list_parameters(ParameterList<B, T>& list) override {
    if (root_ != nullptr) list.add(detail::node_name(0, 0), root_->parameters());
    for (Fork& fork : forks_) fork.list_nodes(list);
    for (Fork& fork : forks_) fork.list_rules(list);
    detail::ListInternals::switches(list)["one_branch"] = &one_branch_;
  }

  Features compute(Features images, Pass<B>& pass) const override {
    Routes routes{.samples = images.extent(0)};
    Features features = root_->forward(images, pass);
    for (Fork const& fork : forks_) {
      routes = Fork::route(fork, features, routes, one_branch_, pass, [](auto&&... /*split*/) {});
      features = fork.forward(features, routes, pass);
    }
    if (Trace* const trace = pass.trace(); trace != nullptr && !forks_.empty()) {
      trace->leaves.push_back(
          download(pass.backend(), In<B, std::int32_t, 1>(routes.node_of, {routes.samples})));
    }
    return features;
  }

  Features differentiate(Backward<B, T> const& call, Pass<B>& pass) override {
    Features gradient = call.gradient;
    for (auto fork = forks_.rbegin(); fork != forks_.rend(); ++fork)
      gradient = fork->backward(gradient, one_branch_, pass);
    return root_->backward(gradient, pass, call.wants_input_gradient);
  }

  /// Inference down to the leaves' routes, calling visit(rule, features, routes) before each split.
  template <class Self, class Visit>
  static In<B, std::int32_t, 1> descend(Self& tree, Features images, Pass<B>& pass,
                                        Visit const& visit) {
    tree.require_initialised();
    detail::require(!pass.is_training(), "RoutingTree: leaves() needs an inference pass");
    Routes routes{.samples = tree.output_shape(images.shape())[0]};
    Features features = tree.root_->forward(images, pass);
    for (auto& fork : tree.forks_) {
      routes =
          Fork::route(fork, features, routes, tree.one_branch_, pass,
                      [&](auto& rule, Routes const& before) { visit(rule, features, before); });
      if (&fork != &tree.forks_.back()) features = fork.forward(features, routes, pass);
    }
    if (routes.node_of != nullptr) return {routes.node_of, {routes.samples}};
    auto const all_in_root = pass.template take<std::int32_t>(routes.samples);
    assign(pass.backend(), all_in_root, 0);
    return all_in_root;
  }

  Options options_;
  Shape<4> output_;  ///< Of the last level so far, for one sample.
  std::unique_ptr<Layer<B, T>> root_;
  std::vector<Fork> forks_;
  bool one_branch_ = false;
};

}  // namespace ccnn
