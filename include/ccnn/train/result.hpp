// What every training reports.
#pragma once

#include "ccnn/data/data_notes.hpp"
#include "ccnn/metrics/accuracy.hpp"
#include "ccnn/metrics/guesses.hpp"

namespace ccnn {

/// What write_predictions() and write_report_page() show.
struct Review {
  /// One test image.
  struct Image {
    std::string name;  ///< Its path, if it has one.
    std::int32_t label = 0;
    Guess guess{};
    std::string view{};
    int leaf = -1;  ///< That a tree routed it to, or −1.
    /// Gives its pixels (height, width, 1 or 3). Empty if there is nothing to show.
    std::function<Tensor<std::uint8_t, 3>()> picture{};

    [[nodiscard]] bool is_right() const { return guess.label == label; }
  };

  std::vector<std::string> classes{};  ///< The name of each label.
  std::vector<Image> images{};
  std::map<Index, double> loss_curve{};
  std::map<Index, double> validation_curve{};
};

struct TrainingResult {
  Scores test{};  ///< A recipe fills in this and the next; a Trainer alone tests nothing.
  std::optional<double> validation_accuracy{};  ///< If the data has such a split.
  Index parameters = 0;                         ///< The numbers in the model.
  Index multiply_adds = 0;                      ///< Of inference, for one image.
  double final_loss = 0;                        ///< The mean over about the last 20 steps.
  double ms_per_step = 0;                       ///< The median.
  std::map<Index, double> loss_curve{};         ///< That mean at up to 100 steps.
  DataNotes data_notes{};                       ///< Of a recipe's data, with any warnings.
  std::map<Index, double> validation_curve{};   ///< What Stage::validate gave, by step.
  std::vector<Guess> test_guesses{};            ///< A recipe's, for each test image.
  std::map<std::string, Index> class_sizes{};   ///< A recipe's: the training images of each class.
  Review review{};                              ///< From a recipe that was given the data's path.
};

}  // namespace ccnn
