// The nodes of an expression tree. Each holds its operands by value and offers:
//
//   shape()          its extents; axes line up from the right and an extent of 1 broadcasts
//   at(position)     one element, given a position of its own rank or higher
//   flat(index)      the same by dense offset, valid where is_flat(shape) holds
//   clashes(target)  whether writing `target` element by element would change what it reads
#pragma once

#include <algorithm>

#include "ccnn/core/scalar.hpp"
#include "ccnn/core/view.hpp"

namespace ccnn::detail {

struct ExpressionNode {};

/// The addresses from a view's lowest byte to just past its highest.
struct Footprint {
  std::intptr_t begin = 0;
  std::intptr_t end = 0;

  template <class T, int Rank, class Space>
  explicit Footprint(View<T, Rank, Space> const& view) {
    if (view.empty()) return;
    constexpr Index bytes = sizeof(T);
    begin = reinterpret_cast<std::intptr_t>(view.data());
    end = begin + bytes;
    for (int axis = 0; axis < Rank; ++axis) {
      Index const reach = (view.extent(axis) - 1) * view.stride(axis) * bytes;
      (reach < 0 ? begin : end) += reach;
    }
  }

  [[nodiscard]] bool overlaps(Footprint const& other) const {
    return begin < other.end && other.begin < end;
  }
};

/// The shape that two operands broadcast to.
template <int RankA, int RankB>
auto broadcast(char const* operation, Shape<RankA> const& a, Shape<RankB> const& b) {
  constexpr int rank = std::max(RankA, RankB);
  Shape<rank> result;
  for (int back = 1; back <= rank; ++back) {
    Index const from_a = back <= RankA ? a[RankA - back] : 1;
    Index const from_b = back <= RankB ? b[RankB - back] : 1;
    require<ShapeError>(from_a == from_b || from_a == 1 || from_b == 1, operation,
                        ": the left operand of shape ", a, " and the right operand of shape ", b,
                        " do not broadcast");
    result[rank - back] = from_a == 1 ? from_b : from_a;
  }
  return result;
}

template <class T, int Rank, class MemorySpace>
class Leaf : ExpressionNode {
 public:
  using Value = T;
  using Space = MemorySpace;
  static constexpr int rank = Rank;

  explicit Leaf(View<T const, Rank, Space> view)
      : view_(view.data(), view.shape(), broadcast_strides(view)) {}

  [[nodiscard]] Shape<Rank> shape() const { return view_.shape(); }

  template <int Outer>
  [[nodiscard]] CCNN_HD T at(Shape<Outer> const& position) const {
    Index offset = 0;
    for (int axis = 0; axis < Rank; ++axis) {
      offset += position[Outer - Rank + axis] * view_.stride(axis);
    }
    return view_.data()[offset];
  }

  [[nodiscard]] CCNN_HD T flat(Index index) const { return view_.data()[index]; }
  [[nodiscard]] bool is_flat(Index size) const { return view_.size() == size && view_.is_dense(); }

  /// Reading the very element that is about to be written is harmless, unless `reordered`.
  template <class Target>
  [[nodiscard]] bool clashes(Target const& target, bool reordered) const {
    if constexpr (Target::rank == Rank && std::same_as<typename Target::Value, T>) {
      if (!reordered && target.data() == view_.data() && target.shape() == view_.shape() &&
          broadcast_strides(target) == view_.strides()) {
        return false;
      }
    }
    return Footprint(view_).overlaps(Footprint(target));
  }

 private:
  static Shape<Rank> broadcast_strides(View<T const, Rank, Space> view) {
    auto strides = view.strides();
    for (int axis = 0; axis < Rank; ++axis) {
      if (view.extent(axis) == 1) strides[axis] = 0;
    }
    return strides;
  }

  View<T const, Rank, Space> view_;
};

template <class T, class MemorySpace>
class Constant : ExpressionNode {
 public:
  using Value = T;
  using Space = MemorySpace;
  static constexpr int rank = 1;

  explicit Constant(T value) : value_(value) {}

