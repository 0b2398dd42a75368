#include "svd.hpp"

#include <set>

int main(int argc, char** argv) {
  return bench::run(argc, argv, [] {
    benchmark::AddCustomContext("instruction_set", std::string(ccnn::Cpu::instruction_set));
    for (int const threads : std::set{1, ccnn::Cpu().threads()}) {
      auto const cpu = [threads] { return ccnn::Cpu({.threads = threads}); };
      std::string const place = "cpu:" + std::to_string(threads);
      for (auto const map : bench::map_shapes) {
        bench::add_pooling<grassmann::TopK>(place, "tuned", map, 32, cpu);
        bench::add_pooling<grassmann::GramEigen<float>>(place, "gram_eigen", map, 32, cpu);
      }
    }
    bench::add_pooling<grassmann::GramEigen<>>("reference", "jacobi", bench::map_shapes[0], 32,
                                               [] { return ccnn::Reference(); });
  });
}
