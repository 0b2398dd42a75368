// The solver that pooling takes on each family of backends.
#pragma once

#include <algorithm>
#include <type_traits>

#include "grassmann/svd/gram_eigen.hpp"
#include "grassmann/svd/top_k.hpp"

namespace grassmann {
namespace detail {

/// TopK if the backend was constructed with its fused kernels on, and otherwise GramEigen.
struct ByFusedKernelsOption {
  static Index state_size(Index side, Index k) {
    return std::max(TopK::state_size(side, k), GramEigen<>::state_size(side, k));
  }

  static void decompose(auto& backend, auto const& spectrum) {
    if (backend.uses_fused_kernels()) return TopK::decompose(backend, spectrum);
    GramEigen<>::decompose(backend, spectrum);
  }

  static void resolve(auto& backend, auto const& spectrum, auto columns, bool over_shift) {
    if (backend.uses_fused_kernels()) return TopK::resolve(backend, spectrum, columns, over_shift);
    GramEigen<>::resolve(backend, spectrum, columns, over_shift);
  }
};

GramEigen<> default_solver(ccnn::tuning::None);
TopK default_solver(ccnn::tuning::Simd);
ByFusedKernelsOption default_solver(ccnn::tuning::Blocks);

}  // namespace detail

template <Backend B>
using DefaultSolver = decltype(detail::default_solver(typename B::Tuning{}));

}  // namespace grassmann
