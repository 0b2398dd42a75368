// Runs a program, which is a template over the backend, on the backend that was asked for. Eigen
// must not pass through nvcc, so the CUDA instantiation lives in the program's own cuda.cu.
#pragma once

#include "ccnn/ccnn.hpp"
#include "support/options.hpp"

namespace examples {

template <class Program>
typename Program::Result run_on_cuda(Program const& program, bool fused);

#if defined(__CUDACC__)

template <class Program>
typename Program::Result run_on_cuda(Program const& program, bool fused) {
  ccnn::Cuda backend({.fused_kernels = fused});
  return program.run(backend);
}

#else

template <class Program>
typename Program::Result run_on_backend(Program const& program, CommonOptions const& options) {
  if (options.backend == "cuda") {
#if defined(CCNN_WITH_CUDA)
    return run_on_cuda(program, options.fused);
#else
    throw ccnn::BackendError(
        "--backend cuda: this build has no CUDA; put nvcc on the PATH and run ./run build");
#endif
  }
  if (options.backend == "reference") {
    ccnn::Reference backend;
    return program.run(backend);
  }
  ccnn::Cpu backend({.threads = options.threads});
  return program.run(backend);
}

#endif

}  // namespace examples
