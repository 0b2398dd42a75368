// The manual's fragments. They are compiled, and not run.
#include <ccnn/ccnn.hpp>
#include <ccnn/parallel/data_parallel.hpp>

using B = ccnn::Cpu;

void expression(B& backend, ccnn::View<float, 2> centred, ccnn::View<float const, 2> x) {
  ccnn::assign(backend, centred, x - mean<1>(x));  // Axes line up from the right, and 1 broadcasts.
}

void own_tree() {
  ccnn::RoutingTree<B> tree({.input = {32, 32, 1}, .split = {.beta = 5}});
  tree.add_level([] { return ccnn::ConvBlock<B>({.from = 1, .to = 20, .kernel = 5}); });
  tree.add_level([] { return ccnn::ConvBlock<B>({.from = 20, .to = 20, .kernel = 5}); });
}

void data_parallel(B& backend, ccnn::Dataset const& data) {
  ccnn::Mpi const mpi;
  auto const processes = ccnn::make_collective(backend, mpi);  // Null for one process.
  ccnn::Loader<B> loader(backend, data.train, {.batch = 1000, .shuffle = true}, processes.get());
}
