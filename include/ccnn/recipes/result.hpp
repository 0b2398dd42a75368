// What the training of a conditional model reports.
#pragma once

#include "ccnn/metrics/identification.hpp"
#include "ccnn/train/result.hpp"

namespace ccnn {

struct ConditionalResult : TrainingResult {
  /// Where the test images went. For a forest it is of the first tree, and for pairs of their first
  /// faces.
  struct Routing {
    std::vector<int> leaf_of{};            ///< For each image. Empty if nothing routes.
    std::vector<double> leaf_fractions{};  ///< Of the images, in each leaf.
    std::vector<double> gate_fractions{};  ///< Of the filters that were on, in each gated block.
    /// The normalised mutual information of leaf and view, if the images have views.
    std::optional<double> leaf_view_information{};
  };

  /// The embedding of each, and its logits unless those of all images pass 4 million.
  Description test_images{};
  std::vector<double> accuracy_by_tree{};  ///< Of a forest's trees, each alone.
  Routing routing{};
  double ms_per_image = 0;  ///< Of inference on the test images.
  Index gallery_images = 0;
};

struct VerificationResult {
  struct Estimate {
    double mean = 0;
    double standard_error = 0;  ///< 0 for a single value.
  };

  struct Roc {
    /// (false positive rate, true positive rate), from (0, 0) to (1, 1).
    std::vector<std::pair<double, double>> points;
    double area = 0;
  };

  Estimate accuracy{};  ///< Over the folds.
  std::vector<double> accuracy_by_fold{};
  std::vector<double> accuracy_by_tree{};       ///< Of a forest's trees, each alone.
  std::optional<double> validation_accuracy{};  ///< The mean over the folds.
  Scores test{};                                ///< Of all the tested pairs together.
  Roc roc{};                                    ///< The same.
  ConditionalResult
      first_fold{};  ///< For data that is given by its path, its review is of all folds.
};

}  // namespace ccnn
