// The CUDA backend: DeviceBackend over the CUDA runtime, cuBLAS, cuSOLVER and CUB.
#pragma once

#include <thrust/device_vector.h>

#include <cub/device/device_radix_sort.cuh>

#include "ccnn/backend/cuda/backend.hpp"
#include "ccnn/backend/cuda/detail/blas.cuh"
#include "ccnn/backend/cuda/detail/block_team.cuh"
#include "ccnn/backend/cuda/detail/context.cuh"
#include "ccnn/backend/cuda/detail/conv_block.hpp"
#include "ccnn/backend/cuda/detail/eigensolver.cuh"
#include "ccnn/backend/cuda/detail/upload_lane.cuh"

namespace ccnn {

/// GPU memory. Wrap your own pointer as View<T, Rank, Device>(pointer, shape).
struct Device {
  CCNN_HD static void check_access() {
#if !defined(__CUDA_ARCH__)
    detail::fail("host code touched an element in device memory; use download()");
#endif
  }
};

/// A Thrust vector as a one-dimensional view, without a copy. Give it a shape with reshaped().
template <class T, class Allocator>
[[nodiscard]] View<T, 1, Device> view_of(thrust::device_vector<T, Allocator>& vector) {
  return {thrust::raw_pointer_cast(vector.data()), {vector.size()}};
}

template <class T, class Allocator>
[[nodiscard]] View<T const, 1, Device> view_of(thrust::device_vector<T, Allocator> const& vector) {
  return {thrust::raw_pointer_cast(vector.data()), {vector.size()}};
}

template <class T, class Allocator>
void view_of(thrust::device_vector<T, Allocator>&&) = delete;  // The view would outlive it.

struct CudaOptions {
  std::optional<int> device{};           ///< By default, the thread's current device.
  std::optional<cudaStream_t> stream{};  ///< Yours, which must outlive every tensor; or a new one.
  bool fused_kernels = false;            ///< Our own pooling and convolution kernels.
  bool recycle_workspace = true;         ///< False lets compute-sanitizer watch each temporary.
  bool jacobi_eigensolver = false;       ///< syevjBatched, as before CUDA 12.6.2.
  bool tf32 = false;  ///< Lets cuBLAS round a float convolution's factors to 10 bits.
  /// Gives so many bytes of device memory for use on the stream, in place of the backend's own
  /// pool.
  std::function<Allocation(Index)> allocate{};
};

/// The GPU for one of a machine's processes: they take the devices in turn.
[[nodiscard]] inline int device_for(int local_process) {
  detail::choose_device(std::nullopt);  // Says so if there is no driver or no device.
  int count = 0;
  detail::check(cudaGetDeviceCount(&count), "cudaGetDeviceCount");
  return local_process % count;
}

namespace detail {

/// The calls into NVIDIA's libraries.
class CudaVendor {
 public:
  using Space = Device;
  using Options = CudaOptions;
  static constexpr std::string_view name = "cuda";

  explicit CudaVendor(Options const& options)
      : context_(std::make_shared<CudaContext>(options.device, options.stream)),
        blas_(*context_, options.tf32),
        allocate_(options.allocate),
        jacobi_eigensolver_(options.jacobi_eigensolver) {
    check(cudaDeviceGetAttribute(&shared_memory_limit_, cudaDevAttrMaxSharedMemoryPerBlockOptin,
                                 context_->device()),
          "cudaDeviceGetAttribute");
    shared_memory_limit_ -= static_shared_bytes;
  }

  [[nodiscard]] int device() const { return context_->device(); }
  [[nodiscard]] cudaStream_t stream() const { return context_->stream(); }
  [[nodiscard]] Index shared_memory_limit() const { return shared_memory_limit_; }

  [[nodiscard]] std::string device_name() const {
    cudaDeviceProp properties{};
    check(cudaGetDeviceProperties(&properties, context_->device()), "cudaGetDeviceProperties");
    return properties.name;
  }

