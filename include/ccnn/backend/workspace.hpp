// Temporary memory, borrowed from a backend for one scope. Once a scope has run, running it again
// with the same sizes allocates nothing.
#pragma once

#include <exception>

#if defined(__GLIBC__)
#include <malloc.h>
#endif

#include "ccnn/backend/concept.hpp"

namespace ccnn {
namespace detail {

struct WorkspaceInternals {
  static Index extent(auto const& memory) { return memory.arena().placement.extent(); }

  static void give_back(auto& memory, void const* start, Index bytes) {
    memory.give_back_bytes(static_cast<std::byte const*>(start), bytes);
  }
};

/// Ends the life of a whole array from take() early, so that later ones can have its memory.
template <class T, int Rank, class Space>
void give_back(auto& memory, View<T, Rank, Space> array) {
  if (array.data() != nullptr && !array.empty())
    WorkspaceInternals::give_back(memory, array.data(), array.size() * Index{sizeof(T)});
}

}  // namespace detail

/// Hands out arrays in the backend's memory, and takes them all back when it is destroyed.
template <class B>
class Workspace {
 public:
  explicit Workspace(B& backend) : backend_(backend) {
    ArenaPool& pool = backend.arenas();
    if (pool.idle.empty()) {
      pool.idle.reserve(++pool.created);  // So that handing the arena back cannot fail.
      arena_ = std::make_unique<detail::Arena>();
    } else {
      arena_ = std::move(pool.idle.back());
      pool.idle.pop_back();
    }
  }

  Workspace(Workspace const&) = delete;
  Workspace& operator=(Workspace const&) = delete;

  ~Workspace() {
    ++arena_->loans;
    bool const missed = !arena_->overflow.empty();  // Without a block, even an empty array misses.
    arena_->overflow.clear();
    arena_->records.clear();
    if (backend_.arenas().recycle && (missed || arena_->placement.extent() > arena_->capacity))
      grow();
    arena_->placement.clear();
    backend_.arenas().idle.push_back(std::move(arena_));
  }

  [[nodiscard]] B& backend() const { return backend_; }

  [[nodiscard]] detail::Lease lease() const { return {arena_.get(), arena_->loans}; }

  /// A dense, unwritten array that lives as long as this workspace.
  template <class T, int Rank>
  [[nodiscard]] Out<B, T, Rank> take(Shape<Rank> shape) {
    return {reinterpret_cast<T*>(take_bytes(detail::checked_bytes(shape, sizeof(T)))), shape};
  }

  template <class T, std::integral... Extents>
  [[nodiscard]] auto take(Extents... extents) {
    return take<T>(Shape{extents...});
  }

  /// Trades memory with another workspace: what each has handed out now lives as long as the other.
  void swap(Workspace& other) noexcept { arena_.swap(other.arena_); }

 protected:
  [[nodiscard]] detail::Arena& arena() const { return *arena_; }

 private:
  friend struct detail::WorkspaceInternals;

  /// Vendor libraries want their work areas aligned as a fresh device allocation is.
  static Index in_granules(Index bytes) { return detail::round_up(bytes, 256); }

  std::byte* take_bytes(Index bytes) {
    detail::Arena& arena = *arena_;
    Index const size = in_granules(bytes);
    // Beyond the block the memory comes first, so that a request which fails leaves no trace.
    if (Index const end = arena.placement.next_offset(size) + size;
        end <= arena.capacity && arena.block)
      return arena.block.get() + arena.placement.take(size);
    Allocation memory = backend_.allocate(bytes);
    arena.overflow.push_back({std::move(memory), arena.placement.take(size)});
    return arena.overflow.back().memory.get();
  }

  void give_back_bytes(std::byte const* start, Index bytes) {
    detail::Arena& arena = *arena_;
    auto const piece = std::find_if(arena.overflow.begin(), arena.overflow.end(),
                                    [&](auto const& one) { return one.memory.get() == start; });
    if (piece == arena.overflow.end())
      return arena.placement.give_back(start - arena.block.get(), in_granules(bytes));
    arena.placement.give_back(piece->offset, in_granules(bytes));
    arena.overflow.erase(piece);
  }

  /// One block for next time, with room for routing to shift the sizes a little.
  void grow() noexcept {
    constexpr Index large = Index{32} << 20;
    Index const demand = arena_->placement.extent();
    Index const wanted = demand + std::min(demand / 8, std::max(large, demand / 64));
    arena_->block.reset();
    arena_->capacity = 0;
#if defined(__GLIBC__)
    // Its heap would keep the pages of the pieces just freed, beside those of the new block.
    if (std::same_as<typename B::Space, Host> && demand > large) malloc_trim(0);
#endif
    try {
      arena_->block = backend_.allocate(wanted);
      arena_->capacity = wanted;
    } catch (std::exception const&) {
      // The next scope allocates piece by piece, and reports the piece that does not fit.
    }
  }

  B& backend_;
  std::unique_ptr<detail::Arena> arena_;
};

}  // namespace ccnn
