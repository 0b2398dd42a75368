#include "ccnn/backend/cpu/backend.hpp"
#include "ccnn/backend/reference/reference.hpp"
#include "support/world.hpp"

namespace tools {

Processes processes() {
  return {world().index(), world().count(), world().local_index(), world().local_count()};
}

void wait_for_all_processes() { world().barrier(); }
void abort_all_processes(int status) { world().abort(status); }

template std::unique_ptr<ccnn::Collective<ccnn::Cpu>> make_collective(ccnn::Cpu&);
template std::unique_ptr<ccnn::Collective<ccnn::Reference>> make_collective(ccnn::Reference&);

}  // namespace tools
