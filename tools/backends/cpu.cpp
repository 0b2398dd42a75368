#include <iostream>

#include "backends/programs.hpp"

namespace tools {
namespace {

/// Processes on one machine divide its cores, unless mpirun has bound each to fewer.
int default_threads() {
  if (processes().count == 1) return 0;
  auto const cores = static_cast<int>(std::thread::hardware_concurrency());
  return std::clamp(cores / processes().local_count, 1, ccnn::Cpu().threads());
}

}  // namespace

template <class Program>
typename Program::Result run_on_cpu(Program const& program, CommonOptions const& options) {
  ccnn::Cpu backend({.threads = options.threads > 0 ? options.threads : default_threads()});
  if (is_first_process()) {
    std::cerr << "On the CPU: " << ccnn::Cpu::instruction_set << ", " << backend.threads()
              << (backend.threads() == 1 ? " thread\n" : " threads\n");
  }
  return run_on(program, backend);
}

INSTANTIATE_PROGRAMS(run_on_cpu);

#ifndef CCNN_WITH_CUDA
template <class Program>
typename Program::Result run_on_cuda(Program const& /*program*/, CommonOptions const& /*options*/) {
  throw ccnn::BackendError(
      "--backend cuda: this build has no CUDA; put nvcc on the PATH and run ./run build");
}

INSTANTIATE_PROGRAMS(run_on_cuda);
#endif

}  // namespace tools
