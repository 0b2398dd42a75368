// Batches of matrices with orthonormal columns, from any matrices or at random.
#pragma once

#include "grassmann/svd/detail/gram_schmidt.hpp"

namespace grassmann {
namespace detail {

template <class Space, Real T>
struct OrthonormaliseTeams {
  View<T, 3, Space> matrices;
  TeamMemoryPlan plan;

  CCNN_HD void operator()(auto& team) const {
    TeamMemory<true> memory(plan, team);
    auto const columns = static_cast<int>(matrices.extent(2));
    GramSchmidt<T>(memory, static_cast<int>(matrices.extent(1)), columns)
        .run(team, matrices[team.index()], columns);
  }
};

}  // namespace detail

/// Replaces each matrix of (n, rows, k) by the Q of its QR factorisation, with R's diagonal
/// positive, so that a matrix that is already orthonormal stays. Dependent columns are replaced
/// from the coordinate axes.
template <Backend B, Real T>
void orthonormalise(B& backend, Out<B, T, 3> matrices) {
  Workspace scratch(backend);
  auto const plan = detail::plan_gram_schmidt<T>(scratch, matrices.shape());
  backend.for_each_team({matrices.extent(0), 128, plan.shared_bytes},
                        detail::OrthonormaliseTeams<typename B::Space, T>{matrices, plan});
}

CCNN_EXPLAIN_MISFITS(orthonormalise, "matrices (n, rows, k)", detail::Axes<3>)

}  // namespace grassmann
