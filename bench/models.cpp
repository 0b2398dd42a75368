#include "models.hpp"

namespace {

using bench::Index;

/// Independent multiply-adds on full registers, with no memory traffic.
void time_peak(benchmark::State& state, ccnn::Cpu& backend) {
  namespace simd = ccnn::detail::simd;
  constexpr int chains = simd::registers * 3 / 4;
  constexpr Index rounds = 1 << 18;
  bench::time_steps(state, backend, [&] {
    backend.in_parallel(backend.threads(), [](Index /*begin*/, Index /*end*/, int /*part*/) {
      float factor = 0.5F;
      benchmark::DoNotOptimize(factor);
      simd::Pack<float> sums[chains];
      for (int i = 0; i < chains; ++i) sums[i] = simd::counting_from<float>(i);
      for (Index round = 0; round < rounds; ++round) {
        CCNN_UNROLL
        for (auto& sum : sums) sum = sum * factor + factor;
      }
      CCNN_UNROLL
      for (auto const& sum : sums) factor += simd::sum(sum);
      benchmark::DoNotOptimize(factor);
    });
  });
  state.counters["multiply_adds"] =
      static_cast<double>(backend.threads() * rounds * chains * simd::width<float>);
}

void time_product(benchmark::State& state, ccnn::Cpu& backend) {
  constexpr Index side = 1536;
  ccnn::Tensor<float, 3> matrices({3, side, side});
  ccnn::fill_normal(backend, matrices.view(), ccnn::Random(1));
  auto const all = matrices.view();
  bench::time_steps(state, backend, [&] { ccnn::matmul(backend, all[0], all[1], all[2]); });
  state.counters["multiply_adds"] = side * side * side;
}

}  // namespace

int main(int argc, char** argv) {
  return bench::run(argc, argv, bench::Program::models, [](bench::Options const& /*options*/) {
    bench::for_each_cpu([](std::string const& place, auto cpu) {
      bench::add("machine/" + place + "/peak", cpu, time_peak);
      bench::add("machine/" + place + "/product", cpu, time_product);
      bench::add_models(place, cpu);
    });
  });
}
