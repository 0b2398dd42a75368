// Every program, for a backend to instantiate.
#pragma once

#include "backends/training.hpp"
#include "grassmann_pool/pool.hpp"
#include "grassmann_retrieve/retrieve.hpp"
#include "predict/predict.hpp"
#include "support/processes.hpp"

namespace tools {

/// A program that trains also takes the other processes.
template <class Program, ccnn::Backend B>
typename Program::Result run_on(Program const& program, B& backend) {
  if constexpr (requires { program.run(backend); }) {
    return program.run(backend);
  } else {
    return program.run(backend, make_collective(backend).get());
  }
}

}  // namespace tools

#define INSTANTIATE_PROGRAM(run, Program) \
  template Program::Result run(Program const&, CommonOptions const&)
#define INSTANTIATE_PROGRAMS(run)         \
  INSTANTIATE_PROGRAM(run, Identify);     \
  INSTANTIATE_PROGRAM(run, Verify);       \
  INSTANTIATE_PROGRAM(run, Classify);     \
  INSTANTIATE_PROGRAM(run, Extend);       \
  INSTANTIATE_PROGRAM(run, Pool<float>);  \
  INSTANTIATE_PROGRAM(run, Pool<double>); \
  INSTANTIATE_PROGRAM(run, Retrieve);     \
  INSTANTIATE_PROGRAM(run, Predict)