  [[nodiscard]] static Shape<1> shape() { return {1}; }
  template <int Outer>
  [[nodiscard]] CCNN_HD T at(Shape<Outer> const& /*position*/) const {
    return value_;
  }
  [[nodiscard]] CCNN_HD T flat(Index /*index*/) const { return value_; }
  [[nodiscard]] static bool is_flat(Index /*size*/) { return true; }
  template <class Target>
  [[nodiscard]] static bool clashes(Target const& /*target*/, bool /*reordered*/) {
    return false;
  }

 private:
  T value_;
};

template <class Function, class Operand>
class Unary : ExpressionNode {
 public:
  using Value = std::invoke_result_t<Function, typename Operand::Value>;
  using Space = typename Operand::Space;
  static constexpr int rank = Operand::rank;

  Unary(Function function, Operand operand) : function_(function), operand_(operand) {}

  [[nodiscard]] Shape<rank> shape() const { return operand_.shape(); }
  template <int Outer>
  [[nodiscard]] CCNN_HD Value at(Shape<Outer> const& position) const {
    return function_(operand_.at(position));
  }
  [[nodiscard]] CCNN_HD Value flat(Index index) const { return function_(operand_.flat(index)); }
  [[nodiscard]] bool is_flat(Index size) const { return operand_.is_flat(size); }
  template <class Target>
  [[nodiscard]] bool clashes(Target const& target, bool reordered) const {
    return operand_.clashes(target, reordered);
  }

 private:
  Function function_;
  Operand operand_;
};

template <class Function, class Left, class Right>
class Binary : ExpressionNode {
  static_assert(std::same_as<typename Left::Space, typename Right::Space>,
                "ccnn: the operands are in different memory spaces; use upload() or download()");

 public:
  using Value = std::invoke_result_t<Function, typename Left::Value, typename Right::Value>;
  using Space = typename Left::Space;
  static constexpr int rank = std::max(Left::rank, Right::rank);

  Binary(char const* name, Function function, Left left, Right right)
      : function_(function),
        left_(left),
        right_(right),
        shape_(broadcast(name, left.shape(), right.shape())) {}

  [[nodiscard]] Shape<rank> shape() const { return shape_; }
  template <int Outer>
  [[nodiscard]] CCNN_HD Value at(Shape<Outer> const& position) const {
    return function_(left_.at(position), right_.at(position));
  }
  [[nodiscard]] CCNN_HD Value flat(Index index) const {
    return function_(left_.flat(index), right_.flat(index));
  }
  [[nodiscard]] bool is_flat(Index size) const {
    return left_.is_flat(size) && right_.is_flat(size);
  }
  template <class Target>
  [[nodiscard]] bool clashes(Target const& target, bool reordered) const {
    return left_.clashes(target, reordered) || right_.clashes(target, reordered);
  }

 private:
  Function function_;
  Left left_;
  Right right_;
  Shape<rank> shape_;
};

/// Folds one axis, which stays with extent 1 so that the result broadcasts against its source.
template <int Axis, class Function, class Operand>
class Fold : ExpressionNode {
  static_assert(0 <= Axis && Axis < Operand::rank, "ccnn: the operand has no such axis");

 public:
  using Value = typename Operand::Value;
  using Space = typename Operand::Space;
  static constexpr int rank = Operand::rank;

  Fold(Value start, Operand operand)
      : start_(start), operand_(operand), length_(operand.shape()[Axis]) {}

  [[nodiscard]] Shape<rank> shape() const { return operand_.shape().with(Axis, 1); }
  template <int Outer>
  [[nodiscard]] CCNN_HD Value at(Shape<Outer> const& position) const {
    Value result = start_;
    for (Index i = 0; i < length_; ++i) {
      result = Function{}(result, operand_.at(position.with(Outer - rank + Axis, i)));
    }
    return result;
  }
  [[nodiscard]] CCNN_HD Value flat(Index /*index*/) const { return start_; }
  [[nodiscard]] static bool is_flat(Index /*size*/) { return false; }
  template <class Target>
  [[nodiscard]] bool clashes(Target const& target, bool /*reordered*/) const {
    return operand_.clashes(target, true);
  }

 private:
  Value start_;
  Operand operand_;
  Index length_;
};

}  // namespace ccnn::detail
