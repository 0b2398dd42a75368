// The two passes of the truncated SVD and of the top eigenpairs.
#pragma once

#include "grassmann/svd/detail/symmetric.hpp"
#include "grassmann/svd/detail/triplets.hpp"
#include "passes.hpp"

namespace binding {

/// The results, or their gradients. Eigenvectors are `u`, and have no `vh`, which is Vᵀ.
struct Factors {
  Array<2> values;
  Array<3> u;
  Array<3> vh;

  template <class T, ccnn::Backend B>
  [[nodiscard]] grassmann::detail::Triplets<typename B::Space, T> on(B& backend) const {
    return {u.on<T>(backend), values.on<T>(backend), vh.on<T>(backend).transposed()};
  }
};

struct Decomposed {
  bool is_symmetric;
  Array<3> matrices;
  Array<2> state;
  Factors found;
};

struct Decompose {
  bool in_double;
  Decomposed decomposed;
  Array<1> status;

  template <ccnn::Real T, ccnn::Backend B>
  void run(B& on) const {
    auto const matrices = decomposed.matrices.on<T const>(on);
    auto const state = decomposed.state.on<double>(on);
    auto const found = decomposed.found.on<T>(on);
    auto const statuses = status.on<grassmann::Status>(on);
    ccnn::detail::require(statuses.size() == matrices.extent(0), "each matrix needs a status");
    if (decomposed.is_symmetric) {
      grassmann::detail::eigenpairs_packed<B, T>(on, matrices, found.values, found.u,
                                                 statuses.data(), state);
    } else {
      grassmann::detail::svd_packed<B, T>(on, matrices, found, statuses.data(), state);
    }
    grassmann::detail::checked_statuses(decomposed.is_symmetric ? "top_eigh" : "truncated_svd", "a",
                                        on, statuses);
  }
};

struct Differentiate {
  bool in_double;
  Decomposed decomposed;
  Factors gradients;
  Array<3> matrices_gradient;

  template <ccnn::Real T, ccnn::Backend B>
  void run(B& on) const {
    auto const state = decomposed.state.on<double const>(on);
    auto const found = decomposed.found.on<T const>(on);
    auto const incoming = gradients.on<T const>(on);
    auto const result = matrices_gradient.on<T>(on);
    if (decomposed.is_symmetric)
      return grassmann::detail::eigenpairs_packed_backward<B, T>(
          on, found.u, state, incoming.values, incoming.u, result);
    grassmann::detail::svd_packed_backward<B, T>(on, decomposed.matrices.on<T const>(on), found,
                                                 state, incoming, result);
  }
};

}  // namespace binding
