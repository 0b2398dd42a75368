// Evaluates expressions on a backend, and moves arrays between memory spaces.
#pragma once

#include "ccnn/backend/workspace.hpp"
#include "ccnn/core/expression.hpp"

namespace ccnn {
namespace detail {

template <class Kernel>
struct OverColumns {
  Kernel kernel;
  CCNN_HD void operator()(Index /*row*/, Index column) const { kernel(column); }
};

/// The position in `shape` of an element, given its last coordinate and the dense rest.
template <int Rank>
CCNN_HD Shape<Rank> position_in(Shape<Rank> const& shape, Index row, Index column) {
  Shape<Rank> position;
  position[Rank - 1] = column;
  for (int axis = Rank - 2; axis > 0; --axis) {
    position[axis] = row % shape[axis];
    row /= shape[axis];
  }
  if constexpr (Rank > 1) position[0] = row;
  return position;
}

template <class T, class Node>
struct AssignDense {
  T* target;
  Node source;
  CCNN_HD void operator()(Index index) const { target[index] = static_cast<T>(source.flat(index)); }
};

template <class Target, class Node>
struct AssignStrided {
  Target target;
  Node source;
  CCNN_HD void operator()(Index row, Index column) const {
    auto const position = position_in(target.shape(), row, column);
    Index offset = 0;
    for (int axis = 0; axis < Target::rank; ++axis) offset += position[axis] * target.stride(axis);
    target.data()[offset] = static_cast<typename Target::Value>(source.at(position));
  }
};

template <class Node>
struct SumEverything {
  Node source;
  Shape<Node::rank> shape;
  double* result;
  [[nodiscard]] CCNN_HD double term(Index /*output*/, Index index) const {
    Index const columns = shape[Node::rank - 1];
    return source.at(position_in(shape, index / columns, index % columns));
  }
  CCNN_HD void store(Index /*output*/, double sum) const { *result = sum; }
};

template <int Rank, int SourceRank>
__attribute__((noinline)) void require_assignable(Shape<Rank> const& target,
                                                  Shape<SourceRank> const& source, bool overlaps) {
  for (int back = 1; back <= SourceRank; ++back) {
    Index const extent = source[SourceRank - back];
    require<ShapeError>(extent == 1 || extent == target[Rank - back],
                        "assign: the source of shape ", source,
                        " does not broadcast to the target of shape ", target);
  }
  require<ShapeError>(!overlaps,
                      "assign: the target overlaps the source in another order; assign to "
                      "a separate tensor");
}

}  // namespace detail

/// Runs kernel(i) for every i below `count`, in any order.
template <class B, class Kernel>
void for_each(B& backend, Index count, Kernel const& kernel) {
  backend.for_each(1, count, detail::OverColumns<Kernel>{kernel});
}

/// target = source, a number or an expression that broadcasts to it, converted to its type.
/// The source may read the element being written; any other overlap is refused.
template <class B, class T, int Rank, class Space, class Source>
  requires detail::Expression<Source const&> || detail::Number<Source>
void assign(B& backend, View<T, Rank, Space> target, Source const& source) {
  auto const node = detail::as_node_beside<decltype(target)>(source);
  using Node = std::remove_const_t<decltype(node)>;
  static_assert(std::same_as<Space, typename B::Space> && std::same_as<Space, typename Node::Space>,
                "ccnn: backend, target and source must share one memory space; use upload() or "
                "download()");
  static_assert(Node::rank <= Rank, "ccnn: the source has more axes than the target");

  detail::require_assignable(target.shape(), node.shape(), node.clashes(target, false));
  if (target.empty()) return;
  if (target.is_dense() && node.is_flat(target.size())) {
    for_each(backend, target.size(), detail::AssignDense<T, Node>{target.data(), node});
  } else {
    Index const columns = target.extent(Rank - 1);
    backend.for_each(target.size() / columns, columns,
                     detail::AssignStrided<decltype(target), Node>{target, node});
  }
}

template <class B, class T, int Rank, class Space, class Source>
void assign(B& backend, Tensor<T, Rank, Space>& target, Source const& source) {
  assign(backend, target.view(), source);
}

template <class T, class B, int Rank>
[[nodiscard]] TensorOn<B, T, Rank> zeros(B& backend, Shape<Rank> shape) {
  TensorOn<B, T, Rank> tensor(backend, shape);
  assign(backend, tensor, 0);
  return tensor;
}

/// The sum of all elements, in double. Waits for the backend.
template <class B, class Source>
  requires detail::Expression<Source const&>
[[nodiscard]] double total(B& backend, Source const& source) {
  static_assert(std::same_as<typename Source::Space, typename B::Space>,
                "ccnn: the source is in another memory space than the backend's");
  auto const node = detail::as_node(source);
  Workspace scratch(backend);
  double* const on_backend = scratch.template take<double>(1).data();
  backend.reduce(
      1, node.shape().size(),
      detail::SumEverything<std::remove_const_t<decltype(node)>>{node, node.shape(), on_backend});
  double result = 0;
  backend.download(&result, on_backend, sizeof result);
  return result;
}

/// Copies a dense host array into a dense array on the backend.
template <class B, class T, int Rank>
void upload(B& backend, View<std::type_identity_t<T> const, Rank + 0> source,
            Out<B, T, Rank> target) {
  detail::require_shape("upload", "the target", target.shape(), source.shape(), "the source",
                        source.shape());
  backend.upload(target.flat().data(), source.flat().data(), source.size() * Index{sizeof(T)});
}

/// A dense host array, as a new tensor on the backend.
template <class B, class Source>
  requires detail::Expression<Source const&>
[[nodiscard]] auto upload(B& backend, Source const& source) {
  TensorOn<B, typename Source::Value, Source::rank> tensor(backend, source.shape());
  upload(backend, source, tensor.view());
  return tensor;
}

/// A view, tensor or expression on the backend, as a new host tensor. Waits for the backend.
template <class B, class Source>
  requires detail::Expression<Source const&>
[[nodiscard]] auto download(B& backend, Source const& source) {
  using T = typename Source::Value;
  Tensor<T, Source::rank> tensor(source.shape());
  Workspace scratch(backend);
  auto const dense = scratch.template take<T>(source.shape());
  assign(backend, dense, source);
  backend.download(tensor.data(), dense.data(), tensor.size() * Index{sizeof(T)});
  return tensor;
}

namespace detail {

/// The value of an expression, as a new tensor.
template <class B, class Source>
  requires Expression<Source const&>
[[nodiscard]] auto evaluate(B& backend, Source const& source) {
  TensorOn<B, typename Source::Value, Source::rank> tensor(backend, source.shape());
  assign(backend, tensor, source);
  return tensor;
}

}  // namespace detail
}  // namespace ccnn
