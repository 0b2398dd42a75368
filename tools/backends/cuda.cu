#include "backends/programs.hpp"
#include "support/world.hpp"

namespace tools {

template <class Program>
typename Program::Result run_on_cuda(Program const& program, CommonOptions const& options) {
  int const device = ccnn::device_for(processes().local_index);
  cudaSetDevice(device);  // Or the backend would return to device 0, and so take memory there.
  ccnn::Cuda backend({.device = device, .fused_kernels = options.fused, .tf32 = options.tf32});
  return run_on(program, backend);
}

INSTANTIATE_PROGRAMS(run_on_cuda);

}  // namespace tools
