// Sums across GPUs that stay in device memory.
#pragma once

#include <nccl.h>

#include "ccnn/backend/cuda/cuda.cuh"
#include "ccnn/nn/collective.hpp"
#include "ccnn/parallel/mpi.hpp"

namespace ccnn {

/// Each process needs a GPU of its own.
class NcclCollective final : public Collective<Cuda> {
 public:
  NcclCollective(Cuda& /*backend*/, Mpi const& mpi) : mpi_(mpi) {
    ncclUniqueId id{};
    if (mpi.index() == 0) check(ncclGetUniqueId(&id), "ncclGetUniqueId");
    mpi.broadcast(&id, sizeof id);
    check(ncclCommInitRank(&communicator_, mpi.count(), id, mpi.index()), "ncclCommInitRank");
  }

  NcclCollective(NcclCollective const&) = delete;
  NcclCollective& operator=(NcclCollective const&) = delete;

  /// After an error the other processes may never finish the sum that is under way.
  ~NcclCollective() override {
    (std::uncaught_exceptions() > 0 ? ncclCommAbort : ncclCommDestroy)(communicator_);
  }

  [[nodiscard]] int index() const override { return mpi_.index(); }
  [[nodiscard]] int count() const override { return mpi_.count(); }
  void sum(Cuda& backend, Out<Cuda, float, 1> values) override {
    add_up(backend, values, ncclFloat);
  }
  void sum(Cuda& backend, Out<Cuda, double, 1> values) override {
    add_up(backend, values, ncclDouble);
  }

 private:
  static void check(ncclResult_t result, char const* call) {
    detail::require<BackendError>(result == ncclSuccess, call, ": ", ncclGetErrorString(result));
  }

  template <class T>
  void add_up(Cuda& backend, View<T, 1, Device> values, ncclDataType_t type) {
    T* const data = values.flat().data();
    check(ncclAllReduce(data, data, static_cast<std::size_t>(values.size()), type, ncclSum,
                        communicator_, backend.vendor().stream()),
          "ncclAllReduce");
  }

  Mpi const& mpi_;
  ncclComm_t communicator_ = nullptr;
};

}  // namespace ccnn
