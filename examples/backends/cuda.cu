#include "backends/programs.hpp"

namespace examples {

template <class Program>
typename Program::Result run_on_cuda(Program const& program, CommonOptions const& options) {
  ccnn::Cuda backend(
      {.device = ccnn::device_for(processes().local_index()), .fused_kernels = options.fused});
  return run_on(program, backend);
}

INSTANTIATE_PROGRAMS(run_on_cuda);

}  // namespace examples
