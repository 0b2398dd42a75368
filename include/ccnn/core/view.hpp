// A pointer with extents and strides. A view owns nothing and is passed by value.
#pragma once

#include <span>
#include <type_traits>

#include "ccnn/core/shape.hpp"

namespace ccnn {

/// Ordinary memory. A memory space says who may read and write elements through a view.
struct Host {
  CCNN_HD static constexpr void check_access() {}
};

/// An array with Rank axes, in memory that something else owns. With a const T it is read-only.
template <class T, int Rank, class MemorySpace = Host>
class View {
 public:
  using Value = std::remove_const_t<T>;
  using Space = MemorySpace;
  static constexpr int rank = Rank;

  constexpr View() = default;

  /// Strides count elements.
  CCNN_HD constexpr View(T* data, Shape<Rank> shape, Shape<Rank> strides)
      : data_(data), shape_(shape), strides_(strides) {}

  /// A dense array whose last axis varies fastest.
  CCNN_HD constexpr View(T* data, Shape<Rank> shape)
      : View(data, shape, detail::dense_strides(shape)) {}

  View(std::span<T> elements, Shape<Rank> shape) : View(elements.data(), shape) {
    detail::checked_bytes(shape, sizeof(T));
    detail::require<ShapeError>(std::ssize(elements) == shape.size(), "View: the span holds ",
                                elements.size(), " elements, but the shape ", shape, " needs ",
                                shape.size());
  }

  template <class Other, class OtherSpace>
    requires std::same_as<Other, T> || std::same_as<Other const, T>
  CCNN_HD constexpr View(View<Other, Rank, OtherSpace> const& other)
      : View(other.data(), other.shape(), other.strides()) {
    static_assert(std::same_as<OtherSpace, Space>,
                  "ccnn: this view is in another memory space; use upload() or download()");
  }

  [[nodiscard]] CCNN_HD constexpr T* data() const { return data_; }
  [[nodiscard]] CCNN_HD constexpr Shape<Rank> const& shape() const { return shape_; }
  [[nodiscard]] CCNN_HD constexpr Shape<Rank> const& strides() const { return strides_; }
  [[nodiscard]] CCNN_HD constexpr Index extent(int axis) const { return shape_[axis]; }
  [[nodiscard]] CCNN_HD constexpr Index stride(int axis) const { return strides_[axis]; }
  [[nodiscard]] CCNN_HD constexpr Index size() const { return shape_.size(); }
  [[nodiscard]] CCNN_HD constexpr bool empty() const { return size() == 0; }

  /// Whether the elements have no gaps between them, and the last axis varies fastest.
  [[nodiscard]] constexpr bool is_dense() const {
    auto const dense = detail::dense_strides(shape_);
    for (int axis = 0; axis < Rank; ++axis) {
      if (shape_[axis] > 1 && strides_[axis] != dense[axis]) return empty();
    }
    return true;
  }

  /// One element, without a bounds check.
  template <std::integral... Indices>
    requires(sizeof...(Indices) == Rank)
  CCNN_HD constexpr T& operator()(Indices... indices) const {
    Space::check_access();
    Index offset = 0;
    int axis = 0;
    ((offset += static_cast<Index>(indices) * strides_[axis++]), ...);
    return data_[offset];
  }

  /// The sub-array at `index` of the first axis, without a bounds check.
  CCNN_HD constexpr auto operator[](Index index) const
    requires(Rank > 1)
  {
    Shape<Rank - 1> shape;
    Shape<Rank - 1> strides;
    for (int axis = 1; axis < Rank; ++axis) {
      shape[axis - 1] = shape_[axis];
      strides[axis - 1] = strides_[axis];
    }
    return View<T, Rank - 1, Space>(data_ + index * strides_[0], shape, strides);
  }

  /// `count` entries of one axis, from `first` on.
  [[nodiscard]] View slice(int axis, Index first, Index count) const {
    detail::require<ShapeError>(
        0 <= axis && axis < Rank && first >= 0 && count >= 0 && count <= shape_[axis] - first,
        "slice: ", count, " entries from ", first, " do not fit axis ", axis, " of shape ", shape_);
    return {empty() ? data_ : data_ + first * strides_[axis], shape_.with(axis, count), strides_};
  }

  /// The same elements with two axes swapped: by default the last two.
  [[nodiscard]] CCNN_HD constexpr View transposed(int a = Rank - 2, int b = Rank - 1) const
    requires(Rank > 1)
  {
    return {data_, shape_.with(a, shape_[b]).with(b, shape_[a]),
            strides_.with(a, strides_[b]).with(b, strides_[a])};
  }

  /// The same elements under another shape. The view must be dense.
  template <std::integral... Extents>
  [[nodiscard]] auto reshaped(Extents... extents) const {
    return reshaped(Shape{extents...});
  }

  template <int NewRank>
  [[nodiscard]] View<T, NewRank, Space> reshaped(Shape<NewRank> shape) const {
    detail::checked_bytes(shape, sizeof(T));
    detail::require<ShapeError>(shape.size() == size(), "reshaped: the shape ", shape_,
                                " cannot become ", shape);
    detail::require<ShapeError>(is_dense(), "reshaped: the view of shape ", shape_, " and strides ",
                                strides_, " is not dense; assign it to a tensor first");
    return {data_, shape};
  }

  /// All elements along one axis. The view must be dense.
  [[nodiscard]] View<T, 1, Space> flat() const { return reshaped(size()); }

  /// One row for each entry of the first axis. The view must be dense.
  [[nodiscard]] View<T, 2, Space> rows() const {
    return reshaped(shape_[0], shape_.with(0, 1).size());
  }

  /// This view repeated `count` times along a new first axis, without a copy.
  [[nodiscard]] constexpr View<T, Rank + 1, Space> repeated(Index count) const {
    Shape<Rank + 1> shape;
    Shape<Rank + 1> strides;
    shape[0] = count;
    for (int axis = 0; axis < Rank; ++axis) {
      shape[axis + 1] = shape_[axis];
      strides[axis + 1] = strides_[axis];
    }
    return {data_, shape, strides};
  }

 private:
  T* data_ = nullptr;
  Shape<Rank> shape_;
  Shape<Rank> strides_;
};

/// An Eigen matrix, map or block as a rows × columns view, without a copy.
template <class Matrix>
  requires requires(Matrix& matrix) { matrix.data() + matrix.rowStride() + matrix.colStride(); }
[[nodiscard]] auto view_of(Matrix& matrix) {
  return View<std::remove_pointer_t<decltype(matrix.data())>, 2>(
      matrix.data(), {matrix.rows(), matrix.cols()}, {matrix.rowStride(), matrix.colStride()});
}

/// A vector, array or span as a one-dimensional view, without a copy.
template <class Range>
  requires(!requires(Range& range) { range.rowStride(); })
[[nodiscard]] auto view_of(Range& range)
    -> View<std::remove_pointer_t<decltype(std::data(range))>, 1> {
  return {std::data(range), {std::size(range)}};
}

}  // namespace ccnn
