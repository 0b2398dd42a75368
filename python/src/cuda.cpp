// The module for CUDA tensors.
#include <nanobind/stl/pair.h>

#include "bind_tensor_decompositions.hpp"
#include "bind_tensor_geometry.hpp"

namespace binding {

/// A want of memory passes through the library as PyTorch's own OutOfMemoryError.
ccnn::Allocation allocate_in_pytorch(CudaPlace place, Index bytes) {
  auto const function = [](char const* name) {
    return nb::module_::import_("torch.cuda").attr(name);
  };
  nb::gil_scoped_acquire const held;
  auto const address = nb::cast<std::uintptr_t>(
      function("caching_allocator_alloc")(bytes, place.first, place.second));
  return {reinterpret_cast<std::byte*>(address),  // NOLINT(performance-no-int-to-ptr)
          [function, address](std::byte* /*memory*/) {
            nb::gil_scoped_acquire const freeing;
            function("caching_allocator_delete")(address);
          }};
}

namespace {

/// Returns whether it wrote the result, which it does not if an argument is suspect.
bool evaluate(CudaPlace place, std::string_view name, Tensor const& first,
              MaybeTensor const& second, Tensor const& result, int manifold, int kind) {
  BesideMatrices const arrays(first);
  bool is_suspect = false;
  Evaluate const pass{arrays.in_double(), arrays.call(name, second, result, manifold, kind),
                      &is_suspect};
  nb::gil_scoped_release const released;
  run_on_cuda(place, pass);
  return !is_suspect;
}

}  // namespace
}  // namespace binding

NB_MODULE(cuda, module) {
  namespace nb = nanobind;
  binding::translate_errors();
  auto const run = [](binding::CudaPlace place, auto const& pass) { run_on_cuda(place, pass); };
  binding::bind_pooling<binding::CudaPlace>(module, run);
  binding::bind_tensor_decompositions<binding::CudaPlace>(module, run);
  binding::bind_tensor_geometry<binding::CudaPlace>(module, run);
  module.def("evaluate", binding::evaluate, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(),
             nb::arg(), nb::arg("manifold") = 0, nb::arg("kind") = 0);
  module.def("release_memory", binding::release_cuda_memory,
             nb::call_guard<nb::gil_scoped_release>());
}
