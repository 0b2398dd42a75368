// Batched symmetric eigenproblems through cuSOLVER. Both routes take packed column-major matrices,
// and overwrite them with eigenvectors of either sign, by rising eigenvalue. The work areas of
// XsyevBatched count bytes, and that of syevjBatched elements. The caller screens out zero and
// non-finite matrices, gives from 1 to 16,384 and at most 2 GiB at a time, and reads every `info`.
#pragma once

#include <cusolverDn.h>

#include "ccnn/backend/cuda/detail/context.cuh"
#include "ccnn/backend/cuda/detail/shared_library.hpp"
#include "ccnn/backend/cuda/detail/vendor_calls.hpp"

namespace ccnn::detail {

struct Cusolver {
  SharedLibrary library{"cusolver", CUSOLVER_VER_MAJOR};
  CCNN_DETAIL_LOAD(cusolverDnCreate);
  CCNN_DETAIL_LOAD(cusolverDnDestroy);
  CCNN_DETAIL_LOAD(cusolverDnSetStream);
  CCNN_DETAIL_LOAD(cusolverDnCreateParams);
  CCNN_DETAIL_LOAD(cusolverDnDestroyParams);
  CCNN_DETAIL_LOAD(cusolverDnCreateSyevjInfo);
  CCNN_DETAIL_LOAD(cusolverDnDestroySyevjInfo);
  CCNN_DETAIL_LOAD(cusolverDnXsyevjSetSortEig);
  CCNN_DETAIL_LOAD(cusolverDnSsyevjBatched_bufferSize);
  CCNN_DETAIL_LOAD(cusolverDnDsyevjBatched_bufferSize);
  CCNN_DETAIL_LOAD(cusolverDnSsyevjBatched);
  CCNN_DETAIL_LOAD(cusolverDnDsyevjBatched);
#if CUSOLVER_VERSION >= 11701  // CUDA 12.6.2
  // The copy that is loaded may be older than the headers.
  CCNN_DETAIL_LOAD_OR_NULL(cusolverDnXsyevBatched_bufferSize);
  CCNN_DETAIL_LOAD_OR_NULL(cusolverDnXsyevBatched);
#endif
};

inline void check(cusolverStatus_t status, char const* call) {
  if (status == CUSOLVER_STATUS_SUCCESS) return;
  fail<BackendError>("cuSOLVER: ", call, " failed with status ", static_cast<int>(status));
}

/// Its device must be the current one. `by_jacobi` takes the route that every CUDA 12 has.
class CudaEigensolver {
 public:
  CudaEigensolver(cudaStream_t stream, bool by_jacobi) : stream_(stream), by_jacobi_(by_jacobi) {
#if CUSOLVER_VERSION >= 11701
    by_jacobi_ = by_jacobi || api().cusolverDnXsyevBatched == nullptr;
#endif
    handle_ = create("cusolverDnCreate", api().cusolverDnCreate, api().cusolverDnDestroy);
    parameters_ = create("cusolverDnCreateParams", api().cusolverDnCreateParams,
                         api().cusolverDnDestroyParams);
    jacobi_ = create("cusolverDnCreateSyevjInfo", api().cusolverDnCreateSyevjInfo,
                     api().cusolverDnDestroySyevjInfo);
    check(api().cusolverDnSetStream(handle_.get(), stream), "cusolverDnSetStream");
    check(api().cusolverDnXsyevjSetSortEig(jacobi_.get(), 1), "cusolverDnXsyevjSetSortEig");
  }

  /// The bytes of device memory that solve() needs. The call's arrays are not touched.
  template <Real T>
  [[nodiscard]] std::size_t work_bytes(EigenCall<T> const& call) {
#if CUSOLVER_VERSION >= 11701
    if (!by_jacobi_) {
      std::size_t device_bytes = 0;
      std::size_t host_bytes = 0;
      check(api().cusolverDnXsyevBatched_bufferSize(
                handle_.get(), parameters_.get(), job, triangle, call.side, type<T>, call.matrices,
                call.side, type<T>, call.values, type<T>, &device_bytes, &host_bytes, call.batch),
            "cusolverDnXsyevBatched_bufferSize");
      if (host_work_.size() < host_bytes) host_work_.resize(host_bytes);
      return device_bytes;
    }
#endif
    auto const measure =
        pick<T>(api().cusolverDnSsyevjBatched_bufferSize, api().cusolverDnDsyevjBatched_bufferSize);
    int elements = 0;
    check(measure(handle_.get(), job, triangle, call.side, call.matrices, call.side, call.values,
                  &elements, jacobi_.get(), call.batch),
          "cusolverDnSyevjBatched_bufferSize");
    return static_cast<std::size_t>(elements) * sizeof(T);
  }

  template <Real T>
  void solve(EigenCall<T> const& call, auto const& work_area) {
    std::size_t const bytes = work_bytes(call);
    void* const work = work_area(bytes);
#if CUSOLVER_VERSION >= 11701
    if (!by_jacobi_) {
      // Versions before 11.7.3 are reported to need this, and any may be the one that is loaded.
      check(cudaMemsetAsync(work, 0, bytes, stream_), "cudaMemsetAsync");
      return check(api().cusolverDnXsyevBatched(
                       handle_.get(), parameters_.get(), job, triangle, call.side, type<T>,
                       call.matrices, call.side, type<T>, call.values, type<T>, work, bytes,
                       host_work_.data(), host_work_.size(), call.info, call.batch),
                   "cusolverDnXsyevBatched");
    }
#endif
    auto const solver = pick<T>(api().cusolverDnSsyevjBatched, api().cusolverDnDsyevjBatched);
    check(solver(handle_.get(), job, triangle, call.side, call.matrices, call.side, call.values,
                 static_cast<T*>(work), static_cast<int>(bytes / sizeof(T)), call.info,
                 jacobi_.get(), call.batch),
          "cusolverDnSyevjBatched");
  }

 private:
  static constexpr cusolverEigMode_t job = CUSOLVER_EIG_MODE_VECTOR;
  static constexpr cublasFillMode_t triangle = CUBLAS_FILL_MODE_UPPER;
  template <Real T>
  static constexpr cudaDataType type = std::same_as<T, float> ? CUDA_R_32F : CUDA_R_64F;

  static Cusolver const& api() { return loaded<Cusolver>(); }

  template <Real T>
  static auto pick(auto for_float, auto for_double) {
    return std::get<(std::same_as<T, float> ? 0 : 1)>(std::pair(for_float, for_double));
  }

  template <class Handle>
  static Owned<Handle> create(char const* call, cusolverStatus_t (*make)(Handle*),
                              cusolverStatus_t (*destroy)(Handle)) {
    Handle handle = nullptr;
    check(make(&handle), call);
    return own(handle, destroy);
  }

  cudaStream_t stream_;
  bool by_jacobi_;
  Owned<cusolverDnHandle_t> handle_;
  Owned<cusolverDnParams_t> parameters_;
  Owned<syevjInfo_t> jacobi_;
  std::vector<std::byte> host_work_;
};

}  // namespace ccnn::detail
