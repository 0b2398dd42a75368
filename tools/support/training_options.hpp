// The options of a program that trains, wherever its method keeps them.
#pragma once

#include "ccnn/train/callbacks.hpp"
#include "ccnn/train/options.hpp"
#include "support/options.hpp"

namespace tools {

struct TrainingOptions {
  DataSource& source;
  ccnn::DataOptions& data;
  ccnn::TrainingOptions& training;
  ccnn::SavingOptions& saving;
  ccnn::Callbacks& callbacks;
  ccnn::ManifestOptions& manifest;

  static TrainingOptions of(DataSource& source, auto& method) {
    return {source, method.data, method.training, method.saving, method.callbacks, method.manifest};
  }
};

}  // namespace tools