  [[nodiscard]] Allocation allocate(Index bytes) const {
    if (bytes == 0) return {};
    if (allocate_) return allocate_(bytes);
    return {static_cast<std::byte*>(context_->allocate(bytes)),
            [context = context_](std::byte* memory) { context->free(memory); }};
  }

  void upload(void* target, void const* source, Index bytes) const {
    copy(target, source, bytes, cudaMemcpyHostToDevice);
  }

  void download(void* target, void const* source, Index bytes) const {
    copy(target, source, bytes, cudaMemcpyDeviceToHost);
  }

  [[nodiscard]] CudaUploadLane upload_lane(Index bytes) const { return {context_, bytes}; }

  void synchronise() const { context_->synchronise(); }
  void trim_pool() const { context_->trim_pool(); }

  template <class Kernel>
  void launch(Teams teams, Kernel const& kernel) const {
    constexpr Index without_opting_in = 48 * 1024 - static_shared_bytes;
    auto* const entry = run_teams<Kernel, most_workers<Kernel>()>;
    ActiveDevice const active(device());
    if (teams.shared_bytes > without_opting_in) {
      check(cudaFuncSetAttribute(entry, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                 shared_memory_limit_),
            "cudaFuncSetAttribute");
    }
    void* arguments[] = {const_cast<Kernel*>(&kernel)};
    check(cudaLaunchKernel(entry, dim3(static_cast<unsigned>(teams.count)),
                           dim3(static_cast<unsigned>(teams.workers)), arguments,
                           static_cast<std::size_t>(teams.shared_bytes), stream()),
          "cudaLaunchKernel");
  }

  template <Real T>
  void gemm(GemmCall<T> const& call) const {
    ActiveDevice const active(device());
    blas_.multiply(call);
  }

  template <Real T>
  [[nodiscard]] std::size_t eigen_work_bytes(EigenCall<T> const& call) {
    ActiveDevice const active(device());
    return eigensolver().work_bytes(call);
  }

  template <Real T>
  void eigen(EigenCall<T> const& call, auto const& work_area) {
    ActiveDevice const active(device());
    eigensolver().solve(call, work_area);
  }

  void sort(SortCall const& call, auto const& work_area) const {
    ActiveDevice const active(device());
    std::size_t bytes = 0;
    auto const run = [&](auto* work) {  // With no work area, the call only reports its size.
      check(cub::DeviceRadixSort::SortPairs(work, bytes, call.keys, call.sorted_keys, call.values,
                                            call.sorted_values, call.count, 0, call.bits, stream()),
            "cub::DeviceRadixSort::SortPairs");
    };
    run(static_cast<void*>(nullptr));
    run(work_area(bytes));
  }

 private:
  static constexpr int static_shared_bytes = sizeof(BlockTeam::Slots);

  /// It is slow to load, and often not needed.
  CudaEigensolver& eigensolver() {
    if (!eigensolver_) eigensolver_.emplace(stream(), jacobi_eigensolver_);
    return *eigensolver_;
  }

  /// Waits, so that the caller may reuse or read its host memory, pinned or not.
  void copy(void* target, void const* source, Index bytes, cudaMemcpyKind direction) const {
    ActiveDevice const active(device());
    check(cudaMemcpyAsync(target, source, static_cast<std::size_t>(bytes), direction, stream()),
          "cudaMemcpyAsync");
    synchronise();
  }

  std::shared_ptr<CudaContext> context_;
  CudaBlas blas_;
  std::optional<CudaEigensolver> eigensolver_;
  std::function<Allocation(Index)> allocate_;
  bool jacobi_eigensolver_;
  int shared_memory_limit_ = 0;
};

}  // namespace detail

/// The backend to use on an NVIDIA GPU. It is constructed from CudaOptions. Its vendor() has
/// device(), device_name() and stream().
using Cuda = DeviceBackend<detail::CudaVendor>;

static_assert(Backend<Cuda>);

}  // namespace ccnn
