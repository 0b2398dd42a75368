// A way up to the GPU that runs beside its work: pinned host memory and a stream of its own.
#pragma once

#include <utility>

#include "ccnn/backend/cuda/detail/context.cuh"

namespace ccnn::detail {

/// See Staging for what the three calls mean.
class CudaUploadLane {
 public:
  CudaUploadLane(std::shared_ptr<CudaContext const> context, Index bytes)
      : context_(std::move(context)) {
    ActiveDevice const active(context_->device());
    stream_ = make_stream();
    cudaEvent_t event = nullptr;
    check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "cudaEventCreate");
    unused_ = own(event, cudaEventDestroy);
    void* memory = nullptr;
    check(cudaHostAlloc(&memory, static_cast<std::size_t>(bytes), cudaHostAllocDefault),
          "cudaHostAlloc");
    pinned_ = own(memory, cudaFreeHost);
  }

  [[nodiscard]] std::byte* host() const { return static_cast<std::byte*>(pinned_.get()); }

  void reclaim() const {
    ActiveDevice const active(context_->device());
    check(cudaEventRecord(unused_.get(), context_->stream()), "cudaEventRecord");
  }

  /// A reader's thread has no current device to restore, and restoring 0 would take memory there.
  void send(std::byte* target, Index bytes) const {
    check(cudaSetDevice(context_->device()), "cudaSetDevice");
    check(cudaStreamWaitEvent(stream_.get(), unused_.get()), "cudaStreamWaitEvent");
    check(cudaMemcpyAsync(target, host(), static_cast<std::size_t>(bytes), cudaMemcpyHostToDevice,
                          stream_.get()),
          "cudaMemcpyAsync");
    check(cudaStreamSynchronize(stream_.get()), "a batch's upload");
  }

 private:
  std::shared_ptr<CudaContext const> context_;
  Owned<cudaStream_t> stream_;
  Owned<cudaEvent_t> unused_;
  Owned<void*> pinned_;
};

}  // namespace ccnn::detail
