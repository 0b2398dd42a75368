#include "svd.hpp"

namespace {

/// "gram_eigen" is XsyevBatched, and "syevj" is syevjBatched.
template <class T>
void add_all(bench::Options const& options) {
  std::vector<ccnn::Index> const batches{8, 64, 256, 1024};
  auto const cuda = [] { return ccnn::Cuda(); };
  bench::add_pooling<void, T>("cuda", "default", options, batches, cuda);
  bench::add_pooling<grassmann::TopK, T>("cuda", "top_k", options, batches, cuda);
  bench::add_pooling<grassmann::GramEigen<>, T>("cuda", "gram_eigen_double", options, batches,
                                                cuda);
  bench::add_pooling<grassmann::GramEigen<T>, T>(
      "cuda", "syevj", options, batches, [] { return ccnn::Cuda({.jacobi_eigensolver = true}); });
  bench::add_solvers<T>("cuda", options, batches, cuda);
}

}  // namespace

int main(int argc, char** argv) {
  return bench::run(argc, argv, bench::Program::svd, [](bench::Options const& options) {
    benchmark::AddCustomContext("gpu", ccnn::Cuda().vendor().device_name());
    options.precision == "double" ? add_all<double>(options) : add_all<float>(options);
  });
}
