#include "routing.hpp"

int main(int argc, char** argv) {
  return bench::run(argc, argv, [] {
    benchmark::AddCustomContext("gpu", ccnn::Cuda().vendor().device_name());
    auto const fused = [] { return ccnn::Cuda({.fused_kernels = true}); };
    auto const gather = [] { return ccnn::Cuda({.fused_kernels = false}); };
    for (ccnn::Index const batch : {250, 1000}) {
      bench::add_tree_step("cuda", "fused", 3, batch, fused);
      bench::add_tree_step("cuda", "fused", 1, batch, fused);
      bench::add_tree_step("cuda", "gather", 3, batch, gather);
    }
  });
}
