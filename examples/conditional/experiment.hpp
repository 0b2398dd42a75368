// One training and its test, as the programs see it.
#pragma once

#include "ccnn/eval/identification.hpp"
#include "conditional/recipe.hpp"
#include "support/training_result.hpp"

namespace examples {

/// What a model makes of each split. Those of an empty split are empty.
struct Descriptions {
  ccnn::Description test;
  ccnn::Description validation;
  ccnn::Description gallery;
};

struct Outcome {
  TrainingResult training;
  Descriptions whole{};
  std::vector<Descriptions> trees{};  ///< Of a forest.
  double ms_per_image = 0;
};

struct Experiment {
  ModelOptions model;
  TrainingOptions options;
  ccnn::ImageFormat format;
  bool pairs = false;
  ccnn::Dataset data;
};

}  // namespace examples
