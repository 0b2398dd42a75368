// The last step on a solver's vectors: it makes them orthonormal and complete, and the largest
// entry of each positive.
#pragma once

#include "grassmann/svd/detail/gram_schmidt.hpp"
#include "grassmann/svd/spectrum.hpp"

namespace grassmann::detail {

template <class Space, Real T>
struct FinishBases {
  View<T, 3, Space> bases;
  View<T, 3, Space> partners{};  ///< The other side's singular vectors, which take the same signs.
  Summary const* summaries;
  Status* status;
  bool are_rough = false;  ///< Whether they need Gram–Schmidt even at full rank.
  bool keep_signs = false;
  TeamMemoryPlan plan{};

  CCNN_HD void operator()(auto& team) const {
    Index const n = team.index();
    Summary const summary = summaries[n];
    auto const basis = bases[n];
    auto const rows = static_cast<int>(basis.extent(0));
    auto const k = static_cast<int>(basis.extent(1));
    TeamMemory<true> memory(plan, team);
    if (are_rough || summary.rank < k)
      stage_in<GramSchmidt<T>>(memory, rows, k).run(team, basis, summary.rank);

    T* const signs = memory.template take<T>(k);  // No more than GramSchmidt's first array.
    team.each(k, [&](int j) {
      T highest = 0;
      T lowest = 0;
      for (int i = 0; i < rows && !keep_signs; ++i) {
        highest = larger(highest, basis(i, j));
        lowest = smaller(lowest, basis(i, j));
      }
      signs[j] = is_failure(summary.status) ? not_a_number<T> : highest < -lowest ? -1 : 1;
      if (j == 0) status[n] = summary.status;
    });
    team.each(rows, k, [&](int i, int j) { basis(i, j) *= signs[j]; });
    team.each(static_cast<int>(partners.extent(1)), k,
              [&](int i, int j) { partners(n, i, j) *= signs[j]; });
  }
};

template <Real T, Backend B>
void finish_bases(B& backend, FinishBases<typename B::Space, T> kernel) {
  Workspace scratch(backend);
  kernel.plan = plan_gram_schmidt<T>(scratch, kernel.bases.shape());
  backend.for_each_team({kernel.bases.extent(0), 256, kernel.plan.shared_bytes}, kernel);
}

}  // namespace grassmann::detail
