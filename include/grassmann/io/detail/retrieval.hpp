// Ranking by distance, and how good the rankings are.
#pragma once

#include <functional>
#include <numeric>

#include "grassmann/common.hpp"

namespace grassmann::detail {

/// The positions of the `most` least distances, nearest first. Ties keep their order.
inline std::vector<Index> ranking_of(std::span<float const> distances,
                                     Index most = std::numeric_limits<Index>::max()) {
  auto const is_nearer = [&](Index a, Index b) {
    return distances.data()[a] < distances.data()[b];
  };
  std::vector<Index> order(distances.size());
  std::iota(order.begin(), order.end(), 0);
  if (most >= std::ssize(order)) {
    std::stable_sort(order.begin(), order.end(), is_nearer);
    return order;
  }
  std::partial_sort(order.begin(), order.begin() + most, order.end(),
                    [&](Index a, Index b) { return a < b ? !is_nearer(b, a) : is_nearer(a, b); });
  order.resize(static_cast<std::size_t>(most));
  return order;
}

/// Means over queries. One that has nothing relevant to find is not counted.
class RetrievalScores {
 public:
  /// Takes one query's whole ranking. is_relevant(item) says whether an item is a right answer.
  void add(std::span<Index const> ranking, auto const& is_relevant) {
    add(ranking, is_relevant, [](Index /*first*/, Index /*later*/) { return false; });
  }

  /// The same where are_tied(first item of a tie, a later item) says that their order is arbitrary.
  /// Each score is then its mean over all such orders.
  void add(std::span<Index const> ranking, auto const& is_relevant, auto const& are_tied) {
    double found = 0;
    double precisions = 0;
    for (Tie tie; (tie.place += tie.size) < std::ssize(ranking);) {
      auto const rest = ranking.subspan(static_cast<std::size_t>(tie.place));
      auto const end = std::find_if(rest.begin() + 1, rest.end(),
                                    [&](Index item) { return !are_tied(rest[0], item); });
      tie.size = end - rest.begin();
      tie.hits = std::count_if(rest.begin(), end, std::cref(is_relevant));
      if (tie.hits == 0) continue;
      if (found == 0) first_hits_.push_back(tie);
      precisions += tie.precisions(found);
      found += static_cast<double>(tie.hits);
    }
    if (found > 0) average_precisions_ += precisions / found;
  }

  [[nodiscard]] Index queries() const { return std::ssize(first_hits_); }

  /// The fraction of the queries that have a relevant item among their first k.
  [[nodiscard]] double recall_at(Index k) const {
    double sum = 0;
    for (Tie const& tie : first_hits_) sum += tie.chance_of_hit_before(k);
    return mean(sum);
  }

  [[nodiscard]] double mean_average_precision() const { return mean(average_precisions_); }

 private:
  /// `size` items in any order, from `place` on, of which `hits` are relevant.
  struct Tie {
    Index place = 0;
    Index size = 0;
    Index hits = 0;

    static double ratio(Index a, Index b) {
      return static_cast<double>(a) / static_cast<double>(b);
    }

    /// The expected sum of the precision at each of its hits, with `found` hits before the tie.
    [[nodiscard]] double precisions(double found) const {
      double sum = 0;
      for (Index i = 0; i < size; ++i) {
        double const hits_before = i == 0 ? 0 : ratio(i * (hits - 1), size - 1);
        sum += (found + hits_before + 1) / static_cast<double>(place + i + 1);
      }
      return sum * ratio(hits, size);
    }

    [[nodiscard]] double chance_of_hit_before(Index k) const {
      double none = 1;
      for (Index i = 0; i < size && place + i < k && none > 0; ++i)
        none *= ratio(size - hits - i, size - i);
      return 1 - none;
    }
  };

  [[nodiscard]] double mean(double sum) const {
    require(queries() > 0, "RetrievalScores: no query had anything relevant to find");
    return sum / static_cast<double>(queries());
  }

  std::vector<Tie> first_hits_;
  double average_precisions_ = 0;
};

}  // namespace grassmann::detail
