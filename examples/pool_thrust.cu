// Pools maps that live in Thrust vectors, on the program's own stream.
#include <thrust/device_vector.h>
#include <thrust/execution_policy.h>
#include <thrust/inner_product.h>
#include <thrust/tabulate.h>

#include <cstdio>
#include <grassmann/grassmann.hpp>

namespace {

constexpr int count = 256;
constexpr int channels = 64;
constexpr int positions = 196;
constexpr int rank = 16;

struct Noise {
  __host__ __device__ float operator()(ccnn::Index i) const { return ccnn::Random(1).uniform(i); }
};

void pool_on(cudaStream_t stream) {
  ccnn::Cuda backend({.stream = stream});
  thrust::device_vector<float> maps(count * channels * positions);
  thrust::device_vector<float> subspaces(count * channels * rank);

  // Thrust's work and the backend's are in order, because they are on one stream.
  auto const on_stream = thrust::cuda::par_nosync.on(stream);
  thrust::tabulate(on_stream, maps.begin(), maps.end(), Noise{});
  ccnn::Workspace workspace(backend);
  auto const forward =
      grassmann::top_subspace(backend, ccnn::view_of(maps).reshaped(count, channels, positions),
                              ccnn::view_of(subspaces).reshaped(count, channels, rank), workspace);
  double const squares =
      thrust::inner_product(on_stream, subspaces.begin(), subspaces.end(), subspaces.begin(), 0.0);

  grassmann::read_status(backend, forward);  // Throws if a map was not finite.
  std::printf("Each subspace has %.1f dimensions.\n", squares / count);
}

}  // namespace

int main() try {
  cudaStream_t stream = nullptr;
  cudaStreamCreate(&stream);  // If there is no GPU, the backend says why.
  pool_on(stream);
  cudaStreamDestroy(stream);
} catch (std::exception const& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
