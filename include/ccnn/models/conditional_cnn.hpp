// The networks of the conditional CNN paper: the tree, and the plain CNN_20 and CNN_40.
#pragma once

#include <bit>

#include "ccnn/nn/cosine.hpp"
#include "ccnn/nn/embedding.hpp"
#include "ccnn/nn/image_norm.hpp"
#include "ccnn/nn/linear.hpp"
#include "ccnn/nn/sequential.hpp"
#include "ccnn/tree/gated_blocks.hpp"
#include "ccnn/tree/routing_tree.hpp"

namespace ccnn {

/// A tree with the three convolutions of the paper's, but with more leaves.
struct WideTree {
  /// The binary splits before the second and the third convolution. {2, 2} gives 16 leaves.
  std::array<int, 2> splits{2, 2};
  bool routes_units = true;     ///< Each leaf has 50 units of its own.
  bool shared = true;           ///< As in LevelOptions, for every level below the root.
  double difference_decay = 1;  ///< The same.
  double difference_rate = 1;   ///< The same.

  [[nodiscard]] int leaves() const { return 1 << (splits[0] + splits[1]); }
};

struct ConditionalCnnOptions {
  Shape<3> image{32, 32, 1};
  Index classes = 0;
  std::array<Index, 3> filters{20, 20, 40};  ///< {20, 40, 160} for CNN_40.
  /// The tree has 2^(depth − 1) leaves, and 1 gives a plain network. The three convolutions are
  /// spread over the levels: below 3 the root takes more of them, and above 3 each extra level adds
  /// a 3×3 convolution without pooling.
  int depth = 3;
  double conv_dropout = 0;    ///< After the first two convolutions.
  double head_dropout = 0;    ///< Before the 50 units.
  double hidden_dropout = 0;  ///< After them.
  SplitOptions split{};
  RoutingStrategy strategy = RoutingStrategy::fused;
  std::optional<WideTree> wide{};  ///< If it is set, `depth` stays at 3.
  Norm norm = Norm::none;          ///< Of each block, and of the 50 units.
  /// The logits are CosineLogits of the 50 units, in place of a ReLU and a linear layer.
  bool cosine = false;
  bool standardises = false;  ///< An ImageNorm comes first.

