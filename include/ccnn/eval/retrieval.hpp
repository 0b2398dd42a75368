// Ranking by distance, and how good the rankings are.
#pragma once

#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

#include "ccnn/core/error.hpp"

namespace ccnn {

/// The positions of the distances, nearest first. Ties keep their order.
[[nodiscard]] inline std::vector<Index> ranking_of(std::span<float const> distances) {
  std::vector<Index> order(distances.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](Index a, Index b) { return distances.data()[a] < distances.data()[b]; });
  return order;
}

/// Means over queries. One that has nothing relevant to find is not counted.
class RetrievalScores {
 public:
  /// Takes one query's whole ranking. is_relevant(item) says whether an item is a right answer.
  void add(std::span<Index const> ranking, auto const& is_relevant) {
    double found = 0;
    double precisions = 0;
    for (Index place = 0; place < std::ssize(ranking); ++place) {
      if (!is_relevant(ranking.data()[place])) continue;
      if (found == 0) first_hits_.push_back(place);
      precisions += ++found / static_cast<double>(place + 1);
    }
    if (found > 0) average_precisions_ += precisions / found;
  }

  [[nodiscard]] Index queries() const { return std::ssize(first_hits_); }

  /// The fraction of the queries that have a relevant item among their first k.
  [[nodiscard]] double recall_at(Index k) const {
    return mean(static_cast<double>(std::count_if(first_hits_.begin(), first_hits_.end(),
                                                  [&](Index place) { return place < k; })));
  }

  [[nodiscard]] double mean_average_precision() const { return mean(average_precisions_); }

 private:
  [[nodiscard]] double mean(double sum) const {
    detail::require(queries() > 0, "RetrievalScores: no query had anything relevant to find");
    return sum / static_cast<double>(queries());
  }

  std::vector<Index> first_hits_;
  double average_precisions_ = 0;
};

}  // namespace ccnn
