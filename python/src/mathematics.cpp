// The module for pooling and geometry on the CPU.
#include "bind_geometry.hpp"
#include "bind_pooling.hpp"

NB_MODULE(mathematics, module) {
  binding::translate_errors();
  module.attr("instruction_set") = ccnn::Cpu::instruction_set;
  module.attr("most_side") = grassmann::detail::most_side;
  module.def("default_threads", [] { return ccnn::Cpu().threads(); });
  binding::bind_pooling<int>(module, [](int threads, auto const& pass) {
    run_pass(binding::backend_with(threads), pass);
  });
  binding::bind_pairs(module);
  binding::bind_steps(module);
  binding::bind_means(module);
}
