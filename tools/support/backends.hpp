// Runs a program, which is a template over the backend, on the backend that was asked for. The
// files of backends/ instantiate all the programs together, so that they share their layers' code
// and Eigen never passes through nvcc.
#pragma once

#include "support/options.hpp"

namespace tools {

template <class Program>
typename Program::Result run_on_cpu(Program const& program, CommonOptions const& options);
template <class Program>
typename Program::Result run_on_cuda(Program const& program, CommonOptions const& options);
template <class Program>
typename Program::Result run_on_reference(Program const& program, CommonOptions const& options);

template <class Program>
typename Program::Result run_on_backend(Program const& program, CommonOptions const& options) {
  if (options.backend == BackendName::cuda) return run_on_cuda(program, options);
  if (options.backend == BackendName::reference) return run_on_reference(program, options);
  return run_on_cpu(program, options);
}

}  // namespace tools
