#include "svd.hpp"

#include "eigen_pooling.hpp"

namespace {

using bench::Index;

template <class T>
void time_eigen(benchmark::State& state, ccnn::Cpu& backend, bench::Options const& options,
                ccnn::Shape<3> shape) {
  bench::PoolingArrays<ccnn::Cpu, T> arrays(backend, options, shape);
  bench::time_steps(state, backend,
                    [&] { bench::pool_with_eigen(backend, arrays.maps, arrays.subspaces); });
  bench::to_row_major(backend, arrays.subspaces);
  bench::add_errors(state, backend, options, arrays, /*backward=*/false);
}

template <class T>
void add_all(bench::Options const& options) {
  bench::for_each_cpu([&](std::string const& place, auto cpu) {
    bench::add_pooling<grassmann::TopK, T>(place, "top_k", options, {32}, cpu);
    bench::add_solvers<T>(place, options, {32}, cpu);
    for (auto const& map : options.maps) {
      grassmann::detail::require_rank("--rank", options.rank, map[0], map[1]);
      for (Index const batch : options.batches_or({32})) {
        bench::add(bench::text("forward/", place, "/eigen/", map[0], 'x', map[1], "/batch:", batch),
                   cpu, [=, &options](benchmark::State& state, ccnn::Cpu& backend) {
                     time_eigen<T>(state, backend, options, {batch, map[0], map[1]});
                   });
      }
    }
  });
  bench::add_solvers<T>("reference", options, {1}, [] { return ccnn::Reference(); });
}

}  // namespace

int main(int argc, char** argv) {
  return bench::run(argc, argv, bench::Program::svd, [](bench::Options const& options) {
    options.in_precision([&]<class T>() { add_all<T>(options); });
  });
}
