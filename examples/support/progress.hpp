// A progress bar on standard error, and the timings that the reports need.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <optional>
#include <string>
#include <vector>

#include "support/options.hpp"
#include "support/processes.hpp"

namespace examples {

class Stopwatch {
 public:
  void restart() { last_ = Clock::now(); }

  /// Records the time since the last lap or restart.
  void lap() {
    auto const now = Clock::now();
    laps_.push_back(std::chrono::duration<double, std::milli>(now - last_).count());
    last_ = now;
  }

  [[nodiscard]] double last_ms() const { return laps_.back(); }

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
};

/// A terminal gets one line that is redrawn; a log gets ten lines.
class Progress {
 public:
  explicit Progress(Index total, Index done = 0, char const* unit = "step")
      : total_(total), done_(done), unit_(unit), redraws_(isatty(STDERR_FILENO) != 0) {}
  Progress(Progress const&) = delete;
  Progress& operator=(Progress const&) = delete;
  ~Progress() { end_line(); }

  void restart_clock() {
    end_line();
    watch_.restart();
  }

  void finish_step(double loss) { advance(done_ + 1, loss); }

  void advance(Index done, std::optional<double> loss = std::nullopt) {
    watch_.lap();
    seconds_ += watch_.last_ms() / 1000;
    Index const updates = redraws_ ? 200 : 10;
    bool const moved = done * updates / total_ > done_ * updates / total_;
    done_ = done;
    if (moved && is_first_process()) draw(loss);
  }

  [[nodiscard]] double ms_per_step() const { return watch_.median_ms(); }

 private:
  void draw(std::optional<double> loss) {
    constexpr Index width = 30;
    std::string const bar(static_cast<std::size_t>(width * done_ / total_), '=');
    std::fprintf(stderr, "%s[%-30s] %s %lld of %lld, ", redraws_ ? "\r" : "", bar.c_str(), unit_,
                 static_cast<long long>(done_), static_cast<long long>(total_));
    if (loss) std::fprintf(stderr, "loss %.4f, ", *loss);
    std::fprintf(stderr, "%.0f s ", seconds_);
    line_is_open_ = true;
    if (!redraws_ || done_ == total_) end_line();
  }

  void end_line() {
    if (std::exchange(line_is_open_, false)) std::fputc('\n', stderr);
  }

  Index total_;
  Index done_;
  char const* unit_;
  bool redraws_;
  bool line_is_open_ = false;
  double seconds_ = 0;
  Stopwatch watch_;
};

}  // namespace examples
