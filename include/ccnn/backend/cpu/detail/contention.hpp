// A parallel region ends only when each of its threads has run. If another process has one of the
// cores, that wait is a time slice, and can cost more than the threads save.
#pragma once

#include <algorithm>
#include <chrono>
#include <ctime>

namespace ccnn::detail {

/// Keeps account of the seconds that threads save, and gives them a rest when those are used up.
class Contention {
 public:
  static double now() {
    auto const time = std::chrono::steady_clock::now().time_since_epoch();
    return std::chrono::duration<double>(time).count();
  }

  /// How long the calling thread has had a core. Windows counts that in ticks that are longer than
  /// a step, so there a thread seems never to wait.
  static double thread_time() {
#if defined(_WIN32)
    return now();
#else
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
#endif
  }

  [[nodiscard]] bool allows_threads(double time) const { return time >= rest_ends_; }

  /// Takes a parallel region, which would have taken one thread as long as `alone`.
  void record(double start, double end, double alone) {
    double const saving = alone - (end - start);
    if (-waking < saving && saving < 0) return;
    savings_ = std::min(savings_ + saving, most_savings);
    if (savings_ == most_savings) rest_ = 0;
    if (savings_ >= 0) return;
    // Each new try costs another wait, so the rests grow for as long as the tries fail.
    rest_ = std::min(4 * std::max(rest_, -savings_), longest_rest);
    rest_ends_ = end + rest_;
    savings_ = 0;
  }

 private:
  static constexpr double waking = 0.0005;  ///< A thread on an idle core starts sooner than this.
  static constexpr double most_savings = 0.02;
  static constexpr double longest_rest = 1;

  double savings_ = 0;
  double rest_ = 0;
  double rest_ends_ = 0;
};

}  // namespace ccnn::detail
