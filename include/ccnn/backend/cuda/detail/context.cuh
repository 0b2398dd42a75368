// One device, one stream and one memory pool, and the checks on every call into CUDA.
#pragma once

#include <cuda_runtime.h>

#include <functional>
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

/// Makes a device the thread's current one, and then gives the caller's back. It also serves in
/// destructors, so it does not throw: a device that fails here fails the call that follows too.
class ActiveDevice {
 public:
  explicit ActiveDevice(int device) noexcept : device_(device), callers_(device) {
    cudaGetDevice(&callers_);
    cudaSetDevice(device_);
  }
  ActiveDevice(ActiveDevice const&) = delete;
  ActiveDevice& operator=(ActiveDevice const&) = delete;
  ~ActiveDevice() {
    if (callers_ != device_) cudaSetDevice(callers_);
  }

 private:
  int device_;
  int callers_;
};

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, std::function<void(Handle)>>;

/// Owns a vendor handle, and destroys it on the device that is current now.
template <class Handle, class Destroy>
Owned<Handle> own(Handle handle, Destroy* destroy) {
  int device = 0;
  cudaGetDevice(&device);
  return {handle, [device, destroy](Handle owned) {
            ActiveDevice const active(device);
            destroy(owned);
          }};
}

inline Owned<cudaStream_t> make_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "cudaStreamCreate");
  return own(stream, cudaStreamDestroy);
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
    ActiveDevice const active(device_);
    check(cudaSetDevice(device_), "cudaSetDevice");
    if (!borrowed_stream) own_stream_ = make_stream();
    stream_ = borrowed_stream.value_or(own_stream_.get());

    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location = {cudaMemLocationTypeDevice, device_};
    cudaMemPool_t pool = nullptr;
    check(cudaMemPoolCreate(&pool, &properties), "cudaMemPoolCreate");
    pool_ = own(pool, cudaMemPoolDestroy);
    // By default a pool hands its free memory back at every wait.
    std::uint64_t keep = UINT64_MAX;
    check(cudaMemPoolSetAttribute(pool_.get(), cudaMemPoolAttrReleaseThreshold, &keep),
          "cudaMemPoolSetAttribute");
  }

  [[nodiscard]] int device() const { return device_; }
  [[nodiscard]] cudaStream_t stream() const { return stream_; }

  void synchronise() const {
    ActiveDevice const active(device_);
    check(cudaStreamSynchronize(stream_), "a kernel or a copy");
  }

  /// The pool counts memory as free only once the host has seen the stream pass its release.
  void trim_pool() const {
    synchronise();
    check(cudaMemPoolTrimTo(pool_.get(), 0), "cudaMemPoolTrimTo");
  }

  [[nodiscard]] void* allocate(Index bytes) const {
    ActiveDevice const active(device_);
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
    ActiveDevice const active(device_);
    cudaFreeAsync(memory, stream_);
  }

 private:
  int device_;
  Owned<cudaStream_t> own_stream_;
  cudaStream_t stream_ = nullptr;
  Owned<cudaMemPool_t> pool_;
};

}  // namespace ccnn::detail
