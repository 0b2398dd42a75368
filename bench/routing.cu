#include "routing.hpp"

namespace {

/// At "cuda" the convolutions are the library's kernels, and at "cublas" they are matrix products.
template <class T>
void add_all(bench::Options const& options) {
  bench::add_routing<T>("cuda", options, [] { return ccnn::Cuda({.fused_kernels = true}); });
  bench::add_routing<T>("cublas", options, [] { return ccnn::Cuda(); });
}

}  // namespace

int main(int argc, char** argv) {
  return bench::run(argc, argv, bench::Program::routing, [](bench::Options const& options) {
    benchmark::AddCustomContext("gpu", ccnn::Cuda().vendor().device_name());
    options.precision == "double" ? add_all<double>(options) : add_all<float>(options);
  });
}
