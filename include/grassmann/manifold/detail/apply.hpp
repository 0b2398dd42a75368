// Runs an operation on a batch. On a CPU, each sample first goes to the operation's kernel in cpu/,
// and only those that it gives up on take the generic form.
#pragma once

#include "grassmann/manifold/detail/measures.hpp"
#include "grassmann/manifold/detail/operations.hpp"

#if !defined(__CUDACC__)
#include "grassmann/manifold/detail/cpu/curves.hpp"
#include "grassmann/manifold/detail/cpu/measures.hpp"
#include "grassmann/manifold/detail/cpu/samples.hpp"
#endif

namespace grassmann::detail {

template <Backend B, Real T, class Operation, class... Others>
void apply_operation(B& backend, Operation const& operation, Out<B, T, 3> results,
                     In<B, T, 3> first, Others const&... others) {
  operation(backend, results, first, others...);
}

#if !defined(__CUDACC__)
template <Backend B, Real T, class Operation, class... Others>
  requires std::same_as<B, ccnn::Cpu>
void apply_operation(B& backend, Operation const& operation, Out<B, T, 3> results,
                     In<B, T, 3> first, Others const&... others) {
  if (first.empty()) return operation(backend, results, first, others...);
  auto const kernel = [&](auto const&... matrices) {
    return dense::compute(operation, matrices...);
  };
  auto const otherwise = [&](B& own, Index n) {
    operation(own, results.slice(0, n, 1), first.slice(0, n, 1), others.slice(0, n, 1)...);
  };
  dense::for_each_sample<T>(backend, kernel, otherwise, results, first, others...);
}
#endif

}  // namespace grassmann::detail
