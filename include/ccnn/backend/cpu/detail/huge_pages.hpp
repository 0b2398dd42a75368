// Large arrays in pages of 2 MB, which spare the kernels most misses in the address cache.
#pragma once

#if defined(__linux__)
#include <sys/mman.h>
#endif

#include "ccnn/core/tensor.hpp"

namespace ccnn::detail {

inline Allocation allocate_in_huge_pages(Index bytes) {
#if defined(MADV_HUGEPAGE)
  constexpr std::size_t page = std::size_t{2} << 20;
  auto const size = static_cast<std::size_t>(bytes);
  if (void* const memory =
          size < page ? nullptr : ::operator new(size, std::align_val_t{page}, std::nothrow)) {
    ::madvise(memory, size / page * page, MADV_HUGEPAGE);  // Only advice, so it may fail.
    return {static_cast<std::byte*>(memory),
            [](std::byte* pointer) { ::operator delete(pointer, std::align_val_t{page}); }};
  }
#endif
  return allocate_on_host(bytes);
}

}  // namespace ccnn::detail
