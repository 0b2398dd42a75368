// The module that pools and decomposes CUDA tensors.
#include <nanobind/stl/pair.h>

#include "bind_tensor_decompositions.hpp"

NB_MODULE(cuda, module) {
  binding::translate_errors();
  auto const run = [](binding::CudaPlace place, auto const& pass) { run_on_cuda(place, pass); };
  binding::bind_pooling<binding::CudaPlace>(module, run);
  binding::bind_tensor_decompositions<binding::CudaPlace>(module, run);
  module.def("release_memory", binding::release_cuda_memory);
}
