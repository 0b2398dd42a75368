// Items that threads take in ever shorter runs, so that they end together even if one is slowed.
#pragma once

#include <algorithm>
#include <atomic>

#include "ccnn/backend/cpu/backend.hpp"

namespace ccnn::detail::inline CCNN_ISA {

/// Calls body(part, take) on each thread, which must call take(visit) once to get visit(begin, end)
/// for each of its runs of 0 … count. Its first run is fixed, and is its longest, so the memory
/// that it needs does not depend on the timing.
void share_range(Cpu const& backend, Index count, auto const& body) {
  if (count <= 0) return;
  Index const parts = std::min<Index>(count, backend.threads());
  Index const longest = parts == 1 ? count : std::max<Index>(1, count / (2 * parts));
  std::atomic<Index> next = parts * longest;
  backend.in_parallel(parts, [&](Index own, Index /*end*/, int /*part*/) {
    body(static_cast<int>(own), [&](auto const& visit) {
      for (Index begin = own * longest, size = longest; begin < count;) {
        visit(begin, begin + size);
        begin = next;
        do {
          size = std::min(longest, divide_up(count - begin, 2 * parts));
        } while (!next.compare_exchange_weak(begin, begin + size));
      }
    });
  });
}

}  // namespace ccnn::detail::inline CCNN_ISA
