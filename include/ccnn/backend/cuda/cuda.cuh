// The CUDA backend: DeviceBackend over the CUDA runtime, cuBLAS, cuSOLVER and CUB.
#pragma once

#include <cub/device/device_radix_sort.cuh>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "ccnn/backend/cuda/backend.hpp"
#include "ccnn/backend/cuda/block_team.cuh"
#include "ccnn/backend/cuda/context.cuh"
#include "ccnn/backend/cuda/conv_block.hpp"
#include "ccnn/backend/cuda/eigensolver.cuh"

namespace ccnn {

/// GPU memory. Wrap your own pointer as View<T, Rank, Device>(pointer, shape).
struct Device {
  CCNN_HD static void check_access() {
#if !defined(__CUDA_ARCH__)
    detail::fail("host code touched an element in device memory; use download()");
#endif
  }
};

struct CudaOptions {
  std::optional<int> device{};           ///< By default, the thread's current device.
  std::optional<cudaStream_t> stream{};  ///< Yours, which must outlive every tensor; or a new one.
  bool fused_kernels = false;            ///< Our own pooling and convolution kernels.
  bool recycle_workspace = true;         ///< False lets compute-sanitizer watch each temporary.
  bool jacobi_eigensolver = false;       ///< syevjBatched, as before CUDA 12.6.2.
};

/// The GPU for one of a machine's processes: they take the devices in turn.
[[nodiscard]] inline int device_for(int local_process) {
  detail::choose_device(std::nullopt);  // Says so if there is no driver or no device.
  int count = 0;
  detail::check(cudaGetDeviceCount(&count), "cudaGetDeviceCount");
  return local_process % count;
}

class CudaVendor {
 public:
  using Space = Device;
  using Options = CudaOptions;
  static constexpr std::string_view name = "cuda";

  explicit CudaVendor(Options const& options)
      : context_(std::make_shared<detail::CudaContext>(options.device, options.stream)),
        blas_(detail::create<cublasHandle_t, cublasDestroy>("cublasCreate", cublasCreate)),
        jacobi_eigensolver_(options.jacobi_eigensolver) {
    detail::check(cublasSetStream(blas_.get(), stream()), "cublasSetStream");
    detail::check(
        cudaDeviceGetAttribute(&shared_memory_limit_, cudaDevAttrMaxSharedMemoryPerBlockOptin,
                               context_->device()),
        "cudaDeviceGetAttribute");
    shared_memory_limit_ -= static_shared_bytes;
  }

  [[nodiscard]] cudaStream_t stream() const { return context_->stream(); }
  [[nodiscard]] Index shared_memory_limit() const { return shared_memory_limit_; }

  [[nodiscard]] std::string device_name() const {
    cudaDeviceProp properties{};
    detail::check(cudaGetDeviceProperties(&properties, context_->device()),
                  "cudaGetDeviceProperties");
    return properties.name;
  }

  [[nodiscard]] Allocation allocate(Index bytes) const {
    if (bytes == 0) return {};
    return {static_cast<std::byte*>(context_->allocate(bytes)),
            [context = context_](std::byte* memory) { context->free(memory); }};
  }

  void upload(void* target, void const* source, Index bytes) const {
    copy(target, source, bytes, cudaMemcpyHostToDevice);
  }

  void download(void* target, void const* source, Index bytes) const {
    copy(target, source, bytes, cudaMemcpyDeviceToHost);
  }

  void synchronise() const {
    context_->activate();
    detail::check(cudaStreamSynchronize(stream()), "a kernel or a copy");
  }

  template <class Kernel>
  void launch(Teams teams, Kernel const& kernel) const {
    constexpr Index without_opting_in = 48 * 1024 - static_shared_bytes;
    auto* const entry = detail::run_teams<Kernel, detail::most_workers<Kernel>()>;
    context_->activate();
    if (teams.shared_bytes > without_opting_in) {
      detail::check(cudaFuncSetAttribute(entry, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                         shared_memory_limit_),
                    "cudaFuncSetAttribute");
    }
    void* arguments[] = {const_cast<Kernel*>(&kernel)};
    detail::check(cudaLaunchKernel(entry, dim3(static_cast<unsigned>(teams.count)),
                                   dim3(static_cast<unsigned>(teams.workers)), arguments,
                                   static_cast<std::size_t>(teams.shared_bytes), stream()),
                  "cudaLaunchKernel");
  }

  template <Real T>
  void gemm(detail::GemmCall<T> const& call) const {
    auto const run = [&](auto function) {
      return function(blas_.get(), call.a.transposed ? CUBLAS_OP_T : CUBLAS_OP_N,
                      call.b.transposed ? CUBLAS_OP_T : CUBLAS_OP_N, call.m, call.n, call.k,
                      &call.alpha, call.a.data, call.a.leading, call.a.stride, call.b.data,
                      call.b.leading, call.b.stride, &call.beta, call.c, call.c_leading,
                      call.c_stride, call.batch);
    };
    context_->activate();
    if constexpr (std::same_as<T, float>) {
      detail::check(run(cublasSgemmStridedBatched), "cublasSgemmStridedBatched");
    } else {
      detail::check(run(cublasDgemmStridedBatched), "cublasDgemmStridedBatched");
    }
  }

  template <Real T>
  void eigen(detail::EigenCall<T> const& call, auto const& work_area) {
    context_->activate();
    if (!eigensolver_) eigensolver_.emplace(stream());  // Slow to create, and often not needed.
    if (jacobi_eigensolver_) return eigensolver_->solve_by_jacobi(call, work_area);
    eigensolver_->solve(call, work_area);
  }

  void sort(detail::SortCall const& call, auto const& work_area) const {
    context_->activate();
    std::size_t bytes = 0;
    auto const run = [&](auto* work) {  // With no work area, the call only reports its size.
      detail::check(
          cub::DeviceRadixSort::SortPairs(work, bytes, call.keys, call.sorted_keys, call.values,
                                          call.sorted_values, call.count, 0, call.bits, stream()),
          "cub::DeviceRadixSort::SortPairs");
    };
    run(static_cast<void*>(nullptr));
    run(work_area(bytes));
  }

 private:
  static constexpr int static_shared_bytes = sizeof(detail::BlockTeam::Slots);

  /// Waits, so that the caller may reuse or read its host memory, pinned or not.
  void copy(void* target, void const* source, Index bytes, cudaMemcpyKind direction) const {
    context_->activate();
    detail::check(
        cudaMemcpyAsync(target, source, static_cast<std::size_t>(bytes), direction, stream()),
        "cudaMemcpyAsync");
    synchronise();
  }

  std::shared_ptr<detail::CudaContext> context_;
  detail::Owned<cublasHandle_t, cublasDestroy> blas_;
  std::optional<detail::CudaEigensolver> eigensolver_;
  bool jacobi_eigensolver_;
  int shared_memory_limit_ = 0;
};

using Cuda = DeviceBackend<CudaVendor>;

static_assert(Backend<Cuda>);

}  // namespace ccnn
