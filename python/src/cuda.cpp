// The module that pools CUDA tensors.
#include <nanobind/stl/pair.h>

#include "bind_pooling.hpp"

NB_MODULE(cuda, module) {
  binding::translate_errors();
  binding::bind_pooling<binding::CudaPlace>(
      module, [](binding::CudaPlace place, auto const& pass) { run_on_cuda(place, pass); });
  module.def("release_memory", binding::release_cuda_memory);
}
