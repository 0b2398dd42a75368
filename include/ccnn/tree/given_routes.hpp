// A routing rule that is told each sample's leaf. Routing by the true pose shows the most that a
// learnt hyperplane could gain.
#pragma once

#include "ccnn/tree/hyperplane_split.hpp"

namespace ccnn {

namespace detail {

struct LookUpChild {
  std::int32_t const* leaves;
  Index known;
  int leaves_under_child;
  int children_count;
  Samples samples;
  std::int32_t* children;

  CCNN_HD void operator()(Index sample) const {
    Index const id = samples.id(sample);
    int const leaf = 0 <= id && id < known ? leaves[id] : -1;
    bool const exists = 0 <= leaf && leaf < leaves_under_child * children_count;
    children[sample] = exists ? leaf / leaves_under_child : 0;
    if (!exists) samples.report(sample, Fault::bad_label);
  }
};

}  // namespace detail

/// A rule for RoutingTree that ignores the features, and sends each sample towards the leaf that a
/// table names for its id. A model that uses it cannot be loaded again.
template <Backend B, Real T = float>
class GivenRoutes {
 public:
  /// The table of leaves, and how many leaves the tree has.
  struct Options {
    /// The leaf of each sample id. The caller keeps it, and replaces it for another set of images.
    TensorOn<B, std::int32_t, 1> const* leaves = nullptr;
    int leaf_count = 0;
  };
  static constexpr std::string_view tree_kind = "TreeWithGivenRoutes";

  GivenRoutes(Options const& options, int nodes, Index /*features*/) : options_(options) {
    detail::require(options.leaves != nullptr && options.leaf_count >= 2 * nodes,
                    "GivenRoutes: needs the leaves, and a leaf_count (", options.leaf_count,
                    ") of at least ", 2 * nodes);
  }

  void route(In<B, T, 2> /*features*/, Routes const& routes, Out<B, std::int32_t, 1> children,
             Pass<B>& pass) const {
    for_each(pass.backend(), routes.samples,
             detail::LookUpChild{options_.leaves->data(), options_.leaves->size(),
                                 options_.leaf_count / (2 * routes.nodes), 2 * routes.nodes,
                                 pass.samples(), children.data()});
  }

  // There is nothing to learn.
  [[nodiscard]] static Index multiply_adds() { return 0; }
  static void initialise(B& /*backend*/, Random /*random*/) {}
  [[nodiscard]] static ParameterList<B, T> parameters() { return {}; }
  static void backward(In<B, T, 2> /*features*/, Out<B, T, 2> /*gradient*/, Pass<B>& /*pass*/) {}
  static void fit(In<B, T, 2> /*features*/, Routes const& /*routes*/, Groups<B> /*groups*/,
                  Pass<B>& /*pass*/) {}

 private:
  Options options_;
};

}  // namespace ccnn
