// What every program that trains reports.
#pragma once

#include <map>
#include <optional>

#include "ccnn/eval/accuracy.hpp"
#include "support/options.hpp"

namespace examples {

struct TrainingResult {
  ccnn::Scores test{};
  std::optional<double> validation_accuracy{};
  Index parameters = 0;
  Index multiply_adds = 0;
  double final_loss = 0;
  double ms_per_step = 0;
  std::map<Index, double> loss_curve{};
};

}  // namespace examples
