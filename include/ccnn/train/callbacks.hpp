// How a training tells its caller of its progress, and is told to stop.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "ccnn/core/error.hpp"

namespace ccnn {

struct Progress {
  std::string_view unit;  ///< "step" in training, and "image" while features are cached.
  Index done = 0;
  Index total = 0;
  double seconds = 0;            ///< Spent on them so far.
  std::optional<double> loss{};  ///< In training, the mean over about the last 20 steps.
};

/// Each may be left empty. Of several processes, only the first calls any but `on_stepping`.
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
};

/// Thrown by a training that was told to stop. Only the first of several processes throws it, and
/// must end the others.
class Stopped : public Error {
 public:
  using Error::Error;
};

}  // namespace ccnn
