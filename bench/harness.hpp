// Times a step by the wall clock, after a warm-up, waiting for the backend each time.
#pragma once

#include <benchmark/benchmark.h>

#include <exception>
#include <iostream>
#include <string>

namespace bench {

template <class B, class Step>
void time_steps(benchmark::State& state, B& backend, Step const& step) {
  step();  // The first one sizes the workspace.
  backend.synchronise();
  for ([[maybe_unused]] auto const iteration : state) {
    step();
    backend.synchronise();
  }
}

template <class Function>
void add(std::string const& name, Function function) {
  // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): the library owns what is registered.
  benchmark::RegisterBenchmark(name.c_str(), function)
      ->UseRealTime()
      ->Unit(benchmark::kMillisecond);
}

/// Takes Google Benchmark's own options, such as --benchmark_filter.
template <class Register>
int run(int argc, char** argv, Register const& register_benchmarks) noexcept {
  try {
    benchmark::Initialize(&argc, argv);
    if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
    register_benchmarks();
    benchmark::RunSpecifiedBenchmarks();
    return 0;
  } catch (std::exception const& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}

}  // namespace bench
