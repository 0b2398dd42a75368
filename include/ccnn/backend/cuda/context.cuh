// One device, one stream and one memory pool, and the checks on every call into CUDA.
#pragma once

#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <cusolverDn.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <type_traits>

#include "ccnn/core/config.hpp"
#include "ccnn/core/error.hpp"

namespace ccnn::detail {

inline void check(cudaError_t status, char const* call) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Clears the error, so that it is not blamed on a later launch.
  fail<BackendError>("CUDA: ", call, " failed: ", cudaGetErrorString(status));
}

inline void check(cublasStatus_t status, char const* call) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  fail<BackendError>("cuBLAS: ", call, " failed: ", cublasGetStatusString(status));
}

inline void check(cusolverStatus_t status, char const* call) {
  if (status == CUSOLVER_STATUS_SUCCESS) return;
  fail<BackendError>("cuSOLVER: ", call, " failed with status ", static_cast<int>(status));
}

template <auto Destroy>
struct DestroyWith {
  void operator()(auto handle) const { Destroy(handle); }
};

/// Owns a vendor handle.
template <class Handle, auto Destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, DestroyWith<Destroy>>;

template <class Handle, auto Destroy, class Create, class... Arguments>
Owned<Handle, Destroy> create(char const* call, Create function, Arguments... arguments) {
  Handle handle = nullptr;
  check(function(&handle, arguments...), call);
  return Owned<Handle, Destroy>(handle);
}

/// The device to use: the one asked for, or the thread's current one.
inline int choose_device(std::optional<int> wanted) {
  int count = 0;  // Without a driver, the call leaves this unwritten.
  cudaError_t const status = cudaGetDeviceCount(&count);
  if (status == cudaErrorInsufficientDriver || status == cudaErrorStubLibrary) {
    int driver = 0;
    cudaDriverGetVersion(&driver);
    require<BackendError>(
        driver > 0 && status != cudaErrorStubLibrary,
        "CUDA: no NVIDIA driver is installed; install one or use the CPU backend");
    fail<BackendError>("CUDA: the NVIDIA driver supports CUDA ", driver / 1000, ".",
                       driver % 1000 / 10, ", too old for this build's ", CUDART_VERSION / 1000,
                       "; update it or use the CPU backend");
  }
  require<BackendError>(
      status != cudaErrorNoDevice && (status != cudaSuccess || count > 0),
      "CUDA: the driver sees no device; check CUDA_VISIBLE_DEVICES or use the CPU "
      "backend");
  check(status, "cudaGetDeviceCount");
  int device = wanted.value_or(0);
  if (!wanted) check(cudaGetDevice(&device), "cudaGetDevice");
  require<BackendError>(0 <= device && device < count, "CUDA: there is no device ", device,
                        "; the driver sees ", count);
  return device;
}

/// Every allocation shares ownership of its context, so a tensor may outlive its backend.
class CudaContext {
 public:
  CudaContext(std::optional<int> device, std::optional<cudaStream_t> borrowed_stream)
      : device_(choose_device(device)) {
    activate();
    if (!borrowed_stream) {
      own_stream_ = create<cudaStream_t, cudaStreamDestroy>(
          "cudaStreamCreate", cudaStreamCreateWithFlags, unsigned{cudaStreamNonBlocking});
    }
    stream_ = borrowed_stream.value_or(own_stream_.get());

    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location = {cudaMemLocationTypeDevice, device_};
    pool_ = create<cudaMemPool_t, cudaMemPoolDestroy>("cudaMemPoolCreate", cudaMemPoolCreate,
                                                      &properties);
    // By default a pool hands its free memory back at every wait.
    std::uint64_t keep = UINT64_MAX;
    check(cudaMemPoolSetAttribute(pool_.get(), cudaMemPoolAttrReleaseThreshold, &keep),
          "cudaMemPoolSetAttribute");
  }

  [[nodiscard]] int device() const { return device_; }
  [[nodiscard]] cudaStream_t stream() const { return stream_; }
  void activate() const { check(cudaSetDevice(device_), "cudaSetDevice"); }

  [[nodiscard]] void* allocate(Index bytes) const {
    activate();
    void* memory = nullptr;
    cudaError_t const status =
        cudaMallocFromPoolAsync(&memory, static_cast<std::size_t>(bytes), pool_.get(), stream_);
    if (status == cudaErrorMemoryAllocation) {
      cudaGetLastError();
      std::size_t free = 0;
      std::size_t total = 0;
      check(cudaMemGetInfo(&free, &total), "cudaMemGetInfo");
      fail<BackendError>("CUDA: out of device memory: could not allocate ", bytes, " bytes, with ",
                         free, " of ", total, " free; use a smaller batch");
    }
    check(status, "cudaMallocFromPoolAsync");
    return memory;
  }

  /// Runs in destructors. A failure here means a broken context, which the next call reports.
  void free(void* memory) const noexcept {
    cudaSetDevice(device_);
    cudaFreeAsync(memory, stream_);
  }

 private:
  int device_;
  Owned<cudaStream_t, cudaStreamDestroy> own_stream_;
  cudaStream_t stream_ = nullptr;
  Owned<cudaMemPool_t, cudaMemPoolDestroy> pool_;
};

}  // namespace ccnn::detail
