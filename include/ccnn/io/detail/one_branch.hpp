// A model file without the metadata "switches" does not say whether a tree was saved between
// train_one_branch() and grow(). Its weights do.
#pragma once

#include <algorithm>
#include <string>

#include "ccnn/io/arrays/safetensors.hpp"

namespace ccnn::detail {

inline bool has_trained(SafetensorsFile& file, std::string const& prefix, std::string_view suffix) {
  return std::any_of(file.entries().begin(), file.entries().end(), [&](auto const& entry) {
    if (!entry.first.starts_with(prefix) || !entry.first.ends_with(suffix)) return false;
    auto const values = file.read<double>(entry.first);
    return std::any_of(values.data(), values.data() + values.size(),
                       [](double x) { return x != 0; });
  });
}

/// Biases start at zero. So the root's left child has trained, while its right child and its
/// hyperplane have never seen a sample. `tree` is the tree's path with its final dot.
inline bool trained_one_branch(SafetensorsFile& file, std::string const& tree) {
  return has_trained(file, tree + "level1.node0.", "bias") &&
         !has_trained(file, tree + "level1.node1.", "bias") &&
         file.has(tree + "level0.split.batches") &&
         !has_trained(file, tree + "level0.split.", "batches");
}

}  // namespace ccnn::detail
