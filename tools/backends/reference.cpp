#include "backends/programs.hpp"

namespace tools {

template <class Program>
typename Program::Result run_on_reference(Program const& program,
                                          CommonOptions const& /*options*/) {
  ccnn::Reference backend;
  return run_on(program, backend);
}

INSTANTIATE_PROGRAMS(run_on_reference);

}  // namespace tools
