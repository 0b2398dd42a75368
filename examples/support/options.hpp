// The options that the programs share. Those left unset take defaults that suit the data.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>

#include "ccnn/core/config.hpp"

namespace examples {

using ccnn::Index;

struct CommonOptions {
  std::string backend = "cpu";
  int threads = 0;
  bool fused = false;
  bool json = false;
};

struct TrainingOptions {
  std::optional<std::string> data;
  std::optional<Index> size;
  double crop = 1;
  std::optional<std::string> colour;
  std::optional<Index> steps;
  std::optional<Index> epochs;
  std::optional<Index> batch;
  std::optional<double> rate;
  std::optional<double> decay;
  std::optional<double> dropout;
  double validation = 0;
  std::uint64_t seed = 0;

  /// By default `usual_epochs`, but at least `least` steps.
  [[nodiscard]] Index step_count(Index steps_per_epoch, Index usual_epochs, Index least) const {
    if (steps) return *steps;
    return epochs ? *epochs * steps_per_epoch : std::max(least, usual_epochs * steps_per_epoch);
  }
};

}  // namespace examples
