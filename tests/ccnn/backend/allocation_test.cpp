// A program of its own, because it replaces the C library's allocator to count its calls. That
// covers operator new, Eigen and the OpenMP runtime too.
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <vector>

#include "grassmann/grassmann.hpp"
#include "support/helpers.hpp"
#include "support/stripes.hpp"

namespace {

std::atomic<long> allocations = 0;

void* counted(void* memory) {
  ++allocations;
  return memory;
}

}  // namespace

extern "C" {

// glibc's own names for what these replace.
void* __libc_malloc(std::size_t bytes);
void* __libc_calloc(std::size_t count, std::size_t bytes);
void* __libc_realloc(void* memory, std::size_t bytes);
void* __libc_memalign(std::size_t boundary, std::size_t bytes);

void* malloc(std::size_t bytes) noexcept { return counted(__libc_malloc(bytes)); }
void* calloc(std::size_t count, std::size_t bytes) noexcept {
  return counted(__libc_calloc(count, bytes));
}
void* realloc(void* memory, std::size_t bytes) noexcept {
  return counted(__libc_realloc(memory, bytes));
}
void* memalign(std::size_t boundary, std::size_t bytes) noexcept {
  return counted(__libc_memalign(boundary, bytes));
}
void* aligned_alloc(std::size_t boundary, std::size_t bytes) noexcept {
  return memalign(boundary, bytes);
}
int posix_memalign(void** memory, std::size_t boundary, std::size_t bytes) noexcept {
  *memory = memalign(boundary, bytes);
  return *memory != nullptr ? 0 : ENOMEM;
}
}

namespace ccnn::testing {
namespace {

void check_steady_state(Layer<Cpu>& model, Layer<Cpu>* to_freeze = nullptr) {
  Cpu backend({.threads = 2});
  model.initialise(backend, 1);
  if (to_freeze != nullptr) to_freeze->freeze();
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

TEST_CASE("the count sees Eigen, which calls malloc and not operator new") {
  long const before = allocations;
  Eigen::VectorXd const vector = Eigen::VectorXd::Ones(100);
  [[maybe_unused]] double const* volatile const kept = vector.data();
  CHECK(allocations == before + 1);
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
  ConditionalCnn<Cpu> wide(
      {.image = {20, 20, 1}, .classes = 3, .head_dropout = 0.2, .wide = WideTree{}});
  check_steady_state(wide);
}

TEST_CASE("a direct convolution that has had one sample allocates nothing for more") {
  constexpr Index most_samples = 100;
  detail::ConvGeometry const g{
      .height = 2, .width = 2, .channels = 40, .filters = 70, .kernel = 3, .padding = 1};
  std::vector<float> const input(most_samples * 2 * 2 * 40);
  std::vector<float> const weights(std::size_t{70} * 3 * 3 * 40);
  std::vector<float> const biases(70);
  std::vector<float> output(most_samples * 2 * 2 * 70);
  Cpu backend({.threads = 2});
  auto const convolve = [&](Index samples) {
    detail::fused_convolution(
        backend, detail::FusedConvCall<float>{{g, samples, input.data(), weights.data(),
                                               biases.data(), output.data(), false}});
  };
  convolve(1);
  long const after_first = allocations;
  for (Index samples = 2; samples <= most_samples; ++samples) convolve(samples);
  CHECK(allocations == after_first);
}

TEST_CASE("after its first step a Grassmann network allocates nothing") {
  Sequential<Cpu> net;
  net.add("features", small_backbone<Cpu>());
  net.add("reduce", grassmann::Projection<Cpu>({.from = 64, .to = 32}));
  net.add("pool", grassmann::Pooling<Cpu>({.rank = 4}));
  net.add("classify", grassmann::Classifier<Cpu>({.channels = 32, .rank = 4, .classes = 3}));
  check_steady_state(net);
}

TEST_CASE("after its first step a network with batch norm allocates nothing, frozen or not") {
  for (bool const frozen : {false, true}) {
    Sequential<Cpu> net;
    net.add("stem", detail::ConvNorm<Cpu>({.from = 1, .to = 32, .stride = 2, .relu = true}));
    net.add("block", detail::residual_block<Cpu, float>(32, 32, 1, false));
    net.add("classify", Linear<Cpu>({.from = 9 * 9 * 32, .to = 3}));
    check_steady_state(net, frozen ? &net["block"] : nullptr);
  }
}

}  // namespace
}  // namespace ccnn::testing
