// The networks of the conditional CNN paper: the tree, and the plain CNN_20 and CNN_40.
#pragma once

#include <array>
#include <vector>

#include "ccnn/nn/linear.hpp"
#include "ccnn/nn/sequential.hpp"
#include "ccnn/tree/routing_tree.hpp"

namespace ccnn {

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
};

namespace detail {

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

}  // namespace detail

/// A routing tree of convolution blocks under a head that all leaves share: 50 units and the
/// logits.
template <Backend B, Real T = float>
class ConditionalCnn final : public Layer<B, T> {
  using Features = In<B, T, 4>;

 public:
  explicit ConditionalCnn(ConditionalCnnOptions const& options)
      : tree_(&net_.add("tree", make_tree(options))) {
    constexpr Index units = 50;
    Shape<4> const image{1, options.image[0], options.image[1], options.image[2]};
    Sequential<B, T> head;
    head.add("dropout1", Dropout<B, T>({options.head_dropout}));
    head.add("hidden", Linear<B, T>({.from = tree_->output_shape(image).size(), .to = units}));
    head.add("relu", Relu<B, T>());
    head.add("dropout2", Dropout<B, T>({options.hidden_dropout}));
    head.add("logits", Linear<B, T>({.from = units, .to = options.classes}));
    net_.add("head", std::move(head));
  }

  [[nodiscard]] RoutingTree<B, T>& tree() { return *tree_; }
  [[nodiscard]] RoutingTree<B, T> const& tree() const { return *tree_; }
  [[nodiscard]] Layer<B, T>& head() { return net_["head"]; }

  [[nodiscard]] std::string_view kind() const override { return "ConditionalCnn"; }
  [[nodiscard]] Shape<4> output_shape(Shape<4> input) const override {
    return net_.output_shape(input);
  }
  [[nodiscard]] Index multiply_adds(Shape<4> input) const override {
    return net_.multiply_adds(input);
  }

 private:
  static RoutingTree<B, T> make_tree(ConditionalCnnOptions const& options) {
    constexpr int most = RoutingTree<B, T>::most_levels;
    detail::require(1 <= options.depth && options.depth <= most,
                    "ConditionalCnn: depth must be 1 to ", most, ", not ", options.depth);
    auto const branch = detail::branch_convolutions(options);
    std::size_t const in_root = branch.size() + 1 - static_cast<std::size_t>(options.depth);
    RoutingTree<B, T> tree(
        {.input = options.image, .dropout = options.conv_dropout, .split = options.split});
    tree.add_level([&] {
      Sequential<B, T> root;
      for (std::size_t i = 0; i < in_root; ++i) {
        if (i > 0) root.add(detail::text("dropout", i), Dropout<B, T>({options.conv_dropout}));
        root.add(detail::text("block", i + 1), ConvBlock<B, T>(branch[i]));
      }
      return root;
    });
    for (std::size_t i = in_root; i < branch.size(); ++i) {
      if (i < 3) {
        tree.add_level([&] { return ConvBlock<B, T>(branch[i]); });
      } else {
        tree.add_level([&] { return detail::unpooled_convolution<B, T>(branch[i]); });
      }
    }
    return tree;
  }

  void set_up(B& backend, Random random) override { net_.initialise(backend, random); }
  void list_parameters(ParameterList<B, T>& list) override { list = net_.parameters(); }
  Features compute(Features input, Pass<B>& pass) const override {
    return net_.forward(input, pass);
  }
  Features differentiate(Backward<B, T> const& call, Pass<B>& pass) override {
    return net_.backward(call.gradient, pass, call.wants_input_gradient);
  }

  Sequential<B, T> net_;
  RoutingTree<B, T>* tree_;
};

/// The paper's start: every weight, bias and split direction uniform in ±0.1.
template <Backend B, Real T>
void initialise_as_in_paper(B& backend, ConditionalCnn<B, T>& model, std::uint64_t seed) {
  model.initialise(backend, seed);
  for (auto const& parameter : model.parameters().trainable()) {
    fill_uniform(backend, parameter.value, Random(seed).fork(parameter.name), 0.1);
  }
}

}  // namespace ccnn
