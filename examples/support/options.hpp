// The options that the programs share. Those left unset take defaults that suit the data.
#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "ccnn/core/config.hpp"

namespace examples {

using ccnn::Index;

struct CommonOptions {
  std::string backend = "cpu";
  int threads = 0;
  bool fused = false;
  bool tf32 = false;
  bool json = false;

  /// The threads that decode images ahead. A CPU's cores are busy with the model.
  [[nodiscard]] int readers() const { return backend == "cuda" ? 8 : 1; }
};

struct OutputOptions {
  std::filesystem::path folder;  ///< Empty if nothing is to be saved.
  bool resume = false;
  bool overwrite = false;
  double save_every = 30;  ///< Seconds.
  std::optional<Index> stop_after;
  std::map<std::string, std::string> settings;  ///< What a resumed run must have in common.
  /// The changes to the folder that wait for a save, so that a run which cannot start makes none.
  std::function<void()> before_saving = [] {};
};

struct BadImages {
  bool skip = false;
  Index skipped = 0;
};

struct TrainingOptions {
  std::optional<std::string> data;
  std::optional<Index> size;
  std::optional<double> crop;
  std::optional<std::string> colour;
  std::optional<Index> steps;
  std::optional<Index> epochs;
  std::optional<Index> batch;
  std::optional<double> rate;
  std::optional<double> decay;
  std::optional<double> dropout;
  double validation = 0;
  BadImages bad_images;
  std::uint64_t seed = 0;
  OutputOptions out;

  /// By default `usual_epochs`, but at least `least` steps.
  [[nodiscard]] Index step_count(Index steps_per_epoch, Index usual_epochs, Index least) const {
    if (steps) return *steps;
    return epochs ? *epochs * steps_per_epoch : std::max(least, usual_epochs * steps_per_epoch);
  }
};

}  // namespace examples
