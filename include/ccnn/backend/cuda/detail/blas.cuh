// Matrix products through cuBLAS. Its matrices are column-major, so a row-major product is computed
// transposed. Leading dimensions and strides count elements, and the scalars are on the host.
#pragma once

#include <cublas_v2.h>

#include "ccnn/backend/cuda/detail/context.cuh"
#include "ccnn/backend/cuda/detail/shared_library.hpp"
#include "ccnn/backend/cuda/detail/vendor_calls.hpp"

namespace ccnn::detail {

struct Cublas {
  SharedLibrary library{"cublas", CUBLAS_VER_MAJOR};
  CCNN_DETAIL_LOAD(cublasCreate_v2);
  CCNN_DETAIL_LOAD(cublasDestroy_v2);
  CCNN_DETAIL_LOAD(cublasSetStream_v2);
  CCNN_DETAIL_LOAD(cublasSetMathMode);
  CCNN_DETAIL_LOAD(cublasGetStatusString);
  CCNN_DETAIL_LOAD(cublasSgemm_v2);
  CCNN_DETAIL_LOAD(cublasDgemm_v2);
  CCNN_DETAIL_LOAD(cublasSgemmStridedBatched);
  CCNN_DETAIL_LOAD(cublasDgemmStridedBatched);
};

inline void check(cublasStatus_t status, char const* call) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  fail<BackendError>("cuBLAS: ", call, " failed: ", loaded<Cublas>().cublasGetStatusString(status));
}

/// Its device must be the current one.
class CudaBlas {
 public:
  CudaBlas(CudaContext const& context, bool tf32) : tf32_(tf32) {
    ActiveDevice const active(context.device());
    cublasHandle_t handle = nullptr;
    check(api().cublasCreate_v2(&handle), "cublasCreate");
    handle_ = own(handle, api().cublasDestroy_v2);
    check(api().cublasSetStream_v2(handle, context.stream()), "cublasSetStream");
  }

  void multiply(GemmCall<float> const& call) const {
    auto const mode =
        tf32_ && call.tolerates_tf32 ? CUBLAS_TF32_TENSOR_OP_MATH : CUBLAS_DEFAULT_MATH;
    if (tf32_) check(api().cublasSetMathMode(handle_.get(), mode), "cublasSetMathMode");
    multiply(call, api().cublasSgemm_v2, api().cublasSgemmStridedBatched);
  }

  void multiply(GemmCall<double> const& call) const {
    multiply(call, api().cublasDgemm_v2, api().cublasDgemmStridedBatched);
  }

 private:
  static Cublas const& api() { return loaded<Cublas>(); }

  /// Only the plain call shares a long inner axis out among blocks, as a weight's gradient needs.
  template <Real T>
  void multiply(GemmCall<T> const& call, auto plain, auto batched) const {
    auto const& a = call.a;
    auto const& b = call.b;
    cublasOperation_t const of_a = a.transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
    cublasOperation_t const of_b = b.transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
    if (call.batch == 1) {
      return check(plain(handle_.get(), of_a, of_b, call.m, call.n, call.k, &call.alpha, a.data,
                         a.leading, b.data, b.leading, &call.beta, call.c, call.c_leading),
                   "gemm");
    }
    check(batched(handle_.get(), of_a, of_b, call.m, call.n, call.k, &call.alpha, a.data, a.leading,
                  a.stride, b.data, b.leading, b.stride, &call.beta, call.c, call.c_leading,
                  call.c_stride, call.batch),
          "gemmStridedBatched");
  }

  Owned<cublasHandle_t> handle_;
  bool tf32_;
};

}  // namespace ccnn::detail
