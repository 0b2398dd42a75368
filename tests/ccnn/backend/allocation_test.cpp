// A program of its own, because it replaces the global operator new to count its calls.
#include <atomic>
#include <cstdlib>
#include <new>

#include "grassmann/grassmann.hpp"
#include "support/helpers.hpp"
#include "support/stripes.hpp"

namespace {

std::atomic<long> allocations = 0;

void* counted(std::size_t bytes) {
  ++allocations;
  return std::aligned_alloc(64, (bytes / 64 + 1) * 64);
}

}  // namespace

void* operator new(std::size_t bytes) { return counted(bytes); }
void* operator new(std::size_t bytes, std::align_val_t /*boundary*/) { return counted(bytes); }
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }
void operator delete(void* memory, std::align_val_t /*boundary*/) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*bytes*/, std::align_val_t /*boundary*/) noexcept {
  std::free(memory);
}

namespace ccnn::testing {
namespace {

void check_steady_state(Layer<Cpu>& model) {
  Cpu backend({.threads = 2});
  model.initialise(backend, 1);
  Loader<Cpu> loader(backend, stripes(100, 20, 0), {.batch = 32, .shuffle = true});
  Adam adam(backend, model.parameters(), {.rate = 0.01});
  long const at_start = allocations;
  train(backend, model, adam, loader, 0, 1);
  long const after_first = allocations;
  train(backend, model, adam, loader, 1, 20);
  long const at_end = allocations;
  CHECK(after_first > at_start);
  CHECK(at_end == after_first);
}

TEST_CASE("after its first step the tree allocates nothing, however the routing shifts") {
  for (int const depth : {3, 4}) {  // The fourth level is not fused.
    ConditionalCnn<Cpu> model({.image = {20, 20, 1},
                               .classes = 3,
                               .depth = depth,
                               .conv_dropout = 0.2,
                               .split = {.beta = 1}});
    check_steady_state(model);
  }
}

TEST_CASE("after its first step a Grassmann network allocates nothing") {
  Sequential<Cpu> net;
  net.add("features", small_backbone<Cpu>());
  net.add("reduce", grassmann::Projection<Cpu>({.from = 64, .to = 32}));
  net.add("pool", grassmann::Pooling<Cpu>({.rank = 4}));
  net.add("classify", grassmann::Classifier<Cpu>({.channels = 32, .rank = 4, .classes = 3}));
  check_steady_state(net);
}

}  // namespace
}  // namespace ccnn::testing
