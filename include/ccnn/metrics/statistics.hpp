// The figures that experiments report: means over folds, ROC curves, mutual information.
#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <span>
#include <vector>

#include "ccnn/core/error.hpp"
#include "ccnn/core/scalar.hpp"

namespace ccnn {

struct Estimate {
  double mean = 0;
  double standard_error = 0;  ///< 0 for a single value.
};

[[nodiscard]] inline Estimate estimate(std::span<double const> values) {
  detail::require(!values.empty(), "estimate: there are no values");
  auto const count = static_cast<double>(values.size());
  double const mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  double squares = 0;
  for (double const value : values) squares += detail::square(value - mean);
  return {mean, count > 1 ? std::sqrt(squares / (count - 1) / count) : 0};
}

struct Roc {
  /// (false positive rate, true positive rate), from (0, 0) to (1, 1).
  std::vector<std::pair<double, double>> points;
  double area = 0;
};

/// A higher score says "same", and a label of 1 is that. Tied scores make one step.
[[nodiscard]] inline Roc roc_curve(std::span<float const> scores,
                                   std::span<std::int32_t const> labels) {
  auto const positives = static_cast<double>(std::count(labels.begin(), labels.end(), 1));
  auto const negatives = static_cast<double>(labels.size()) - positives;
  detail::require(scores.size() == labels.size() && positives > 0 && negatives > 0,
                  "roc_curve: needs a label for each score, and labels of both kinds");
  std::map<float, std::pair<double, double>, std::greater<>> steps;
  for (std::size_t i = 0; i < scores.size(); ++i)
    ++(labels[i] == 1 ? steps[scores[i]].second : steps[scores[i]].first);
  Roc roc{{{0, 0}}};
  double wrong = 0;
  double right = 0;
  for (auto const& [score, step] : steps) {
    roc.area += step.first * (right + step.second / 2) / (positives * negatives);
    wrong += step.first;
    right += step.second;
    roc.points.emplace_back(wrong / negatives, right / positives);
  }
  return roc;
}

/// I(a; b) over the geometric mean of the two entropies: 1 where each labelling determines the
/// other, and 0 where they are independent or one is constant.
template <class A, class B>
[[nodiscard]] double normalised_mutual_information(std::vector<A> const& a,
                                                   std::vector<B> const& b) {
  detail::require<ShapeError>(a.size() == b.size(), "normalised_mutual_information: there are ",
                              a.size(), " and ", b.size(), " labels");
  std::map<A, double> of_a;
  std::map<B, double> of_b;
  std::map<std::pair<A, B>, double> of_both;
  for (std::size_t i = 0; i < a.size(); ++i) {
    ++of_a[a[i]];
    ++of_b[b[i]];
    ++of_both[{a[i], b[i]}];
  }
  auto const entropy = [total = static_cast<double>(a.size())](auto const& counts) {
    double sum = 0;
    for (auto const& [label, count] : counts) sum -= count / total * std::log(count / total);
    return sum;
  };
  double const scale = std::sqrt(entropy(of_a) * entropy(of_b));
  return scale > 0 ? std::max(0.0, entropy(of_a) + entropy(of_b) - entropy(of_both)) / scale : 0;
}

}  // namespace ccnn
