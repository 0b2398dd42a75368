// The processes that mpirun started. Without mpirun, or in a build without MPI, there is one. Only
// world.hpp knows which build this is, so that installing MPI recompiles next to nothing.
#pragma once

#include "ccnn/backend/collective.hpp"

namespace tools {

struct Processes {
  int index = 0;
  int count = 1;
  int local_index = 0;  ///< Among those on this machine.
  int local_count = 1;
};

Processes processes();

/// The one that prints and saves.
inline bool is_first_process() { return processes().index == 0; }
void wait_for_all_processes();

/// Ends every process with this exit status, unless there is only this one.
void abort_all_processes(int status);

/// Null where there is one process.
template <ccnn::Backend B>
std::unique_ptr<ccnn::Collective<B>> make_collective(B& backend);

}  // namespace tools
