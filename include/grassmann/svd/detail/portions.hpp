// How a batch of maps is cut up for pooling. A sample's result does not depend on the cut.
#pragma once

#include <algorithm>

#include "grassmann/common.hpp"

#if !defined(__CUDACC__)
#include "ccnn/backend/cpu/detail/thread_backends.hpp"
#endif

namespace grassmann::detail {

/// Calls body(backend, first sample, size) for each portion of `maps`: by default, for the whole.
template <Backend B>
void in_portions(B& backend, Shape<3> maps, auto const& body) {
  if (maps[0] > 0) body(backend, Index{0}, maps[0]);
}

#if !defined(__CUDACC__)
/// Each thread takes portions that fit in its cache. Large maps that would leave half of the
/// threads idle come last, one at a time, with all threads on each.
void in_portions(ccnn::Cpu& backend, Shape<3> maps, auto const& body) {
  constexpr Index portion_values = 8192;
  constexpr Index large_values = 65536;
  Index const values = maps[1] * maps[2];
  Index const size = std::max<Index>(1, portion_values / values);
  Index const left_over = maps[0] % backend.threads();
  Index const shared = values >= large_values && 2 * left_over <= backend.threads() ? left_over : 0;
  on_thread_backends(backend, maps[0] - shared, [&](ccnn::Cpu& own, Index begin, Index end) {
    for (Index first = begin; first < end; first += size)
      body(own, first, std::min(size, end - first));
  });
  for (Index sample = maps[0] - shared; sample < maps[0]; ++sample) body(backend, sample, Index{1});
}
#endif

}  // namespace grassmann::detail
