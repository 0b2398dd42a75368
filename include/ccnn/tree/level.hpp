// The sibling nodes at one depth of a tree. Each computes on its own samples only, and
// activations stay in the batch's order: it is the indices that are sorted.
#pragma once

#include "ccnn/nn/conv_block.hpp"
#include "ccnn/tree/detail/routed_linear.hpp"

namespace ccnn {

/// How the nodes of a level get their samples. The results are the same, except that under `masked`
/// a node's batch statistics are over all samples.
enum class RoutingStrategy : std::uint8_t {
  fused,   ///< One kernel reads the routes itself, where the backend has one; otherwise `gather`.
  gather,  ///< Each node's samples are copied together, and its results are copied back.
  masked,  ///< Every node computes on every sample, and each sample keeps its own node's result.
};

/// What RoutingTree::add_level() takes beside the nodes. The root has no options.
struct LevelOptions {
  /// The binary splits before the level, each of which doubles the nodes. They all read the output
  /// of the last level. With 0, each node there has one child, which takes all of its samples.
  int splits = 1;
  /// Each node's weights are the level's shared ones plus its own difference, which starts at zero.
  /// So a node with few samples still learns from all of them. The nodes must be alike.
  bool shared = false;
  /// The differences decay this many times as fast as other weights. The larger it is, the closer
  /// the nodes stay to one another.
  double difference_decay = 1;
  double dropout = 0;  ///< Of the level's input, where that is to be more than the tree's.
  /// The differences learn, and decay, at this multiple of the optimiser's rate. Adam would
  /// otherwise move them as far on a node's few samples as it moves the shared weights on all.
  double difference_rate = 1;

  void fields(auto&& visit) {
    visit("splits", splits, "shared", shared, "difference_decay", difference_decay, "dropout",
          dropout, "difference_rate", difference_rate);
  }

  friend bool operator==(LevelOptions const&, LevelOptions const&) = default;
};

namespace detail {

/// Copies between the batch's rows and a node's: row rows[i] of the batch is row i of the node.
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

/// Copies the rows of one node's samples, and leaves the others.
template <Real T>
struct CopyOwnRows {
  T const* source;
  T* target;
  Routes routes;
  int node;
  Index columns;

