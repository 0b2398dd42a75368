// Times a step by the wall clock, after a warm-up, waiting for the backend each time.
#pragma once

#include <benchmark/benchmark.h>

#include <algorithm>
#include <chrono>
#include <set>
#include <string>
#include <vector>

#include "ccnn/ccnn.hpp"
#include "options.hpp"

namespace bench {

using ccnn::detail::text;

/// Adds to the row the steps' median time, their interquartile range over it, and the temporary
/// memory that the backend keeps for them.
template <class B, class Step>
void time_steps(benchmark::State& state, B& backend, Step const& step) {
  using Clock = std::chrono::steady_clock;
  for (int warm_up = 0; warm_up < 2; ++warm_up) step();  // These size the workspace.
  backend.synchronise();
  std::vector<double> times;
  times.reserve(static_cast<std::size_t>(state.max_iterations));
  for ([[maybe_unused]] auto const iteration : state) {
    auto const start = Clock::now();
    step();
    backend.synchronise();
    times.push_back(std::chrono::duration<double, std::milli>(Clock::now() - start).count());
  }
  std::sort(times.begin(), times.end());
  auto const quartile = [&](std::size_t which) { return times[which * times.size() / 4]; };
  state.counters["median_ms"] = quartile(2);
  if (times.size() >= 4) state.counters["spread"] = (quartile(3) - quartile(1)) / quartile(2);
  if (Index const bytes = backend.arenas().idle_bytes(); bytes > 0)
    state.counters["workspace_bytes"] = static_cast<double>(bytes);
}

/// ‖found − exact‖ / ‖exact‖
template <class B>
double relative_error(B& backend, auto const& found, auto const& exact) {
  double const off = ccnn::total(backend, squared(found - exact));
  return off == 0 ? 0 : std::sqrt(off / ccnn::total(backend, squared(exact)));
}

/// Registers measure(state, backend), with a new backend each time.
template <class MakeBackend, class Measure>
void add(std::string const& name, MakeBackend make_backend, Measure measure) {
  // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): the library owns what is registered.
  benchmark::RegisterBenchmark(name.c_str(),
                               [=](benchmark::State& state) {
                                 auto backend = make_backend();
                                 measure(state, backend);
                               })
      ->UseRealTime()
      ->Unit(benchmark::kMillisecond);
}

#if !defined(__CUDACC__)
/// Calls visit(place, make_backend) for one thread and for all.
void for_each_cpu(auto const& visit) {
  benchmark::AddCustomContext("instruction_set", std::string(ccnn::Cpu::instruction_set));
  for (int const threads : std::set{1, ccnn::Cpu().threads()})
    visit(text("cpu:", threads), [threads] { return ccnn::Cpu({.threads = threads}); });
}
#endif

}  // namespace bench
