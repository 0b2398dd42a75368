// How a level of a RoutingTree follows from the one before it.
#pragma once

namespace ccnn {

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

  void fields(auto&& visit) {
    visit("splits", splits);
    visit("shared", shared);
    visit("difference_decay", difference_decay);
    visit("dropout", dropout);
  }

  friend bool operator==(LevelOptions const&, LevelOptions const&) = default;
};

}  // namespace ccnn