  [[nodiscard]] int leaves() const { return wide ? wide->leaves() : 1 << (depth - 1); }
};

namespace detail {

inline constexpr Index embedding_units = 50;

/// The tuned recipe's tree. At CNN_20's cost, it has fewer filters in the first convolution, which
/// all images share, and more in those that are routed.
inline constexpr std::array<Index, 3> wide_filters{12, 24, 96};
inline constexpr double usual_difference_rate = 0.2;
inline constexpr double usual_route_noise = 0.3;

/// WideTree::splits for a power of two.
inline std::array<int, 2> splits_for(unsigned leaves) {
  int const splits = std::countr_zero(leaves);
  return {splits / 2, splits - splits / 2};
}

/// The convolutions along one branch. On 32×32 images the paddings leave 2×2 positions.
inline std::vector<ConvOptions> branch_convolutions(ConditionalCnnOptions const& options) {
  auto const [first, second, third] = options.filters;
  std::vector<ConvOptions> branch{{.from = options.image[2], .to = first, .kernel = 5},
                                  {.from = first, .to = second, .kernel = 5},
                                  {.from = second, .to = third, .kernel = 3, .padding = 1}};
  for (int level = 3; level < options.depth; ++level)
    branch.push_back({.from = third, .to = third, .padding = 1});
  return branch;
}

template <Backend B, Real T>
Sequential<B, T> unpooled_convolution(ConvOptions const& options) {
  Sequential<B, T> layers;
  layers.add("conv", Conv2d<B, T>(options));
  layers.add("relu", Relu<B, T>());
  return layers;
}

/// What comes before the first convolution, which may be nothing.
template <Backend B, Real T = float>
Sequential<B, T> first_layers(ConditionalCnnOptions const& options) {
  Sequential<B, T> layers;
  // Some brightness stays, as the tone of the skin helps to tell people apart.
  if (options.standardises) layers.add("exposure", ImageNorm<B, T>({.brightness = 0.5}));
  return layers;
}

template <Backend B, Real T>
Sequential<B, T> root_of_tree(std::span<ConvOptions const> convolutions,
                              ConditionalCnnOptions const& options) {
  auto series = first_layers<B, T>(options);
  for (std::size_t i = 0; i < convolutions.size(); ++i) {
    if (i > 0) series.add(text("dropout", i), Dropout<B, T>({options.conv_dropout}));
    series.add(text("block", i + 1), ConvBlock<B, T>(convolutions[i], options.norm));
  }
  return series;
}

inline Shape<4> one_image(ConditionalCnnOptions const& options) {
  return {1, options.image[0], options.image[1], options.image[2]};
}

inline LevelOptions wide_level(WideTree const& wide, int splits, double dropout = 0) {
  return {splits, wide.shared, wide.difference_decay, dropout, wide.difference_rate};
}

/// How each of the layers after the first convolution follows from the last. Those before the first
/// split are left out, as they are in the root.
inline std::vector<LevelOptions> levels_below_root(ConditionalCnnOptions const& options) {
  constexpr int most = 12;
  require(1 <= options.depth && options.depth <= most, "ConditionalCnn: depth must be 1 to ", most,
          ", not ", options.depth);
  if (!options.wide) return std::vector<LevelOptions>(static_cast<std::size_t>(options.depth - 1));
  WideTree const& wide = *options.wide;
  require(options.depth == 3, "ConditionalCnn: a wide tree has a depth of 3, not ", options.depth);
  require(wide.splits != std::array{0, 0}, "ConditionalCnn: a wide tree needs at least one split");
  std::vector<LevelOptions> levels;
  for (int const splits : wide.splits) {
    if (splits != 0 || !levels.empty()) levels.push_back(wide_level(wide, splits));
  }
  return levels;
}

inline bool routes_units(ConditionalCnnOptions const& options) {
  return options.wide && options.wide->routes_units;
}

/// All that follows the 50 units.
template <Backend B, Real T>
Sequential<B, T> finish_head(Sequential<B, T> head, ConditionalCnnOptions const& options) {
  if (options.norm == Norm::batch) head.add("norm", BatchNorm<B, T>({.channels = embedding_units}));
  head.add("embedding", Embedding<B, T>());
  if (options.classes == 0) return head;
  if (options.cosine) {
    head.add("dropout2", Dropout<B, T>({options.hidden_dropout}));
    head.add("logits", CosineLogits<B, T>({.from = embedding_units, .to = options.classes}));
    return head;
  }
  head.add("relu", Relu<B, T>());
  head.add("dropout2", Dropout<B, T>({options.hidden_dropout}));
  head.add("logits", Linear<B, T>({.from = embedding_units, .to = options.classes}));
  return head;
}

/// The paper's tree of convolution blocks, under any routing rule. It ends in the 50 units if
/// those are routed too.
template <Backend B, Real T = float, class Rule = HyperplaneSplit<B, T>>
[[nodiscard]] RoutingTree<B, T, Rule> convolution_tree(ConditionalCnnOptions const& options,
                                                       typename Rule::Options const& split) {
  auto const levels = levels_below_root(options);
  auto const branch = branch_convolutions(options);
  std::size_t const in_root = branch.size() - levels.size();
  RoutingTree<B, T, Rule> tree({.input = options.image,
                                .dropout = options.conv_dropout,
                                .split = split,
                                .strategy = options.strategy});
  tree.add_level([&] { return root_of_tree<B, T>(std::span(branch).first(in_root), options); });
  for (std::size_t i = in_root; i < branch.size(); ++i) {
    if (i < 3) {
      tree.add_level([&] { return ConvBlock<B, T>(branch[i], options.norm); }, levels[i - in_root]);
    } else {
      tree.add_level([&] { return unpooled_convolution<B, T>(branch[i]); });
    }
  }
  if (!routes_units(options)) return tree;
  Index const features = tree.output_shape(one_image(options)).size();
  tree.add_level([&] { return Linear<B, T>({.from = features, .to = embedding_units}); },
                 wide_level(*options.wide, 0, options.head_dropout));
  return tree;
}

/// The same convolutions with a gate on each kernel, and no tree.
template <Backend B, Real T = float>
[[nodiscard]] GatedBlocks<B, T> gated_convolutions(ConditionalCnnOptions options,
                                                   typename GatedBlocks<B, T>::Options gates) {
  options.depth = 1;
  gates.dropout = options.conv_dropout;
  return {branch_convolutions(options), gates, options.norm};
}

/// What all leaves share: 50 units, which are the embedding, and the logits. With no classes it
/// ends at the embedding.
template <Backend B, Real T>
[[nodiscard]] Sequential<B, T> shared_head(Layer<B, T> const& convolutions,
                                           ConditionalCnnOptions const& options) {
  Index const features = convolutions.output_shape(one_image(options)).size();
  Sequential<B, T> head;
  head.add("dropout1", Dropout<B, T>({options.head_dropout}));
  head.add("hidden", Linear<B, T>({.from = features, .to = embedding_units}));
  return finish_head(std::move(head), options);
}

/// The paper's start: every weight, bias and hyperplane's normal uniform in ±0.1.
template <Backend B, Real T>
void initialise_as_in_paper(B& backend, Layer<B, T>& model, std::uint64_t seed) {
  model.initialise(backend, seed);
  for (auto const& parameter : model.parameters().trainable()) {
    fill_uniform(backend, parameter.value, Random(seed).fork(parameter.name), 0.1);
  }
}

}  // namespace detail

/// The tree under its head.
template <Backend B, Real T = float>
class ConditionalCnn final : public Sequential<B, T> {
 public:
  /// From images (n, height, width, channels) to logits (n, 1, 1, classes).
  explicit ConditionalCnn(ConditionalCnnOptions const& options)
      : ConditionalCnn(options, options.classes) {
    detail::require_positive("ConditionalCnn", "classes", options.classes);
  }

  /// The same up to the embedding (n, 1, 1, 50), as the tower of a Siamese network.
  [[nodiscard]] static ConditionalCnn without_logits(ConditionalCnnOptions const& options) {
    return {options, 0};
  }

  [[nodiscard]] RoutingTree<B, T>& tree() { return *tree_; }
  [[nodiscard]] RoutingTree<B, T> const& tree() const { return *tree_; }
  [[nodiscard]] Layer<B, T>& head() { return (*this)["head"]; }

 private:
  ConditionalCnn(ConditionalCnnOptions options, Index classes)
      : tree_(&this->add("tree", detail::convolution_tree<B, T>(options, options.split))) {
    options.classes = std::max<Index>(classes, 0);
    this->add("head", detail::routes_units(options) ? detail::finish_head<B, T>({}, options)
                                                    : detail::shared_head(*tree_, options));
  }

  RoutingTree<B, T>* tree_;
};

}  // namespace ccnn
