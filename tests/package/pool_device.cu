#include <grassmann/grassmann.hpp>

using Maps = ccnn::View<float, 3, ccnn::Device>;

/// Channels-first maps (n, c, hw) and subspaces (n, c, k), all in your own device memory.
void pool(ccnn::Cuda& backend, Maps maps, Maps subspaces, Maps gradient, Maps maps_gradient) {
  ccnn::Workspace workspace(backend);
  auto const forward = grassmann::top_subspace(backend, maps, subspaces, workspace);
  grassmann::top_subspace_backward(backend, forward, gradient, maps_gradient);
  grassmann::read_status(backend, forward);  // The only call that must wait.
}

int main() {
  float values[24] = {3, 0, 0, 0, 2, 0, 0, 0, 1, 0, 0, 8};
  cudaStream_t stream = nullptr;
  float* memory = nullptr;
  if (cudaStreamCreate(&stream) != cudaSuccess) return 77;  // There is no GPU.
  cudaMallocAsync(&memory, sizeof values, stream);
  cudaMemcpyAsync(memory, values, sizeof values, cudaMemcpyDefault, stream);
  ccnn::Cuda backend({.stream = stream});
  pool(backend, {memory, {1, 3, 3}}, {memory + 12, {1, 3, 1}}, {memory + 9, {1, 3, 1}},
       {memory + 15, {1, 3, 3}});
  cudaMemcpy(values, memory, sizeof values, cudaMemcpyDefault);
  std::printf("%g %g %g\n", values[12], values[21], values[17]);  // 1 3 1
}
