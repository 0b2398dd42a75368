// The processes that mpirun started. Without mpirun, or in a build without MPI, there is one.
#pragma once

#include <memory>

#include "ccnn/nn/collective.hpp"

#if defined(CCNN_WITH_MPI)
#include "ccnn/parallel/data_parallel.hpp"
#endif

namespace examples {

#if defined(CCNN_WITH_MPI)

inline ccnn::Mpi& processes() {
  static ccnn::Mpi world;
  return world;
}

/// Null where there is one process.
template <ccnn::Backend B>
std::unique_ptr<ccnn::Collective<B>> make_collective(B& backend) {
  return ccnn::make_collective(backend, processes());
}

#else

struct OneProcess {
  static int index() { return 0; }
  static int local_index() { return 0; }
  static int local_count() { return 1; }
  static int count() { return 1; }
  static void barrier() {}
  static void abort(int /*status*/) {}
};

inline OneProcess processes() { return {}; }

template <ccnn::Backend B>
std::unique_ptr<ccnn::Collective<B>> make_collective(B& /*backend*/) {
  return nullptr;
}

#endif

/// The one that prints and saves.
inline bool is_first_process() { return processes().index() == 0; }
inline void wait_for_all_processes() { processes().barrier(); }

}  // namespace examples
