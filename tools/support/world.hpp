// What processes.hpp declares, on MPI or without it.
#pragma once

#include "support/processes.hpp"

#if defined(CCNN_WITH_MPI)
#include "ccnn/parallel/data_parallel.hpp"
#endif

namespace tools {

#if defined(CCNN_WITH_MPI)

inline ccnn::Mpi& world() {
  static ccnn::Mpi mpi;
  return mpi;
}

template <ccnn::Backend B>
std::unique_ptr<ccnn::Collective<B>> make_collective(B& backend) {
  return ccnn::make_collective(backend, world());
}

#else

struct OneProcess {
  static int index() { return 0; }
  static int count() { return 1; }
  static int local_index() { return 0; }
  static int local_count() { return 1; }
  static void barrier() {}
  static void abort(int /*status*/) {}
};

inline OneProcess world() { return {}; }

template <ccnn::Backend B>
std::unique_ptr<ccnn::Collective<B>> make_collective(B& /*backend*/) {
  return nullptr;
}

#endif

}  // namespace tools
