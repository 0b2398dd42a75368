// What the training of a conditional model reports.
#pragma once

#include <vector>

#include "ccnn/metrics/identification.hpp"
#include "ccnn/metrics/statistics.hpp"
#include "ccnn/train/result.hpp"

namespace ccnn {

/// Where the test images went. For a forest it is of the first tree, and for pairs of their first
/// faces.
struct Routing {
  std::vector<int> leaf_of{};            ///< For each image. Empty if nothing routes.
  std::vector<double> leaf_fractions{};  ///< Of the images, in each leaf.
  std::vector<double> gate_fractions{};  ///< Of the filters that were on, in each gated block.
  /// The normalised mutual information of leaf and view, if the images have views.
  std::optional<double> leaf_view_information{};
};

struct ConditionalResult : TrainingResult {
  /// The embedding of each, and its logits unless those of all images pass 4 million.
  Inference test_images{};
  std::vector<double> accuracy_by_tree{};  ///< Of a forest's trees, each alone.
  Routing routing{};
  double ms_per_image = 0;  ///< Of inference on the test images.
  Index gallery_images = 0;
};

namespace detail {

inline constexpr Index most_kept_logits = 1 << 22;

inline Routing routing_of(Inference const& found, ImageSet const& set, int leaves, bool pairs) {
  Routing routing{.leaf_fractions = {1}};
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

}  // namespace detail
}  // namespace ccnn
