// What every training reports.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "ccnn/data/data_notes.hpp"
#include "ccnn/metrics/accuracy.hpp"
#include "ccnn/metrics/guesses.hpp"

namespace ccnn {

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
};

}  // namespace ccnn
