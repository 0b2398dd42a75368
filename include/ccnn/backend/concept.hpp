// What a backend supplies. Every layer, loss, optimiser and manifold is written once over this.
//
//   allocate, upload, download, synchronise, arenas   memory
//   for_each           calls a functor for each element of a grid
//   reduce             sums terms in a fixed order
//   for_each_team      runs a team of workers with shared memory, in phases between barriers
//   matmul             batched products with any strides
//   top_eigenpairs     batched symmetric eigenpairs
//   stable_partition   sorts samples by node
#pragma once

#include "ccnn/backend/arena.hpp"
#include "ccnn/core/scalar.hpp"
#include "ccnn/core/tensor.hpp"

namespace ccnn {

/// A view that an operation reads. It takes part in no deduction, so tensors and writable views
/// convert to it.
template <class B, class T, int Rank>
using In = View<std::type_identity_t<T> const, Rank, typename B::Space>;

/// A view that an operation writes.
template <class B, class T, int Rank>
using Out = View<T, Rank, typename B::Space>;

/// An array that owns its memory, in a backend's memory space.
template <class B, class T, int Rank>
using TensorOn = Tensor<T, Rank, typename B::Space>;

/// How to launch a team kernel, whose workers cooperate in teams, as the threads of a CUDA block
/// do. Each team has its own `shared_bytes` of fast memory.
struct Teams {
  Index count = 0;
  int workers = 128;  ///< A wish: a backend may run a team with fewer, down to one.
  Index shared_bytes = 0;
};

/// c = scale · a b, or with `accumulate`, c += scale · a b.
struct Product {
  double scale = 1;
  bool accumulate = false;
  bool tolerates_tf32 = false;  ///< Lets a GPU with the option `tf32` round a and b to 10 bits.
};

namespace tuning {
struct None {};  ///< The `Tuning` of a backend that runs the generic algorithms.
}  // namespace tuning

namespace detail {

struct SimdTuning {};   ///< One worker to a team, with vector registers.
struct BlockTuning {};  ///< Hundreds of workers to a team, with shared memory.

template <class B>
concept IsGpu = std::same_as<typename B::Tuning, BlockTuning>;

struct KernelArchetype {
  CCNN_HD void operator()(Index /*row*/, Index /*column*/) const {}
  CCNN_HD static float term(Index /*output*/, Index /*index*/) { return 0; }
  CCNN_HD static void store(Index /*output*/, float /*total*/) {}
  CCNN_HD void operator()(auto& /*team*/) const {}
};

}  // namespace detail

/// The primitives may run asynchronously, but in order; download() and synchronise() wait. They
/// check no shapes: the free functions in operations.hpp do.
template <class B>
concept Backend =
    requires(B& backend, Index count, void* target, void const* source, Out<B, float, 3> matrices,
             Out<B, float, 2> values, Out<B, std::int32_t, 1> integers) {
      typename B::Tuning;
      { B::name } -> std::convertible_to<std::string_view>;

      { backend.allocate(count) } -> std::same_as<Allocation>;
      { backend.arenas() } -> std::same_as<ArenaPool&>;
      backend.upload(target, source, count);
      backend.download(target, source, count);
      backend.synchronise();

      // kernel(row, column) for every row and column, in any order.
      backend.for_each(count, count, detail::KernelArchetype{});
      // kernel.store(output, Σ kernel.term(output, index)), in an order set by the term count
      // alone.
      backend.reduce(count, count, detail::KernelArchetype{});
      // kernel(team) for every team; see detail/team.hpp.
      backend.for_each_team(Teams{}, detail::KernelArchetype{});
      { backend.shared_memory_limit() } -> std::same_as<Index>;

      backend.template matmul<float>(matrices, matrices, matrices, Product{});
      backend.template top_eigenpairs<float>(matrices, values, matrices);
      backend.stable_partition(integers, integers, integers);
    };

}  // namespace ccnn
