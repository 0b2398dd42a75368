// Union–find over the numbers 0 … count − 1.
#pragma once

#include <numeric>
#include <utility>
#include <vector>

#include "ccnn/core/config.hpp"

namespace ccnn::detail {

class DisjointSets {
 public:
  explicit DisjointSets(Index count)
      : parents_(static_cast<std::size_t>(count)), sizes_(parents_.size(), 1) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  [[nodiscard]] Index root_of(Index member) {
    Index* const parent = parents_.data();
    while (parent[member] != member) member = parent[member] = parent[parent[member]];
    return member;
  }

  [[nodiscard]] Index size_of(Index member) { return sizes_.data()[root_of(member)]; }

  void join(Index a, Index b) {
    a = root_of(a);
    b = root_of(b);
    if (a == b) return;
    if (size_of(a) < size_of(b)) std::swap(a, b);
    sizes_.data()[a] += sizes_.data()[b];
    parents_.data()[b] = a;
  }

 private:
  std::vector<Index> parents_;
  std::vector<Index> sizes_;
};

}  // namespace ccnn::detail