  CCNN_HD void operator()(Index row, Index column) const {
    if (routes.node(row) == node) target[row * columns + column] = source[row * columns + column];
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

/// Sorts a batch by the node of each sample.
template <Backend B>
Routes sort_by_node(In<B, std::int32_t, 1> node_of, int nodes, Pass<B>& pass) {
  auto const order = pass.template take<std::int32_t>(node_of.size());
  auto const offsets = pass.template take<std::int32_t>(nodes + 1);
  stable_partition(pass.backend(), node_of, order, offsets);
  return {node_of.size(), nodes, node_of.data(), order.data(), offsets.data()};
}

/// Writes where each node's samples end in routing order, and then how many each has.
struct CountNodes {
  Routes routes;
  double* counts;

  CCNN_HD void operator()(Index node) const {
    Index const end = routes.begin(static_cast<int>(node) + 1);
    counts[node] = static_cast<double>(end);
    counts[routes.nodes + node] = static_cast<double>(end - routes.begin(static_cast<int>(node)));
  }
};

/// A generic layer is launched from the host, which must therefore learn how many samples each node
/// has. That is a level's one wait for the backend. It is a workspace for the sake of the host
/// memory that comes with one.
template <Backend B>
class NodeCounts : Workspace<B> {
 public:
  NodeCounts(Routes const& routes, Pass<B>& pass)
      : Workspace<B>(pass.backend()), nodes_(routes.nodes) {
    auto const counts = pass.template take<double>(2, nodes_);
    for_each(pass.backend(), nodes_, CountNodes{routes, counts.data()});
    if (pass.is_training()) pass.sum_across_processes(counts[1]);
    auto& bytes = this->arena().readback;
    bytes.resize(static_cast<std::size_t>(counts.size()) * sizeof(double));
    pass.backend().download(bytes.data(), counts.data(), std::ssize(bytes));
  }

  /// As Routes::begin().
  [[nodiscard]] Index begin(int node) const {
    return node == 0 ? 0 : static_cast<Index>(entry(node - 1));
  }

  /// A node may sum across processes, as batch norm does, so in training all must run it if any has
  /// a sample there.
  [[nodiscard]] double in_all_processes(int node) const { return entry(nodes_ + node); }

 private:
  [[nodiscard]] double entry(Index index) const {
    double value = 0;
    std::memcpy(&value, this->arena().readback.data() + index * Index{sizeof value}, sizeof value);
    return value;
  }

  int nodes_;
};

template <Backend B, Real T>
class TreeLevel {
  using Features = In<B, T, 4>;
  using Block = ConvBlock<B, T>;

 public:
  template <class MakeNode>
  TreeLevel(int nodes, MakeNode const& make_node, RoutingStrategy strategy = RoutingStrategy::fused)
      : strategy_(strategy) {
    for (int node = 0; node < nodes; ++node) {
      nodes_.push_back(boxed(make_node()));
      auto* const block = dynamic_cast<Block*>(nodes_.back().get());
      if (block != nullptr && (blocks_.empty() || block->blueprint() == blocks_[0]->blueprint()))
        blocks_.push_back(block);
      if (auto* const linear = dynamic_cast<Linear<B, T>*>(nodes_.back().get()))
        linears_.push_back(linear);
    }
  }

  [[nodiscard]] int size() const { return static_cast<int>(nodes_.size()); }
  [[nodiscard]] Layer<B, T>& node(int index) const {
    return *nodes_[static_cast<std::size_t>(index)];
  }

  /// If the nodes are alike normalised blocks, they give up their norms for one that the caller is
  /// to apply to the level's output. Otherwise null.
  std::unique_ptr<BlockNorm<B, T>> share_norm() {
    if (blocks_.size() != nodes_.size()) return nullptr;
    auto norm = std::move(blocks_[0]->norm_);
    for (Block* const block : blocks_) block->norm_.reset();
    return norm;
  }

  void take_in(B& backend, BlockNorm<B, T> const& shared_norm) {
    for (Block* const block : blocks_) block->take_in(backend, shared_norm);
  }

  Features forward(Features input, Routes const& routes, Pass<B>& pass) const {
    if (fuses_blocks(pass, input.shape()))
      return Block::forward_routed(blocks_, input, routes, pass);
    if (fuses_linears(pass)) return RoutedLinear<B, T>::forward(linears_, input, routes, pass);
    auto const output = pass.template take<T>(node(0).output_shape(input.shape()));
    if (strategy_ == RoutingStrategy::masked) {
      for (int j = 0; j < size(); ++j)
        copy_own_rows(node(j).forward(input, pass), output, routes, j, pass);
      return output;
    }
    auto* const batch_rows = pass.template take<std::int32_t>(routes.samples).data();
    for_each(pass.backend(), routes.samples, FindBatchRows{pass.samples(), routes, batch_rows});
    Features const sorted = gather(input, routes, pass);
    NodeCounts<B> const counts(routes, pass);
    for (int j = 0; j < size(); ++j) {
      Share const share = share_of(j, routes, batch_rows, counts, pass.samples());
      if (share.total > 0) {
        typename Pass<B>::Scope const scope(pass, share.samples);
        scatter(node(j).forward(share.of(sorted), pass), share, output, pass);
      }
      pass.save(share);
    }
    return output;
  }

  /// Returns the input's gradient, if it is wanted, for the caller to add to.
  Out<B, T, 4> backward(Backward<B, T> const& call, Routes const& routes, Pass<B>& pass) const {
    if (fuses_blocks(pass, call.input.shape()))
      return Block::backward_routed(blocks_, call, routes, pass);
    if (fuses_linears(pass)) return RoutedLinear<B, T>::backward(linears_, call, routes, pass);
    auto const input_gradient =
        call.wants_input_gradient ? pass.template take<T>(call.input.shape()) : Out<B, T, 4>{};
    if (strategy_ == RoutingStrategy::masked)
      return backward_masked(call, routes, input_gradient, pass);
    Features const sorted = gather(call.gradient, routes, pass);
    for (int j = size() - 1; j >= 0; --j) {
      auto const share = pass.template restore<Share>();
      if (share.total == 0) continue;
      typename Pass<B>::Scope const scope(pass, share.samples);
      auto const gradient = node(j).backward(share.of(sorted), pass, call.wants_input_gradient);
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
    double total = 0;                     ///< The node's samples in all processes.

    [[nodiscard]] Features of(Features sorted) const {
      return sorted.slice(0, begin, samples.count);
    }
  };

  Out<B, T, 4> backward_masked(Backward<B, T> const& call, Routes const& routes, Out<B, T, 4> sum,
                               Pass<B>& pass) const {
    auto const masked = pass.template take<T>(call.gradient.shape());
    assign(pass.backend(), sum, 0);
    for (int j = size() - 1; j >= 0; --j) {
      assign(pass.backend(), masked, 0);
      copy_own_rows(call.gradient, masked, routes, j, pass);
      auto const gradient = node(j).backward(masked, pass, call.wants_input_gradient);
      if (call.wants_input_gradient) assign(pass.backend(), sum, sum + gradient);
    }
    return sum;
  }

  static void copy_own_rows(Features source, Out<B, T, 4> target, Routes const& routes, int node,
                            Pass<B>& pass) {
    Index const columns = source.rows().extent(1);
    pass.backend().for_each(routes.samples, columns,
                            CopyOwnRows<T>{source.data(), target.data(), routes, node, columns});
  }

  static Share share_of(int node, Routes const& routes, std::int32_t const* batch_rows,
                        NodeCounts<B> const& counts, Samples samples) {
    Index const begin = counts.begin(node);
    samples.count = counts.begin(node + 1) - begin;
    samples.rows = batch_rows + begin;
    return {samples, begin, routes.order + begin, counts.in_all_processes(node)};
  }

  /// A fused kernel would give a frozen node a gradient.
  [[nodiscard]] bool may_fuse(Pass<B> const& pass) const {
    auto const is_frozen = [](auto const& layer) { return layer->is_frozen(); };
    return strategy_ == RoutingStrategy::fused && size() <= FilterBanks<T>::capacity &&
           !(pass.is_training() && std::any_of(nodes_.begin(), nodes_.end(), is_frozen));
  }

  [[nodiscard]] bool fuses_blocks(Pass<B>& pass, Shape<4> input) const {
    return blocks_.size() == nodes_.size() && !blocks_[0]->norm_ && may_fuse(pass) &&
           blocks_[0]->is_fused(pass.backend(), input);
  }

  /// They are alike, since their inputs and their outputs have the same shapes.
  [[nodiscard]] bool fuses_linears(Pass<B>& pass) const {
    return linears_.size() == nodes_.size() && may_fuse(pass) &&
           RoutedLinear<B, T>::fuses(pass.backend(), linears_);
  }

  /// A copy in routing order.
  static Features gather(Features source, Routes const& routes, Pass<B>& pass) {
    auto const sorted = pass.template take<T>(source.shape());
    Index const columns = sorted.rows().extent(1);
    pass.backend().for_each(routes.samples, columns,
                            MoveRows<T, true>{source.data(), sorted.data(), routes.order, columns});
    return sorted;
  }

  static void scatter(Features part, Share const& share, Out<B, T, 4> target, Pass<B>& pass) {
    Index const columns = part.rows().extent(1);
    pass.backend().for_each(
        part.extent(0), columns,
        MoveRows<T, false>{part.flat().data(), target.data(), share.order, columns});
  }

  RoutingStrategy strategy_;
  std::vector<std::unique_ptr<Layer<B, T>>> nodes_;
  std::vector<Block*> blocks_;  ///< The same nodes, if they are all alike convolution blocks.
  std::vector<Linear<B, T>*> linears_;  ///< Or if they are all linear layers.
};

}  // namespace detail
}  // namespace ccnn
