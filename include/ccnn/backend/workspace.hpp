// Temporary memory, borrowed from a backend for one scope. Once a scope has run, running it again
// with the same sizes allocates nothing.
#pragma once

#include <exception>
#include <memory>
#include <utility>

#include "ccnn/backend/concept.hpp"

namespace ccnn {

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
    arena_->overflow.clear();
    arena_->records.clear();
    if (backend_.arenas().recycle && arena_->demand > arena_->capacity) grow();
    arena_->demand = 0;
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
  std::byte* take_bytes(Index bytes) {
    // Vendor libraries want their work areas aligned as a fresh device allocation is.
    constexpr Index granule = 256;
    Index const offset = arena_->demand;
    Index const end = offset + detail::round_up(bytes, granule);
    std::byte* const memory = end <= arena_->capacity && arena_->block
                                  ? arena_->block.get() + offset
                                  : arena_->overflow.emplace_back(backend_.allocate(bytes)).get();
    arena_->demand = end;
    return memory;
  }

  /// One block for next time, with room for routing to shift the sizes a little.
  void grow() noexcept {
    Index const wanted = arena_->demand + arena_->demand / 8;
    arena_->block.reset();
    arena_->capacity = 0;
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
