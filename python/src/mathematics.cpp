// The module for pooling, the decompositions and geometry on the CPU.
#include "bind_array_decompositions.hpp"
#include "bind_geometry.hpp"
#include "bind_sets.hpp"
#include "bind_tensor_decompositions.hpp"
#include "bind_tensor_geometry.hpp"
#include "bind_tracker.hpp"

namespace binding {
namespace {

/// The bases of maps (n, c, hw), where no backward pass follows, or None for any other array.
nb::object pool_forward(int threads, nb::handle given, Index rank) {
  Buffer const buffer(given);
  auto const run = [&]<class T>(ccnn::View<T const, 3> maps) -> nb::object {
    Index const side = std::min(maps.extent(1), maps.extent(2));
    if (!buffer.is_batch() || rank > side || side > core::most_side) return nb::none();
    Index const extents[] = {maps.extent(0), maps.extent(1), rank};
    NewArray<T> const bases(extents);
    {
      nb::gil_scoped_release const released;
      grassmann::top_subspace(backend_with(threads), maps,
                              ccnn::View<T, 3>(bases.data(), maps.shape().with(2, rank)));
    }
    return bases.result();
  };
  return with_views(run, buffer);
}

}  // namespace
}  // namespace binding

NB_MODULE(mathematics, module) {
  binding::translate_errors();
  module.attr("version") =
      nanobind::str("{}.{}.{}").format(CCNN_VERSION_MAJOR, CCNN_VERSION_MINOR, CCNN_VERSION_PATCH);
  module.attr("instruction_set") = ccnn::Cpu::instruction_set;
  module.attr("most_side") = grassmann::detail::most_side;
  module.attr("symmetry_tolerance") = grassmann::detail::symmetry_tolerance;
  module.def("default_threads", [] { return ccnn::Cpu().threads(); });
  auto const run = [](int threads, auto const& pass) {
    run_pass(binding::backend_with(threads), pass);
  };
  binding::bind_pooling<int>(module, run);
  module.def("pool_forward", binding::pool_forward);
  binding::bind_tensor_decompositions<int>(module, run);
  binding::bind_tensor_geometry<int>(module, run);
  binding::bind_array_decompositions(module);
  binding::bind_pairs(module);
  binding::bind_steps(module);
  binding::bind_means(module);
  binding::bind_tracker(module);
}
