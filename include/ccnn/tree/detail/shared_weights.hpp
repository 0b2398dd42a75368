// The weights of a level's nodes as one shared array plus each node's difference from it. The nodes
// compute with the sums, so they may be layers of any kind, and the fused kernels need not know.
#pragma once

#include "ccnn/backend/detail/element_batch.hpp"
#include "ccnn/tree/level.hpp"

namespace ccnn::detail {

/// It writes only what has changed, so threads that share a model for inference only read.
template <Real T>
struct AddDifference {
  T const* shared;
  T const* difference;
  T* sum;

  CCNN_HD void operator()(Index i) const {
    T const value = shared[i] + difference[i];
    if (sum[i] != value) sum[i] = value;
  }
};

template <Real T>
struct TakeGradient {
  T* gradient;
  T* taken;

  CCNN_HD void operator()(Index i) const {
    taken[i] = gradient[i];
    gradient[i] = 0;
  }
};

template <Backend B, Real T>
class SharedWeights {
 public:
  /// Starts from the weights of the first node, and differences of zero.
  void initialise(B& backend, TreeLevel<B, T> const& level) {
    std::vector<ParameterList<B, T>> nodes;
    for (int j = 0; j < level.size(); ++j) {
      require(level.node(j).blueprint() == level.node(0).blueprint(),
              "RoutingTree: the nodes of a shared level must be alike, and node ", j, " is not");
      nodes.push_back(level.node(j).parameters());
    }
    std::size_t count = 0;
    for (auto const& first : nodes[0]) {
      if (first.role == Role::statistic) continue;
      require(first.manifold == nullptr, "RoutingTree: ", first.name,
              " lies on a manifold, which a sum would leave; do not share this level");
      Array& array = count < arrays_.size() ? arrays_[count] : arrays_.emplace_back();
      ++count;
      array.shared.reset(backend, {first.value.size()});
      array.differences.reset(backend, {level.size(), first.value.size()});
      assign(backend, array.shared.value, first.value.flat());
      array.sums.clear();
      for (auto const& node : nodes) array.sums.push_back(node[first.name]);
    }
    add_up(backend);
  }

  /// "shared.NAME" (values) and "differences.NAME" (nodes, values), for each NAME of a node.
  [[nodiscard]] ParameterList<B, T> parameters(LevelOptions const& level) {
    ParameterList<B, T> list;
    for (Array& array : arrays_) {
      list.add("shared." + array.sums[0].name, array.shared, array.sums[0].role);
      list.add("differences." + array.sums[0].name, array.differences);
      ListInternals::entries(list).back().decay_factor = level.difference_decay;
      ListInternals::entries(list).back().rate_factor = level.difference_rate;
    }
    for (auto& entry : ListInternals::entries(list)) entry.lifetime = alive_;
    return list;
  }

  /// Writes each node's weights. A layer cannot tell when its parameters change, so every pass
  /// does.
  void add_up(B& backend) const {
    std::scoped_lock const lock(writing_);
    ElementBatch<B, AddDifference<T>> batch(backend);
    for (Array const& array : arrays_) {
      for (Index j = 0; auto const& sum : array.sums) {
        batch.add(sum.value.size(), {array.shared.value.data(),
                                     array.differences.value.view()[j++].data(), sum.value.data()});
      }
    }
    batch.run();
  }

  /// Moves the nodes' gradients to the shared weights, and also to the differences if they learn.
  void collect_gradients(B& backend, bool differences_learn) {
    for (Array& array : arrays_) {
      Workspace scratch(backend);
      auto const taken = scratch.template take<T>(array.differences.value.shape());
      ElementBatch<B, TakeGradient<T>> batch(backend);
      for (Index j = 0; auto const& sum : array.sums)
        batch.add(sum.value.size(), {sum.gradient.data(), taken[j++].data()});
      batch.run();
      add_column_sums<B, T>(backend, taken, array.shared.gradient.view());
      if (differences_learn)
        assign(backend, array.differences.gradient, array.differences.gradient + taken);
    }
  }

  void copy_first_difference(B& backend) {
    for (Array& array : arrays_) {
      auto const all = array.differences.value.view();
      assign(backend, all.slice(0, 1, all.extent(0) - 1), all[0]);
    }
  }

 private:
  struct Array {
    Weights<B, T, 1> shared;
    Weights<B, T, 2> differences;
    std::vector<Parameter<B, T>> sums;  ///< The nodes' own arrays.
  };

  std::vector<Array> arrays_;
  std::shared_ptr<void const> alive_ = std::make_shared<char>();
  mutable std::mutex writing_;
};

}  // namespace ccnn::detail
