// The sibling nodes at one depth of a tree. Each computes on its own samples only, and
// activations stay in the batch's order: it is the indices that are sorted.
#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "ccnn/nn/conv_block.hpp"

namespace ccnn::detail {

/// Copies between the batch's rows and a node's: row rows[i] of the batch is row i of the share.
template <Real T, bool ToShare>
struct MoveRows {
  T const* source;
  T* target;
  std::int32_t const* rows;
  Index columns;

  CCNN_HD void operator()(Index i, Index column) const {
    target[(ToShare ? i : rows[i]) * columns + column] =
        source[(ToShare ? rows[i] : i) * columns + column];
  }
};

/// The row in the batch of each sample in routing order. It differs from the order in nested trees.
struct FindBatchRows {
  Samples samples;
  Routes routes;
  std::int32_t* rows;

  CCNN_HD void operator()(Index position) const {
    rows[position] = static_cast<std::int32_t>(samples.row(routes.sample(position)));
  }
};

template <Backend B, Real T>
class TreeLevel {
  using Features = In<B, T, 4>;
  using Block = ConvBlock<B, T>;

 public:
  template <class MakeNode>
  TreeLevel(int nodes, MakeNode const& make_node) {
    using Concrete = decltype(make_node());
    for (int node = 0; node < nodes; ++node) {
      auto layer = std::make_unique<Concrete>(make_node());
      if constexpr (std::same_as<Concrete, Block>) {
        if (blocks_.empty() || layer->options() == blocks_[0]->options())
          blocks_.push_back(layer.get());
      }
      nodes_.push_back(std::move(layer));
    }
  }

  [[nodiscard]] int size() const { return static_cast<int>(nodes_.size()); }
  [[nodiscard]] Layer<B, T>& node(int index) const {
    return *nodes_[static_cast<std::size_t>(index)];
  }

  Features forward(Features input, Routes const& routes, Pass<B>& pass) const {
    if (is_fused(pass.backend(), input.shape()))
      return Block::forward_routed(blocks_, input, routes, pass);
    auto const output = pass.template take<T>(node(0).output_shape(input.shape()));
    auto* const batch_rows = pass.template take<std::int32_t>(routes.samples).data();
    for_each(pass.backend(), routes.samples, FindBatchRows{pass.samples(), routes, batch_rows});
    auto const sorted = pass.template take<T>(input.shape());
    for (int j = 0; j < size(); ++j) {
      Share const share = share_of(j, routes, batch_rows, pass);
      if (share.samples.count > 0) {
        typename Pass<B>::Scope const scope(pass, share.samples);
        scatter(node(j).forward(gather(input, share, sorted, pass), pass), share, output, pass);
      }
      pass.save(share);
    }
    return output;
  }

  /// Returns the input's gradient, if it is wanted, for the caller to add to.
  Out<B, T, 4> backward(Backward<B, T> const& call, Routes const& routes, Pass<B>& pass) const {
    if (is_fused(pass.backend(), call.input.shape()))
      return Block::backward_routed(blocks_, call, routes, pass);
    auto const input_gradient =
        call.wants_input_gradient ? pass.template take<T>(call.input.shape()) : Out<B, T, 4>{};
    auto const sorted = pass.template take<T>(call.gradient.shape());
    for (int j = size() - 1; j >= 0; --j) {
      auto const share = pass.template restore<Share>();
      if (share.samples.count == 0) continue;
      typename Pass<B>::Scope const scope(pass, share.samples);
      auto const gradient = node(j).backward(gather(call.gradient, share, sorted, pass), pass,
                                             call.wants_input_gradient);
      if (call.wants_input_gradient) scatter(gradient, share, input_gradient, pass);
    }
    return input_gradient;
  }

 private:
  /// One node's samples.
  struct Share {
    Samples samples;
    Index begin = 0;                      ///< In routing order.
    std::int32_t const* order = nullptr;  ///< Their rows in this level's input.
  };

  /// A generic layer is launched from the host, which must therefore learn the node's size.
  static Share share_of(int node, Routes const& routes, std::int32_t const* batch_rows,
                        Pass<B>& pass) {
    std::int32_t range[2]{};
    pass.backend().download(range, routes.offsets + node, sizeof range);
    Samples samples = pass.samples();
    samples.count = range[1] - range[0];
    samples.rows = batch_rows + range[0];
    return {samples, range[0], routes.order + range[0]};
  }

  [[nodiscard]] bool is_fused(B& backend, Shape<4> input) const {
    return blocks_.size() == nodes_.size() && size() <= FilterBanks<T>::capacity &&
           blocks_[0]->is_fused(backend, input);
  }

  /// Copies a node's rows of `source` into its part of `sorted`, and returns that part.
  static Features gather(Features source, Share const& share, Out<B, T, 4> sorted, Pass<B>& pass) {
    auto const part = sorted.slice(0, share.begin, share.samples.count);
    pass.backend().for_each(
        part.extent(0), part[0].size(),
        MoveRows<T, true>{source.data(), part.data(), share.order, part[0].size()});
    return part;
  }

  static void scatter(Features part, Share const& share, Out<B, T, 4> target, Pass<B>& pass) {
    pass.backend().for_each(
        part.extent(0), part[0].size(),
        MoveRows<T, false>{part.flat().data(), target.data(), share.order, part[0].size()});
  }

  std::vector<std::unique_ptr<Layer<B, T>>> nodes_;
  std::vector<Block*> blocks_;  ///< The same nodes, if they are all alike convolution blocks.
};

}  // namespace ccnn::detail
