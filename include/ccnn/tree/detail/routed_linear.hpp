// A level of small Linear nodes on a GPU. Each launch covers all the nodes, where a product for
// each would take hundreds of launches and a wait for the nodes' sizes.
#pragma once

#include "ccnn/backend/conv_block_call.hpp"
#include "ccnn/nn/linear.hpp"

namespace ccnn::detail {

struct LinearSize {
  Index from, to;
};

/// Over (samples, to).
template <Real T>
struct RoutedProduct {
  Routes routes;
  LinearSize size;
  FilterBanks<T const> nodes;
  T const* input;
  T* output;

  CCNN_HD void operator()(Index sample, Index unit) const {
    int const node = routes.node(sample);
    T const* const weights = nodes.weights[node] + unit * size.from;
    T sum = nodes.biases[node][unit];
    for (Index i = 0; i < size.from; ++i) sum += weights[i] * input[sample * size.from + i];
    output[sample * size.to + unit] = sum;
  }
};

/// Over (samples, from).
template <Real T>
struct RoutedInputGradient {
  Routes routes;
  LinearSize size;
  FilterBanks<T const> nodes;
  T const* gradient;
  T* input_gradient;

  CCNN_HD void operator()(Index sample, Index i) const {
    T const* const weights = nodes.weights[routes.node(sample)] + i;
    T sum = 0;
    for (Index unit = 0; unit < size.to; ++unit)
      sum += weights[unit * size.from] * gradient[sample * size.to + unit];
    input_gradient[sample * size.from + i] = sum;
  }
};

/// Over (nodes · to, from + 1), whose last column is the bias.
template <Real T>
struct RoutedWeightGradient {
  Routes routes;
  LinearSize size;
  FilterBanks<T> gradients;
  T const* input;
  T const* gradient;

  CCNN_HD void operator()(Index node_and_unit, Index i) const {
    auto const node = static_cast<int>(node_and_unit / size.to);
    Index const unit = node_and_unit % size.to;
    bool const is_bias = i == size.from;
    T sum = 0;
    for (Index at = routes.begin(node), end = routes.begin(node + 1); at < end; ++at) {
      Index const sample = routes.sample(at);
      sum += gradient[sample * size.to + unit] * (is_bias ? 1 : input[sample * size.from + i]);
    }
    (is_bias ? gradients.biases[node][unit] : gradients.weights[node][unit * size.from + i]) += sum;
  }
};

template <Backend B, Real T>
struct RoutedLinear {
  using Nodes = std::span<Linear<B, T>* const>;

  /// The nodes must be alike, and a node's weights fit in cache. Larger ones are left to cuBLAS.
  static bool fuses(B const& backend, Nodes nodes) {
    if constexpr (IsGpu<B>) {
      LinearSize const size{nodes[0]->options_.from, nodes[0]->options_.to};
      return backend.uses_fused_kernels() && size.from * size.to * Index{sizeof(T)} <= 128 * 1024;
    } else {
      return false;
    }
  }

  static In<B, T, 4> forward(Nodes nodes, In<B, T, 4> input, Routes const& routes, Pass<B>& pass) {
    LinearSize const size{nodes[0]->options_.from, nodes[0]->options_.to};
    auto const output = pass.template take<T>(nodes[0]->output_shape(input.shape()));
    pass.backend().for_each(
        routes.samples, size.to,
        RoutedProduct<T>{routes, size, Banks<T>::values(nodes), input.data(), output.data()});
    return output;
  }

  static Out<B, T, 4> backward(Nodes nodes, Backward<B, T> const& call, Routes const& routes,
                               Pass<B>& pass) {
    LinearSize const size{nodes[0]->options_.from, nodes[0]->options_.to};
    pass.backend().for_each(routes.nodes * size.to, size.from + 1,
                            RoutedWeightGradient<T>{routes, size, Banks<T>::gradients(nodes),
                                                    call.input.data(), call.gradient.data()});
    if (!call.wants_input_gradient) return {};
    auto const input_gradient = pass.template take<T>(call.input.shape());
    pass.backend().for_each(routes.samples, size.from,
                            RoutedInputGradient<T>{routes, size, Banks<T>::values(nodes),
                                                   call.gradient.data(), input_gradient.data()});
    return input_gradient;
  }
};

}  // namespace ccnn::detail
