// A pass is one piece of work on tensors of any device, with a member run<T>(backend). Nothing in a
// pass knows Python, so that nvcc need not compile nanobind.
#pragma once

#include <cstdint>
#include <functional>
#include <utility>

#include "grassmann/common.hpp"

namespace binding {

/// An array in either kind of memory, whose type was checked.
template <int Rank>
struct Array {
  void* data = nullptr;
  ccnn::Shape<Rank> shape{};
  ccnn::Shape<Rank> strides{};

  template <class T, ccnn::Backend B>
  [[nodiscard]] ccnn::Out<B, T, Rank> on(B& /*backend*/) const {
    return {static_cast<T*>(data), shape, strides};
  }
};

template <ccnn::Backend B, class Pass>
  requires requires(Pass pass) { pass.in_double; }
void run_pass(B& backend, Pass const& pass) {
  if (pass.in_double) return pass.template run<double>(backend);
  pass.template run<float>(backend);
}

/// A GPU and one of its streams.
using CudaPlace = std::pair<int, std::uintptr_t>;

/// cuda_passes.cu has one for each pass.
template <class Pass>
void run_on_cuda(CudaPlace place, Pass const& pass);

/// So many bytes from PyTorch's cache. cuda.cpp defines it.
ccnn::Allocation allocate_in_pytorch(CudaPlace place, ccnn::Index bytes);
void release_cuda_memory();

}  // namespace binding
