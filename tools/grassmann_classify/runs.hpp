// What grassmann_classify does once its options are parsed.
#pragma once

#include "grassmann/recipes/options.hpp"
#include "support/training_options.hpp"

namespace tools {

/// Trains from scratch, on a pretrained backbone or on maps, and reports.
void classify(TrainingOptions const& training, grassmann::ClassifyOptions& options,
              CommonOptions const& common);

/// Adds the classes of --data to a model, saves that in --out, and reports.
void extend(std::filesystem::path const& model, double bias, TrainingOptions const& training,
            grassmann::ClassifyOptions const& options, CommonOptions const& common);

}  // namespace tools
