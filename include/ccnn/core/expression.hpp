// Lazy arithmetic on views and tensors: elementwise, broadcasting, and reductions along an axis.
// Nothing is computed until assign(), which makes one pass and no temporary.
#pragma once

#include "ccnn/core/detail/expression_nodes.hpp"
#include "ccnn/core/tensor.hpp"

namespace ccnn {
namespace detail {

template <class T, int Rank, class Space>
auto as_node(View<T, Rank, Space> const& view) {
  return Leaf<std::remove_const_t<T>, Rank, Space>(view);
}

template <class T, int Rank, class Space>
auto as_node(Tensor<T, Rank, Space> const& tensor) {
  return as_node(tensor.view());
}

/// An expression only refers to its tensors, so a temporary one is not an operand: name it first.
template <class T, int Rank, class Space>
void as_node(Tensor<T, Rank, Space> const&& temporary) = delete;

template <class Node>
  requires std::is_base_of_v<ExpressionNode, Node>
Node as_node(Node const& node) {
  return node;
}

/// A view, a named tensor, or an expression of them.
template <class E>
concept Expression = requires(E&& operand) { as_node(std::forward<E>(operand)); };

template <class S>
concept Number = std::is_arithmetic_v<std::remove_cvref_t<S>>;

/// What a binary operation takes: two expressions, or an expression and a number.
template <class A, class B>
concept Operands = (Expression<A> && (Expression<B> || Number<B>)) || (Number<A> && Expression<B>);

/// A number takes the element type of the other operand, so `0.5 * floats` stays float.
template <class Partner, class E>
auto as_node_beside(E const& operand) {
  if constexpr (Number<E>) {
    using Value = typename Partner::Value;
    return Constant<Value, typename Partner::Space>(static_cast<Value>(operand));
  } else {
    return as_node(operand);
  }
}

template <class Function, class A, class B>
auto combine(char const* name, Function function, A const& a, B const& b) {
  return Binary(name, function, as_node_beside<B>(a), as_node_beside<A>(b));
}

struct Plus {
  CCNN_HD auto operator()(auto a, auto b) const { return a + b; }
};
struct Minus {
  CCNN_HD auto operator()(auto a, auto b) const { return a - b; }
};
struct Times {
  CCNN_HD auto operator()(auto a, auto b) const { return a * b; }
};
struct Over {
  CCNN_HD auto operator()(auto a, auto b) const { return a / b; }
};
struct Larger {
  template <Real T>
  CCNN_HD T operator()(T a, T b) const {
    return beats(b, a) ? b : a;
  }
};
struct Negate {
  CCNN_HD auto operator()(auto x) const { return -x; }
};
struct Square {
  CCNN_HD auto operator()(auto x) const { return x * x; }
};
struct Abs {
  CCNN_HD auto operator()(auto x) const { return std::abs(x); }
};
struct Sqrt {
  CCNN_HD auto operator()(auto x) const { return std::sqrt(x); }
};
struct Exp {
  CCNN_HD auto operator()(auto x) const { return std::exp(x); }
};
struct Log {
  CCNN_HD auto operator()(auto x) const { return std::log(x); }
};

}  // namespace detail

// An operand is a view, a named tensor or an expression of them. One of two may be a number.

/// Applies a functor to each element. For a GPU, mark its call operator with the macro CCNN_HD.
template <class Function, detail::Expression E>
[[nodiscard]] auto map(Function function, E&& operand) {
  return detail::Unary(function, detail::as_node(operand));
}

/// Applies a functor to each pair of elements, after broadcasting.
template <class Function, class A, class B>
  requires detail::Operands<A, B>
[[nodiscard]] auto map(Function function, A&& a, B&& b) {
  return detail::combine("map", function, a, b);
}

template <class A, class B>
  requires detail::Operands<A, B>
[[nodiscard]] auto operator+(A&& a, B&& b) {
  return detail::combine("+", detail::Plus{}, a, b);
}

template <class A, class B>
  requires detail::Operands<A, B>
[[nodiscard]] auto operator-(A&& a, B&& b) {
  return detail::combine("-", detail::Minus{}, a, b);
}

template <class A, class B>
  requires detail::Operands<A, B>
[[nodiscard]] auto operator*(A&& a, B&& b) {
  return detail::combine("*", detail::Times{}, a, b);
}

template <class A, class B>
  requires detail::Operands<A, B>
[[nodiscard]] auto operator/(A&& a, B&& b) {
  return detail::combine("/", detail::Over{}, a, b);
}

/// The larger of each pair; NaN if either is.
template <class A, class B>
  requires detail::Operands<A, B>
[[nodiscard]] auto maximum(A&& a, B&& b) {
  return detail::combine("maximum", detail::Larger{}, a, b);
}

template <detail::Expression E>
[[nodiscard]] auto operator-(E&& operand) {
  return map(detail::Negate{}, operand);
}

template <detail::Expression E>
[[nodiscard]] auto squared(E&& operand) {
  return map(detail::Square{}, operand);
}

template <detail::Expression E>
[[nodiscard]] auto abs(E&& operand) {
  return map(detail::Abs{}, operand);
}

template <detail::Expression E>
[[nodiscard]] auto sqrt(E&& operand) {
  return map(detail::Sqrt{}, operand);
}

template <detail::Expression E>
[[nodiscard]] auto exp(E&& operand) {
  return map(detail::Exp{}, operand);
}

template <detail::Expression E>
[[nodiscard]] auto log(E&& operand) {
  return map(detail::Log{}, operand);
}

// A reduction keeps its axis, with extent 1. It is recomputed for each element that reads it, so
// assign a long one to a tensor before broadcasting it.

template <int Axis, detail::Expression E>
[[nodiscard]] auto sum(E&& operand) {
  auto const node = detail::as_node(operand);
  return detail::Fold<Axis, detail::Plus, std::remove_const_t<decltype(node)>>(0, node);
}

template <int Axis, detail::Expression E>
[[nodiscard]] auto mean(E&& operand) {
  return sum<Axis>(operand) / operand.shape()[Axis];
}

template <int Axis, detail::Expression E>
[[nodiscard]] auto max(E&& operand) {
  using Node = decltype(detail::as_node(operand));
  return detail::Fold<Axis, detail::Larger, Node>(
      -std::numeric_limits<typename Node::Value>::infinity(), detail::as_node(operand));
}

namespace detail {
// The nodes live here, so argument-dependent lookup must find their functions here too.
using ccnn::operator+;
using ccnn::operator-;
using ccnn::operator*;
using ccnn::operator/;
using ccnn::abs, ccnn::exp, ccnn::log, ccnn::map, ccnn::maximum, ccnn::sqrt, ccnn::squared;
}  // namespace detail

}  // namespace ccnn
