// What the array formats share: their floating-point types, and shapes of any rank.
#pragma once

#include <vector>

#include "ccnn/core/scalar.hpp"
#include "ccnn/core/tensor.hpp"

#if defined(__CUDACC__)  // Eigen never passes through nvcc.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#else
#include "ccnn/backend/cpu/eigen.hpp"
#endif

namespace ccnn::detail {

template <class Number>
double number_at(char const* item) {
  Number number;
  std::memcpy(static_cast<void*>(&number), item, sizeof number);
  if constexpr (sizeof number == 2)
    return static_cast<float>(number);
  else
    return number;
}

/// A number of 2, 4 or 8 bytes. With `brain`, 2 bytes are the upper half of a float.
inline double decode_float(char const* item, Index bytes, bool brain = false) {
  if (bytes > 2) return bytes == 8 ? number_at<double>(item) : number_at<float>(item);
#if defined(__CUDACC__)
  return brain ? number_at<__nv_bfloat16>(item) : number_at<__half>(item);
#else
  return brain ? number_at<Eigen::bfloat16>(item) : number_at<Eigen::half>(item);
#endif
}

inline std::string shape_text(std::vector<Index> const& shape) {
  std::string extents;
  for (Index const extent : shape)
    extents += (extents.empty() ? "" : ", ") + std::to_string(extent);
  return '(' + extents + ')';
}

inline void require_rows(std::string const& array, Index first, Index count, Index rows) {
  require<ShapeError>(first >= 0 && count >= 0 && count <= rows - first, array, ": ", count,
                      " rows from row ", first, " do not fit the array's ", rows);
}

}  // namespace ccnn::detail
