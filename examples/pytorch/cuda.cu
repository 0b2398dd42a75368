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

}  // namespace binding
