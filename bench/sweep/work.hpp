// What native.py asks of a library: to repeat one function on given arrays, and say how long it
// took.
#pragma once

#include <chrono>
#include <cstddef>
#include <exception>
#include <functional>
#include <string>

namespace sweep {

using Index = std::ptrdiff_t;

/// Dense, with the last axis varying fastest. One that is not used has a count of 0.
struct Array {
  void* data;
  Index count;
  Index rows;
  Index columns;
};

struct Work {
  char const* function;
  char const* form;  ///< ccnn's interface, or the peer's method.
  bool is_double;
  Index rank;  ///< Or the clusters.
  Index repeats;
  Array inputs[4];
  Array results[3];
  double seconds;  ///< For all the repeats.
};

/// The same as in geometry_peers.py.
inline constexpr double geodesic_fraction = 0.3;

/// Out of line, so that the compiler cannot merge the repeats.
[[gnu::noinline]] inline void time_steps(Work& work, std::function<void()> const& step) {
  using Clock = std::chrono::steady_clock;
  auto const start = Clock::now();
  for (Index i = 0; i < work.repeats; ++i) step();
  work.seconds = std::chrono::duration<double>(Clock::now() - start).count();
}

/// Returns null, or what went wrong.
inline char const* serve(Work& work, void (&in_float)(Work&), void (&in_double)(Work&)) {
  static std::string message;
  try {
    work.seconds = -1;
    (work.is_double ? in_double : in_float)(work);
    return work.seconds < 0 ? "the library has no such function" : nullptr;
  } catch (std::exception const& error) {
    message = error.what();
    return message.c_str();
  }
}

}  // namespace sweep

/// Each of the sweep's libraries defines it.
extern "C" [[gnu::visibility("default")]] char const* sweep_time(sweep::Work* work);
