// The extension ccnn._pooling. Arrays come through DLPack or the buffer protocol, with no copy.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "pooled.hpp"

namespace {

namespace nb = nanobind;
using Input = nb::ndarray<nb::ndim<3>, nb::ro>;
using Output = nb::ndarray<nb::ndim<3>>;

/// Holds on to the arrays that the backward pass reads.
class Call {
 public:
  Call(Input maps, Output subspaces, int threads, std::uintptr_t stream)
      : maps_(std::move(maps)), subspaces_(std::move(subspaces)) {
    bool const doubles = maps_.dtype() == nb::dtype<double>();
    if (!doubles && maps_.dtype() != nb::dtype<float>())
      throw nb::type_error("grassmann_pool: the maps must be float32 or float64");
    auto const from = array_of(maps_);
    auto const to = array_of(subspaces_);
    nb::gil_scoped_release const released;
    if (maps_.device_type() == nb::device::cpu::value) {
      auto const make = [&] { return ccnn::Cpu({.threads = threads}); };
      pooled_ =
          binding::pool(binding::borrow_backend<ccnn::Cpu>({threads, 0}, make), doubles, from, to);
    } else {
      pooled_ = on_device(stream, doubles, from, to);
    }
  }

  void backward(Input const& subspaces_gradient, Output const& maps_gradient) {
    auto const from = array_of(subspaces_gradient);
    auto const to = array_of(maps_gradient);
    nb::gil_scoped_release const released;
    pooled_->backward(from, to);
  }

  [[nodiscard]] std::vector<std::string_view> status() const {
    std::vector<std::string_view> names;
    for (auto const one : pooled_->status) names.push_back(grassmann::to_string(one));
    return names;
  }

 private:
  binding::Array array_of(auto const& array) const {
    if (array.dtype() != maps_.dtype() || array.device_type() != maps_.device_type() ||
        array.device_id() != maps_.device_id())
      throw nb::type_error("grassmann_pool: every array must have the maps' type and device");
    return {const_cast<void*>(static_cast<void const*>(array.data())),
            {array.shape(0), array.shape(1), array.shape(2)},
            {array.stride(0), array.stride(1), array.stride(2)}};
  }

  std::unique_ptr<binding::Pooled> on_device([[maybe_unused]] auto stream,
                                             [[maybe_unused]] auto const&... rest) const {
#if defined(CCNN_WITH_CUDA)
    if (maps_.device_type() == nb::device::cuda::value)
      return binding::pool_on_cuda({maps_.device_id(), stream}, rest...);
#endif
    throw ccnn::BackendError(
        "grassmann_pool: this build cannot reach the maps' device; for CUDA, install it again with "
        "nvcc on the PATH");
  }

  Input maps_;
  Output subspaces_;
  std::unique_ptr<binding::Pooled> pooled_;
};

}  // namespace

NB_MODULE(_pooling, module) {
  nb::set_leak_warnings(false);  // A graph that is alive at exit holds its Call, which is no leak.
  nb::exception<ccnn::ShapeError>(module, "ShapeError", PyExc_ValueError);
  nb::exception<ccnn::NumericError>(module, "NumericError", PyExc_ValueError);
  module.attr("instruction_set") = ccnn::Cpu::instruction_set;
  module.def(
      "release_cuda_memory",
      [] {
#if defined(CCNN_WITH_CUDA)
        binding::release_cuda_memory();
#endif
      },
      "Gives the driver back the GPU memory that pooling keeps for its next call.");
  nb::class_<Call>(module, "Call")
      .def(nb::init<Input, Output, int, std::uintptr_t>(), nb::arg("maps").noconvert(),
           nb::arg("subspaces").noconvert(), nb::arg("threads") = 0, nb::arg("stream") = 0)
      .def("backward", &Call::backward, nb::arg("subspaces_gradient").noconvert(),
           nb::arg("maps_gradient").noconvert())
      .def_prop_ro("status", &Call::status);
}
