#include "backends/programs.hpp"

namespace tools {

template <class Program>
typename Program::Result run_on_cuda(Program const& /*program*/, CommonOptions const& /*options*/) {
  throw ccnn::BackendError(
      "--backend cuda: this build has no CUDA; put nvcc on the PATH and run ./run build");
}

INSTANTIATE_PROGRAMS(run_on_cuda);

}  // namespace tools
