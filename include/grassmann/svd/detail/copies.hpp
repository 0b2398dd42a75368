// Copies into a backend's memory and between layouts, which a CPU transposes in its registers.
#pragma once

#include "grassmann/common.hpp"

#if !defined(__CUDACC__)
#include "ccnn/backend/cpu/backend.hpp"
#include "grassmann/svd/detail/cpu/dense/staging.hpp"
#endif

namespace grassmann::detail {

template <Backend B, Real T>
void copy_matrices(B& backend, In<B, T, 3> source, Out<B, T, 3> target) {
  ccnn::assign(backend, target, source);
}

#if !defined(__CUDACC__)
template <Real T>
void copy_matrices(ccnn::Cpu& /*backend*/, In<ccnn::Cpu, T, 3> source, View<T, 3> target) {
  for (Index n = 0; n < source.extent(0); ++n) dense::copy(dense::writable(source[n]), target[n]);
}
#endif

/// A vector in the backend's memory.
template <class Value, Backend B>
Out<B, Value, 1> uploaded(std::vector<Value> const& values, Workspace<B>& memory) {
  auto const there = memory.template take<Value>(values.size());
  memory.backend().upload(there.data(), values.data(), there.size() * Index{sizeof(Value)});
  return there;
}

/// A batch of gradients, or if that is empty, zeros of the shape.
template <Real T, Backend B>
In<B, T, 3> or_zeros(In<B, T, 3> given, Shape<3> shape, Workspace<B>& memory) {
  if (!given.empty()) return given;
  auto const zeros = memory.template take<T>(shape[1], shape[2]);
  ccnn::assign(memory.backend(), zeros, 0);
  return zeros.repeated(shape[0]);
}

}  // namespace grassmann::detail
