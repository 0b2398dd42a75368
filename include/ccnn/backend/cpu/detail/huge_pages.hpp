// Large arrays in pages of 2 MB, which spare the kernels most misses in the address cache.
#pragma once

#if defined(__linux__)
#include <sys/mman.h>
#endif

#include "ccnn/core/tensor.hpp"

namespace ccnn::detail {

/// They are mapped directly, because so large an alignment would leave holes in the heap.
inline Allocation allocate_in_huge_pages(Index bytes) {
#if defined(MADV_HUGEPAGE)
  constexpr std::size_t page = std::size_t{2} << 20;
  auto const size = static_cast<std::size_t>(bytes);
  if (size < page) return allocate_on_host(bytes);
  std::size_t room = size + page;  // What is never touched takes no memory.
  void* const mapped =
      ::mmap(nullptr, room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (void* start = mapped; mapped != MAP_FAILED && std::align(page, size, start, room)) {
    ::madvise(start, size / page * page, MADV_HUGEPAGE);  // Only advice, so it may fail.
    return {static_cast<std::byte*>(start),
            [=](std::byte* /*start*/) { ::munmap(mapped, size + page); }};
  }
#endif
  return allocate_on_host(bytes);
}

}  // namespace ccnn::detail
