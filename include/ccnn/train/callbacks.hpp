// How a training tells its caller of its progress, and is told to stop.
#pragma once

#include "ccnn/train/options.hpp"

namespace ccnn {

struct Progress {
  std::string_view unit;  ///< "step" in training, and "image" while features are cached.
  Index done = 0;
  Index total = 0;
  double seconds = 0;            ///< Spent on them so far.
  std::optional<double> loss{};  ///< In training, the mean over about the last 20 steps.
};

/// Each may be left empty. Of several processes, only the first calls any but `on_stepping` and
/// `on_data`.
struct Callbacks {
  /// After each step, and as features are cached.
  std::function<void(Progress const&)> on_progress{};
  /// A line for a log, such as the size of a cache.
  std::function<void(std::string const&)> on_message{};
  /// Asked after each step. If it says so, the training saves a checkpoint and throws Stopped.
  std::function<bool()> should_stop{};
  /// With true before a stage's steps, and with false once its last is saved or one has thrown.
  /// Only in between is `should_stop` asked, so that is the time to put off signals.
  std::function<void(bool)> on_stepping{};
  /// Before each checkpoint is written.
  std::function<void()> before_saving{};
  /// Once a recipe has listed the data at a path, and before it saves anything. It may change where
  /// the training is saved. If splits were drawn, write_splits(path) saves them as a CSV file.
  std::function<void(SavingOptions& saving, std::vector<std::filesystem::path> const& files,
                     std::function<void(std::filesystem::path const&)> const& write_splits)>
      on_data{};
};

/// Thrown by a training that was told to stop. Only the first of several processes throws it, and
/// must end the others.
class Stopped : public Error {
 public:
  using Error::Error;
};

namespace detail {

/// Those that this process calls.
inline Callbacks of_process(Callbacks callbacks, auto const* processes) {
  if (processes == nullptr || processes->index() == 0) return callbacks;
  return {.on_stepping = callbacks.on_stepping, .on_data = callbacks.on_data};
}

}  // namespace detail

}  // namespace ccnn
