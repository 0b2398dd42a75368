// Sums across GPUs that stay in device memory.
#pragma once

#include <nccl.h>

#include <array>
#include <set>

#include "ccnn/backend/collective.hpp"
#include "ccnn/backend/cuda/cuda.cuh"
#include "ccnn/parallel/mpi.hpp"

namespace ccnn {
namespace detail {

struct Nccl {
  SharedLibrary library{"nccl", NCCL_MAJOR};
  CCNN_DETAIL_LOAD(ncclGetUniqueId);
  CCNN_DETAIL_LOAD(ncclCommInitRank);
  CCNN_DETAIL_LOAD(ncclCommAbort);
  CCNN_DETAIL_LOAD(ncclCommDestroy);
  CCNN_DETAIL_LOAD(ncclAllReduce);
  CCNN_DETAIL_LOAD(ncclGetErrorString);
};

}  // namespace detail

/// Each process needs a GPU of its own.
class NcclCollective final : public Collective<Cuda> {
 public:
  /// Whether each process's backend is on another GPU. A launcher may show each process only its
  /// own, as device 0, so they are told apart by UUID. Every process must call this.
  [[nodiscard]] static bool suits(Cuda& backend, Mpi const& mpi) {
    cudaDeviceProp properties{};
    detail::check(cudaGetDeviceProperties(&properties, backend.vendor().device()),
                  "cudaGetDeviceProperties");
    auto const all = mpi.gather(std::bit_cast<std::array<char, 16>>(properties.uuid));
    return std::set(all.begin(), all.end()).size() == all.size();
  }

  NcclCollective(Cuda& backend, Mpi const& mpi) : mpi_(mpi), device_(backend.vendor().device()) {
    detail::ActiveDevice const active(device_);
    ncclUniqueId id{};
    if (mpi.index() == 0) check(api().ncclGetUniqueId(&id), "ncclGetUniqueId");
    mpi.broadcast(&id, sizeof id);
    check(api().ncclCommInitRank(&communicator_, mpi.count(), id, mpi.index()), "ncclCommInitRank");
  }

  NcclCollective(NcclCollective const&) = delete;
  NcclCollective& operator=(NcclCollective const&) = delete;

  /// After an error the other processes may never finish the sum that is under way.
  ~NcclCollective() override {
    detail::ActiveDevice const active(device_);
    (std::uncaught_exceptions() > 0 ? api().ncclCommAbort : api().ncclCommDestroy)(communicator_);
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
  static detail::Nccl const& api() { return detail::loaded<detail::Nccl>(); }

  static void check(ncclResult_t result, char const* call) {
    detail::require<BackendError>(result == ncclSuccess, call, ": ",
                                  api().ncclGetErrorString(result));
  }

  template <class T>
  void add_up(Cuda& backend, View<T, 1, Device> values, ncclDataType_t type) {
    T* const data = values.flat().data();
    detail::ActiveDevice const active(device_);
    check(api().ncclAllReduce(data, data, static_cast<std::size_t>(values.size()), type, ncclSum,
                              communicator_, backend.vendor().stream()),
          "ncclAllReduce");
  }

  Mpi const& mpi_;
  int device_;
  ncclComm_t communicator_ = nullptr;
};

}  // namespace ccnn
