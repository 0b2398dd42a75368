// Many small element-wise jobs of one kind, such as an optimiser's, in few launches.
#pragma once

#include "ccnn/backend/assign.hpp"

namespace ccnn::detail {

/// The table travels by value in a launch's arguments, which bounds its size.
template <class Kernel>
struct ElementJobs {
  static constexpr int capacity = 3584 / (sizeof(Kernel) + 2 * sizeof(Index));
  static constexpr int elements = 256;  ///< For each team.
  Kernel kernels[capacity];
  Index counts[capacity];
  Index first_teams[capacity + 1];
  int size;

  CCNN_HD void operator()(auto& team) const {
    int job = 0;
    for (int step = 64; step > 0; step /= 2) {
      if (job + step < size && first_teams[job + step] <= team.index()) job += step;
    }
    Index const first = (team.index() - first_teams[job]) * elements;
    team.each(static_cast<int>(smaller<Index>(elements, counts[job] - first)),
              [&](int i) { kernels[job](first + i); });
  }
};

/// As for_each(backend, count, kernel) for each job, but on a GPU they wait for run(). No job may
/// touch what another writes.
template <Backend B, class Kernel>
class ElementBatch {
  using Jobs = ElementJobs<Kernel>;
  static_assert(Jobs::capacity <= 128, "the search for a team's job has seven steps");
  static constexpr bool waits = IsGpu<B>;

 public:
  explicit ElementBatch(B& backend) : backend_(backend) {}

  void add(Index count, Kernel const& kernel) {
    if constexpr (waits) {
      int const job = jobs_.size++;
      jobs_.kernels[job] = kernel;
      jobs_.counts[job] = count;
      jobs_.first_teams[job + 1] = jobs_.first_teams[job] + divide_up(count, Jobs::elements);
      if (jobs_.size == Jobs::capacity) run();
    } else {
      for_each(backend_, count, kernel);
    }
  }

  void run() {
    if constexpr (waits) {
      backend_.for_each_team({jobs_.first_teams[jobs_.size], Jobs::elements}, jobs_);
      jobs_.size = 0;
    }
  }

 private:
  B& backend_;
  Jobs jobs_{};
};

}  // namespace ccnn::detail
