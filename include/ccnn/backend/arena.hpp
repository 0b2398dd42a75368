// The memory behind a Workspace, which a backend keeps from one step to the next.
#pragma once

#include "ccnn/backend/detail/placement.hpp"
#include "ccnn/core/tensor.hpp"

namespace ccnn {
namespace detail {

struct Arena {
  /// A request that did not fit the block, with the offset that it would have had.
  struct Overflow {
    Allocation memory;
    Index offset;
  };

  Allocation block;
  Index capacity = 0;
  Index loans = 0;      ///< How often it has been handed back.
  Placement placement;  ///< Of all requests, whether or not they fitted.
  std::vector<Overflow> overflow;
  std::vector<std::byte> records;   ///< Host memory for a Pass: what backward needs.
  std::vector<std::byte> readback;  ///< Host memory for a Pass: the loss and the faults.
};

/// Tells whether a workspace still lives, as long as its backend does.
struct Lease {
  Arena const* arena = nullptr;
  Index loan = 0;

  [[nodiscard]] bool is_live() const { return arena != nullptr && arena->loans == loan; }
};

}  // namespace detail

/// A backend's idle arenas. They are lent last in, first out, so each keeps its role and size.
struct ArenaPool {
  /// Without recycling each request is an allocation of its own, which a memory checker can watch.
  bool recycle = true;
  std::vector<std::unique_ptr<detail::Arena>> idle{};
  std::size_t created = 0;
  std::vector<ArenaPool> of_threads{};  ///< Internal.

  /// The memory that is kept for the next step, apart from that of any workspace that is alive.
  [[nodiscard]] Index idle_bytes() const {
    Index bytes = 0;
    for (auto const& arena : idle) bytes += arena->capacity;
    for (auto const& pool : of_threads) bytes += pool.idle_bytes();
    return bytes;
  }
};

namespace detail {

/// Frees the idle arenas' blocks, where the work that follows needs them in other sizes.
inline void free_idle_blocks(ArenaPool const& pool) {
  for (auto const& arena : pool.idle) {
    arena->block.reset();
    arena->capacity = 0;
  }
  for (auto const& inner : pool.of_threads) free_idle_blocks(inner);
}

}  // namespace detail

}  // namespace ccnn
