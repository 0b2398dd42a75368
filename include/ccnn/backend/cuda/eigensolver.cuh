// Batched symmetric eigenproblems through cuSOLVER.
#pragma once

#include <cstddef>
#include <vector>

#include "ccnn/backend/cuda/context.cuh"
#include "ccnn/backend/cuda/vendor_calls.hpp"

namespace ccnn::detail {

class CudaEigensolver {
 public:
  explicit CudaEigensolver(cudaStream_t stream)
      : stream_(stream),
        handle_(
            create<cusolverDnHandle_t, cusolverDnDestroy>("cusolverDnCreate", cusolverDnCreate)),
        parameters_(create<cusolverDnParams_t, cusolverDnDestroyParams>("cusolverDnCreateParams",
                                                                        cusolverDnCreateParams)),
        jacobi_(create<syevjInfo_t, cusolverDnDestroySyevjInfo>("cusolverDnCreateSyevjInfo",
                                                                cusolverDnCreateSyevjInfo)) {
    check(cusolverDnSetStream(handle_.get(), stream), "cusolverDnSetStream");
    check(cusolverDnXsyevjSetSortEig(jacobi_.get(), 1), "cusolverDnXsyevjSetSortEig");
  }

  template <Real T>
  void solve(EigenCall<T> const& call, auto const& work_area) {
#if CUSOLVER_VERSION >= 11701  // CUDA 12.6.2
    constexpr cudaDataType type = std::same_as<T, float> ? CUDA_R_32F : CUDA_R_64F;
    std::size_t device_bytes = 0;
    std::size_t host_bytes = 0;
    check(cusolverDnXsyevBatched_bufferSize(
              handle_.get(), parameters_.get(), job, triangle, call.side, type, call.matrices,
              call.side, type, call.values, type, &device_bytes, &host_bytes, call.batch),
          "cusolverDnXsyevBatched_bufferSize");
    if (host_work_.size() < host_bytes) host_work_.resize(host_bytes);
    void* const device_work = work_area(device_bytes);
    if constexpr (CUSOLVER_VERSION < 11703) {  // These are reported to need it zeroed.
      check(cudaMemsetAsync(device_work, 0, device_bytes, stream_), "cudaMemsetAsync");
    }
    check(
        cusolverDnXsyevBatched(handle_.get(), parameters_.get(), job, triangle, call.side, type,
                               call.matrices, call.side, type, call.values, type, device_work,
                               device_bytes, host_work_.data(), host_bytes, call.info, call.batch),
        "cusolverDnXsyevBatched");
#else
    solve_by_jacobi(call, work_area);
#endif
  }

  /// The route that every CUDA 12 has. Its work area counts elements, not bytes.
  template <Real T>
  void solve_by_jacobi(EigenCall<T> const& call, auto const& work_area) {
    auto const run = [&](auto measure, auto solver) {
      int elements = 0;
      check(measure(handle_.get(), job, triangle, call.side, call.matrices, call.side, call.values,
                    &elements, jacobi_.get(), call.batch),
            "cusolverDnSyevjBatched_bufferSize");
      auto* const work = static_cast<T*>(work_area(static_cast<std::size_t>(elements) * sizeof(T)));
      check(solver(handle_.get(), job, triangle, call.side, call.matrices, call.side, call.values,
                   work, elements, call.info, jacobi_.get(), call.batch),
            "cusolverDnSyevjBatched");
    };
    if constexpr (std::same_as<T, float>) {
      run(cusolverDnSsyevjBatched_bufferSize, cusolverDnSsyevjBatched);
    } else {
      run(cusolverDnDsyevjBatched_bufferSize, cusolverDnDsyevjBatched);
    }
  }

 private:
  static constexpr cusolverEigMode_t job = CUSOLVER_EIG_MODE_VECTOR;
  static constexpr cublasFillMode_t triangle = CUBLAS_FILL_MODE_UPPER;

  cudaStream_t stream_;
  Owned<cusolverDnHandle_t, cusolverDnDestroy> handle_;
  Owned<cusolverDnParams_t, cusolverDnDestroyParams> parameters_;
  Owned<syevjInfo_t, cusolverDnDestroySyevjInfo> jacobi_;
  std::vector<std::byte> host_work_;
};

}  // namespace ccnn::detail
