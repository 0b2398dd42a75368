// The options that the programs have beside those of the library, and the backend that they choose.
#pragma once

#include "grassmann/common.hpp"

namespace tools {

// The programs are part of the application, and share its plumbing.
using namespace ccnn::detail;
using namespace grassmann::detail;
using ccnn::Index;

enum class BackendName : std::uint8_t { cpu, cuda, reference };

struct CommonOptions {
  BackendName backend = BackendName::cpu;
  int threads = 0;
  bool fused = false;
  bool tf32 = false;
  bool json = false;

  /// The threads that decode images ahead. A CPU's cores are busy with the model.
  [[nodiscard]] int readers() const { return backend == BackendName::cuda ? 8 : 1; }
};

// A program is a template over the backend. Each file of backends/ instantiates all of them, so
// that they share their layers' code and Eigen never passes through nvcc.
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
