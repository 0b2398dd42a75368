// One number per axis: the extents of a tensor, its strides, or a position in it.
#pragma once

#include <concepts>
#include <ostream>
#include <string_view>

#include "ccnn/core/config.hpp"
#include "ccnn/core/error.hpp"

namespace ccnn {

template <int Rank>
class Shape {
  static_assert(Rank >= 1, "ccnn: a shape has at least one axis");

 public:
  constexpr Shape() = default;

  template <std::integral... Extents>
    requires(sizeof...(Extents) == Rank)
  CCNN_HD constexpr Shape(Extents... extents) : values_{static_cast<Index>(extents)...} {}

  CCNN_HD constexpr Index& operator[](int axis) { return values_[axis]; }
  CCNN_HD constexpr Index operator[](int axis) const { return values_[axis]; }

  /// The number of elements.
  [[nodiscard]] CCNN_HD constexpr Index size() const {
    Index product = 1;
    for (Index const extent : values_) product *= extent;
    return product;
  }

  /// A copy with one extent replaced.
  [[nodiscard]] CCNN_HD constexpr Shape with(int axis, Index extent) const {
    Shape changed = *this;
    changed[axis] = extent;
    return changed;
  }

  friend bool operator==(Shape const&, Shape const&) = default;

  friend std::ostream& operator<<(std::ostream& stream, Shape const& shape) {
    for (int axis = 0; axis < Rank; ++axis) stream << (axis == 0 ? "(" : ", ") << shape[axis];
    return stream << ')';
  }

 private:
  Index values_[Rank]{};
};

template <std::integral... Extents>
Shape(Extents...) -> Shape<sizeof...(Extents)>;

namespace detail {

/// The strides of a dense array whose last axis varies fastest.
template <int Rank>
CCNN_HD constexpr Shape<Rank> dense_strides(Shape<Rank> const& shape) {
  Shape<Rank> strides;
  strides[Rank - 1] = 1;
  for (int axis = Rank - 1; axis > 0; --axis) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

/// The size in bytes. Refuses a shape whose size or strides would overflow.
template <int Rank>
Index checked_bytes(Shape<Rank> const& shape, Index element_bytes) {
  constexpr Index limit = Index{1} << 62;
  Index bytes = element_bytes;
  for (int axis = 0; axis < Rank; ++axis) {
    require<ShapeError>(shape[axis] >= 0, "the shape ", shape, " has a negative extent");
    if (shape[axis] == 0) continue;
    require<ShapeError>(bytes <= limit / shape[axis], "the shape ", shape,
                        " is too large: it takes more than 2^62 bytes");
    bytes *= shape[axis];
  }
  return shape.size() * element_bytes;
}

/// Requires the argument `name` to have the shape that the argument `other` implies for it.
template <int Rank, int OtherRank>
void require_shape(std::string_view operation, std::string_view name, Shape<Rank> const& actual,
                   Shape<Rank> const& expected, std::string_view other,
                   Shape<OtherRank> const& other_shape) {
  require<ShapeError>(actual == expected, operation, ": ", name, " has shape ", actual, ", but ",
                      other, " of shape ", other_shape, " needs it to be ", expected);
}

}  // namespace detail
}  // namespace ccnn
