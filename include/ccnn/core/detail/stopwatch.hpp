// Wall-clock timing of repeated work.
#pragma once

#include <algorithm>
#include <chrono>
#include <vector>

namespace ccnn::detail {

/// It runs from when it is made.
class Stopwatch {
 public:
  void restart() { last_ = Clock::now(); }

  /// Records the milliseconds since the last lap or restart, and returns them.
  double lap() {
    auto const now = Clock::now();
    laps_.push_back(std::chrono::duration<double, std::milli>(now - last_).count());
    total_ms_ += laps_.back();
    last_ = now;
    return laps_.back();
  }

  /// Of all the laps.
  [[nodiscard]] double total_seconds() const { return total_ms_ / 1000; }

  /// 0 before the first lap.
  [[nodiscard]] double median_ms() const {
    if (laps_.empty()) return 0;
    auto sorted = laps_;
    std::sort(sorted.begin(), sorted.end());
    return (sorted[(sorted.size() - 1) / 2] + sorted[sorted.size() / 2]) / 2;
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point last_ = Clock::now();
  std::vector<double> laps_;
  double total_ms_ = 0;
};

}  // namespace ccnn::detail
