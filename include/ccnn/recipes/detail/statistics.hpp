// The figures that experiments report: means over folds, ROC curves, and where images were routed.
#pragma once

#include "ccnn/recipes/result.hpp"

namespace ccnn::detail {

[[nodiscard]] inline VerificationResult::Estimate estimate(std::span<double const> values) {
  require(!values.empty(), "estimate: there are no values");
  auto const count = static_cast<double>(values.size());
  double const mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  double squares = 0;
  for (double const value : values) squares += square(value - mean);
  return {mean, count > 1 ? std::sqrt(squares / (count - 1) / count) : 0};
}

/// A higher score says "same", and a label of 1 is that. Tied scores make one step.
[[nodiscard]] inline VerificationResult::Roc roc_curve(std::span<float const> scores,
                                                       std::span<std::int32_t const> labels) {
  auto const positives = static_cast<double>(std::count(labels.begin(), labels.end(), 1));
  auto const negatives = static_cast<double>(labels.size()) - positives;
  require(scores.size() == labels.size() && positives > 0 && negatives > 0,
          "roc_curve: needs a label for each score, and labels of both kinds");
  std::map<float, std::pair<double, double>, std::greater<>> steps;
  for (std::size_t i = 0; i < scores.size(); ++i)
    ++(labels[i] == 1 ? steps[scores[i]].second : steps[scores[i]].first);
  VerificationResult::Roc roc{{{0, 0}}};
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
  require<ShapeError>(a.size() == b.size(), "normalised_mutual_information: there are ", a.size(),
                      " and ", b.size(), " labels");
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

inline ConditionalResult::Routing routing_of(Description const& found, ImageSet const& set,
                                             int leaves, bool pairs) {
  ConditionalResult::Routing routing{.leaf_fractions = {1}};
  auto const count = static_cast<double>(set.size());
  for (Index block = 0; block < found.gate_share.extent(1) / (pairs ? 2 : 1); ++block) {
    double sum = 0;
    for (Index n = 0; n < set.size(); ++n) sum += found.gate_share(n, block);
    routing.gate_fractions.push_back(sum / count);
  }
  if (found.leaves.extent(1) == 0) return routing;
  auto& fractions = routing.leaf_fractions = std::vector<double>(static_cast<std::size_t>(leaves));
  for (Index n = 0; n < set.size(); ++n) {
    auto const leaf = static_cast<std::size_t>(
        routing.leaf_of.emplace_back(static_cast<int>(found.leaves(n, 0))));
    fractions.resize(std::max(fractions.size(), leaf + 1));
    ++fractions[leaf];
  }
  for (double& fraction : fractions) fraction /= count;
  if (!set.views.empty())
    routing.leaf_view_information = normalised_mutual_information(routing.leaf_of, set.views);
  return routing;
}

}  // namespace ccnn::detail
