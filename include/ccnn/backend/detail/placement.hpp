// Where in an arena each request goes. It deals in offsets alone, so a scope that does not fit its
// arena still learns how much the next one needs.
#pragma once

#include <algorithm>
#include <vector>

#include "ccnn/core/config.hpp"

namespace ccnn::detail {

class Placement {
 public:
  /// The end of the highest range that was ever taken.
  [[nodiscard]] Index extent() const { return extent_; }

  /// What take() would return.
  [[nodiscard]] Index next_offset(Index bytes) {
    auto const best = tightest_gap(bytes);
    return best == gaps_.end() ? top_ : best->begin;
  }

  /// Returns the offset of a range in the tightest gap that holds it, or else at the top.
  Index take(Index bytes) {
    auto const best = tightest_gap(bytes);
    if (best == gaps_.end()) {
      top_ += bytes;
      extent_ = std::max(extent_, top_);
      return top_ - bytes;
    }
    Index const offset = best->begin;
    best->begin += bytes;
    if (best->size() == 0) gaps_.erase(best);
    return offset;
  }

  /// Frees a range from take().
  void give_back(Index offset, Index bytes) {
    constexpr std::size_t ample = 64;  // So that a later step need not allocate for one gap more.
    gaps_.reserve(ample);
    Gap freed{offset, offset + bytes};
    for (auto gap = gaps_.begin(); gap != gaps_.end();) {
      bool const adjoins = gap->end == freed.begin || gap->begin == freed.end;
      if (adjoins) freed = {std::min(gap->begin, freed.begin), std::max(gap->end, freed.end)};
      gap = adjoins ? gaps_.erase(gap) : gap + 1;
    }
    if (freed.end == top_) {
      top_ = freed.begin;
    } else {
      gaps_.push_back(freed);
    }
  }

  void clear() {
    top_ = extent_ = 0;
    gaps_.clear();
  }

 private:
  struct Gap {
    Index begin;
    Index end;

    [[nodiscard]] Index size() const { return end - begin; }
  };

  std::vector<Gap>::iterator tightest_gap(Index bytes) {
    auto best = gaps_.end();
    for (auto gap = gaps_.begin(); gap != gaps_.end(); ++gap) {
      if (gap->size() >= bytes && (best == gaps_.end() || gap->size() < best->size())) best = gap;
    }
    return best;
  }

  Index top_ = 0;
  Index extent_ = 0;
  std::vector<Gap> gaps_;  ///< Below the top, and none adjoins another.
};

}  // namespace ccnn::detail
