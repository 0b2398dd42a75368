// The solver that pooling takes on each family of backends.
#pragma once

#include "grassmann/svd/detail/centred_eigen.hpp"
#include "grassmann/svd/gram_eigen.hpp"
#include "grassmann/svd/top_k.hpp"

namespace grassmann::detail {

/// TopK if the backend has its fused kernels on, and otherwise the vendor's eigensolver.
struct ByFusedKernelsOption {
  template <Real T>
  using ByVendor = std::conditional_t<std::same_as<T, float>, CentredEigen, GramEigen<>>;

  static Index state_size(Index side, Index k) {
    return std::max(TopK::state_size(side, k), GramEigen<>::state_size(side, k));
  }

  template <class Space, Real T>
  static void decompose(auto& backend, Spectrum<Space, T> const& spectrum) {
    if (backend.uses_fused_kernels()) return TopK::decompose(backend, spectrum);
    if (spectrum.is_symmetric) return GramEigen<T>::decompose(backend, spectrum);
    ByVendor<T>::decompose(backend, spectrum);
  }

  template <class Space, Real T>
  static void resolve(auto& backend, Spectrum<Space, T> const& spectrum, View<T, 3, Space> columns,
                      bool over_shift) {
    if (backend.uses_fused_kernels()) return TopK::resolve(backend, spectrum, columns, over_shift);
    if (spectrum.is_symmetric) return GramEigen<T>::resolve(backend, spectrum, columns, over_shift);
    ByVendor<T>::resolve(backend, spectrum, columns, over_shift);
  }
};

GramEigen<> default_solver(ccnn::tuning::None);
TopK default_solver(SimdTuning);
ByFusedKernelsOption default_solver(BlockTuning);

template <Backend B>
using DefaultSolver = decltype(default_solver(typename B::Tuning{}));

}  // namespace grassmann::detail
