#include "routing.hpp"

#include <set>

int main(int argc, char** argv) {
  return bench::run(argc, argv, [] {
    benchmark::AddCustomContext("instruction_set", std::string(ccnn::Cpu::instruction_set));
    for (int const threads : std::set{1, ccnn::Cpu().threads()}) {
      auto const fused = [threads] { return ccnn::Cpu({.threads = threads}); };
      auto const gather = [threads] {
        return ccnn::Cpu({.threads = threads, .fused_kernels = false});
      };
      std::string const place = "cpu:" + std::to_string(threads);
      for (ccnn::Index const batch : {250, 1000}) {
        bench::add_tree_step(place, "fused", 3, batch, fused);
        bench::add_tree_step(place, "fused", 1, batch, fused);
        bench::add_tree_step(place, "gather", 3, batch, gather);
      }
    }
    bench::add_tree_step("reference", "gather", 3, 250, [] { return ccnn::Reference(); });
  });
}
