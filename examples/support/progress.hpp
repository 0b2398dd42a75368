// A progress bar on standard error, and the timings that the reports need.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <string>
#include <vector>

#include "support/options.hpp"

namespace examples {

class Stopwatch {
 public:
  /// Records the time since the last lap, or since construction.
  void lap() {
    auto const now = Clock::now();
    laps_.push_back(std::chrono::duration<double, std::milli>(now - last_).count());
    last_ = now;
  }

  [[nodiscard]] double last_ms() const { return laps_.back(); }

  [[nodiscard]] double median_ms() const {
    auto sorted = laps_;
    std::sort(sorted.begin(), sorted.end());
    return (sorted[(sorted.size() - 1) / 2] + sorted[sorted.size() / 2]) / 2;
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point last_ = Clock::now();
  std::vector<double> laps_;
};

/// A terminal gets one line that is redrawn; a log gets ten lines.
class Progress {
 public:
  explicit Progress(Index steps) : steps_(steps), redraws_(isatty(STDERR_FILENO) != 0) {}
  Progress(Progress const&) = delete;
  Progress& operator=(Progress const&) = delete;
  ~Progress() {
    if (redraws_ && 0 < done_ && done_ < steps_) std::fputc('\n', stderr);
  }

  void finish_step(double loss) {
    watch_.lap();
    seconds_ += watch_.last_ms() / 1000;
    ++done_;
    loss_ += (loss - loss_) / static_cast<double>(std::min<Index>(done_, 20));
    Index const updates = redraws_ ? 200 : 10;
    if (done_ * updates / steps_ > (done_ - 1) * updates / steps_) draw();
  }

  /// A running mean over about the last 20 steps.
  [[nodiscard]] double loss() const { return loss_; }
  [[nodiscard]] double ms_per_step() const { return watch_.median_ms(); }

 private:
  void draw() const {
    constexpr Index width = 30;
    std::string const bar(static_cast<std::size_t>(width * done_ / steps_), '=');
    std::fprintf(stderr, "%s[%-30s] step %lld of %lld, loss %.4f, %.0f s%s", redraws_ ? "\r" : "",
                 bar.c_str(), static_cast<long long>(done_), static_cast<long long>(steps_), loss_,
                 seconds_, redraws_ && done_ < steps_ ? " " : "\n");
  }

  Index steps_;
  bool redraws_;
  Index done_ = 0;
  double loss_ = 0;
  double seconds_ = 0;
  Stopwatch watch_;
};

}  // namespace examples
