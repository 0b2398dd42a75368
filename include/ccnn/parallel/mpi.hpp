// The processes that mpirun or srun started. A program started without them is one process, and
// never calls MPI.
#pragma once

#define OMPI_SKIP_MPICXX 1
#define MPICH_SKIP_MPICXX 1
#include <mpi.h>

#include <cstdlib>
#include <exception>
#include <span>
#include <vector>

#include "ccnn/core/error.hpp"
#include "ccnn/core/scalar.hpp"

namespace ccnn {

/// The group of processes. index() is the MPI rank of this one, and count() is their number.
class Mpi {
 public:
  /// Starts MPI unless the program has, and then also ends it.
  Mpi() {
    int started = 0;
    MPI_Initialized(&started);
    if (started == 0 && !was_launched()) return;
    if (started == 0) {
      int provided = 0;
      MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
      owns_ = true;
    }
    MPI_Comm_rank(MPI_COMM_WORLD, &index_);
    MPI_Comm_size(MPI_COMM_WORLD, &count_);
    MPI_Comm machine = MPI_COMM_NULL;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, index_, MPI_INFO_NULL, &machine);
    MPI_Comm_rank(machine, &local_index_);
    MPI_Comm_size(machine, &local_count_);
    MPI_Comm_free(&machine);
  }

  Mpi(Mpi const&) = delete;
  Mpi& operator=(Mpi const&) = delete;

  /// An exception leaves MPI unfinished: MPI_Finalize would wait for processes that wait for this
  /// one, while the launcher ends them all once this one has exited without it.
  ~Mpi() {
    if (owns_ && (count_ == 1 || std::uncaught_exceptions() == 0)) MPI_Finalize();
  }

  [[nodiscard]] int index() const { return index_; }
  [[nodiscard]] int count() const { return count_; }
  /// Among the processes on this machine.
  [[nodiscard]] int local_index() const { return local_index_; }
  [[nodiscard]] int local_count() const { return local_count_; }

  void barrier() const {
    if (count_ > 1) MPI_Barrier(MPI_COMM_WORLD);
  }

  /// Ends every process with this exit status. It does nothing if there is only this one.
  void abort(int status) const {
    if (count_ > 1) MPI_Abort(MPI_COMM_WORLD, status);
  }

  /// Replaces the values by their sums over the processes.
  template <Real T>
  void sum(std::span<T> values) const {
    constexpr std::size_t most = 1 << 28;  // MPI counts in int.
    for (std::size_t first = 0; count_ > 1 && first < values.size(); first += most) {
      MPI_Allreduce(MPI_IN_PLACE, values.data() + first,
                    static_cast<int>(std::min(most, values.size() - first)),
                    sizeof(T) == 4 ? MPI_FLOAT : MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
  }

  /// Gives every process the first one's bytes.
  void broadcast(void* bytes, int size) const {
    if (count_ > 1) MPI_Bcast(bytes, size, MPI_BYTE, 0, MPI_COMM_WORLD);
  }

  /// Every process's value, in order.
  template <class T>
    requires std::is_trivially_copyable_v<T>
  [[nodiscard]] std::vector<T> gather(T const& own) const {
    std::vector<T> all(static_cast<std::size_t>(count_), own);
    if (count_ > 1)
      MPI_Allgather(&own, sizeof(T), MPI_BYTE, all.data(), sizeof(T), MPI_BYTE, MPI_COMM_WORLD);
    return all;
  }

 private:
  /// Open MPI's mpirun, and whatever speaks PMIx or PMI, such as srun.
  static bool was_launched() {
    return std::getenv("OMPI_COMM_WORLD_SIZE") != nullptr || std::getenv("PMIX_RANK") != nullptr ||
           std::getenv("PMI_RANK") != nullptr;
  }

  int index_ = 0;
  int count_ = 1;
  int local_index_ = 0;
  int local_count_ = 1;
  bool owns_ = false;
};

}  // namespace ccnn
