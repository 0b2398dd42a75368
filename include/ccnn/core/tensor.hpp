// A dense array that owns its memory. Moving one is cheap; copying is explicit, through assign().
#pragma once

#include <cstddef>
#include <cstring>
#include <memory>
#include <new>
#include <utility>

#include "ccnn/core/view.hpp"

namespace ccnn {

/// Bytes in some memory space. The deleter keeps alive whatever it needs to free them.
using Allocation = std::shared_ptr<std::byte>;

namespace detail {

/// The alignment of every allocation: a cache line and the widest vector, whatever the flags.
inline constexpr Index alignment = 64;

inline Allocation allocate_on_host(Index bytes) {
  constexpr std::align_val_t boundary{alignment};
  void* memory = ::operator new(static_cast<std::size_t>(bytes), boundary, std::nothrow);
  require<BackendError>(memory != nullptr, "out of memory: could not allocate ", bytes, " bytes");
  return {static_cast<std::byte*>(memory),
          [](std::byte* pointer) { ::operator delete(pointer, std::align_val_t{alignment}); }};
}

}  // namespace detail

/// An array with Rank axes, of which the last varies fastest. It converts to a View.
template <class T, int Rank, class MemorySpace = Host>
class Tensor {
  static_assert(std::is_trivially_copyable_v<T>, "ccnn: tensor elements are plain values");

 public:
  using Value = T;
  using Space = MemorySpace;
  static constexpr int rank = Rank;

  Tensor() = default;

  /// Zeros, on the host.
  explicit Tensor(Shape<Rank> shape)
    requires std::same_as<Space, Host>
      : memory_(detail::allocate_on_host(detail::checked_bytes(shape, sizeof(T)))), shape_(shape) {
    if (size() > 0) std::memset(memory_.get(), 0, static_cast<std::size_t>(size()) * sizeof(T));
  }

  /// Unwritten memory, from a backend.
  template <class B>
  Tensor(B& backend, Shape<Rank> shape)
      : memory_(backend.allocate(detail::checked_bytes(shape, sizeof(T)))), shape_(shape) {
    static_assert(std::same_as<typename B::Space, Space>,
                  "ccnn: this backend allocates in another memory space");
  }

  Tensor(Tensor&& other) noexcept
      : memory_(std::move(other.memory_)), shape_(std::exchange(other.shape_, {})) {}
  Tensor& operator=(Tensor&& other) noexcept {
    memory_ = std::move(other.memory_);
    shape_ = std::exchange(other.shape_, {});
    return *this;
  }

  [[nodiscard]] Shape<Rank> const& shape() const { return shape_; }
  [[nodiscard]] Index extent(int axis) const { return shape_[axis]; }
  [[nodiscard]] Index size() const { return shape_.size(); }
  [[nodiscard]] T* data() { return reinterpret_cast<T*>(memory_.get()); }
  [[nodiscard]] T const* data() const { return reinterpret_cast<T const*>(memory_.get()); }

  [[nodiscard]] View<T, Rank, Space> view() & { return {data(), shape_}; }
  [[nodiscard]] View<T const, Rank, Space> view() const& { return {data(), shape_}; }
  /// A view of a temporary would dangle.
  void view() const&& = delete;

  operator View<T, Rank, Space>() & { return view(); }
  operator View<T const, Rank, Space>() const& { return view(); }
  operator View<T const, Rank, Space>() const&& = delete;

  template <std::integral... Indices>
  T& operator()(Indices... indices)
    requires std::same_as<Space, Host>
  {
    return view()(indices...);
  }

  template <std::integral... Indices>
  T const& operator()(Indices... indices) const
    requires std::same_as<Space, Host>
  {
    return view()(indices...);
  }

 private:
  Allocation memory_;
  Shape<Rank> shape_;
};

}  // namespace ccnn
