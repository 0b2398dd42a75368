#include "pooled.hpp"

namespace binding {

std::unique_ptr<Pooled> pool_on_cuda(Place place, bool doubles, Array const& maps,
                                     Array const& subspaces) {
  auto const make = [&] {
    return ccnn::Cuda(
        {.device = place.first, .stream = reinterpret_cast<cudaStream_t>(place.second)});
  };
  return pool(borrow_backend<ccnn::Cuda>(place, make), doubles, maps, subspaces);
}

void release_cuda_memory() {
  auto* const shelf = Shelf<ccnn::Cuda>::instance();
  std::scoped_lock const lock(shelf->mutex);
  for (auto const& [place, backend] : shelf->idle) backend->release_memory();
}

}  // namespace binding
