// The tuned solver, which never computes a dropped eigenvector: the centred Gram matrix,
// Householder tridiagonalisation, and then only the top eigenvalues and their vectors. It works in
// the input's precision, and redoes in double a float sample whose gap is too small.
#pragma once

#include "grassmann/svd/detail/cuda/tuning.hpp"
#include "grassmann/svd/detail/tridiagonal/decompose.hpp"
#include "grassmann/svd/detail/tridiagonal/resolve.hpp"

#if !defined(__CUDACC__)
#include "grassmann/svd/detail/cpu/tuning.hpp"
#endif

namespace grassmann {
namespace detail {

/// The two kernels in one working precision W. Each takes only the samples that are for W.
class TopKLaunches {
 public:
  template <Real W, Backend B, Real T>
  static void decompose(B& backend, Spectrum<typename B::Space, T> const& spectrum) {
    using Tuning = TopKTuning<typename B::Tuning, B>;
    int const workers = Tuning::decompose_workers(spectrum.side());
    run<W>(backend, spectrum.count(), workers, [&]<bool Spills>() {
      return DecomposeTeams<Tuning, typename B::Space, T, W, Spills>{spectrum, workers};
    });
  }

  template <Real W, Backend B, Real T>
  static void resolve(B& backend, Spectrum<typename B::Space, T> const& spectrum,
                      Out<B, T, 3> columns, bool over_shift) {
    using Tuning = TopKTuning<typename B::Tuning, B>;
    run<W>(backend, spectrum.count(), Tuning::resolve_workers(spectrum.k()), [&]<bool Spills>() {
      return ResolveTeams<Tuning, typename B::Space, T, W, Spills>{spectrum, columns, over_shift};
    });
  }

 private:
  template <Real W, Backend B, class MakeKernel>
  static void run(B& backend, Index count, int workers, MakeKernel const& make) {
    constexpr bool on_device = IsGpu<B>;
    if constexpr (std::same_as<W, float>) {
      auto const all_shared = make.template operator()<false>();
      if (plan(backend, all_shared).spilled_bytes == 0)
        return launch(backend, count, workers, all_shared);
    }
    launch(backend, count, workers, make.template operator()<on_device>());
  }

  template <Backend B, class Kernel>
  static TeamMemoryPlan plan(B& backend, Kernel const& kernel) {
    TeamMemoryPlan measured{.shared_limit = backend.shared_memory_limit()};
    static_cast<void>(typename Kernel::Arrays(TeamMemoryPlanner(measured), kernel));
    return measured;
  }

  template <Backend B, class Kernel>
  static void launch(B& backend, Index count, int workers, Kernel kernel) {
    Workspace scratch(backend);
    kernel.plan = plan(backend, kernel);
    kernel.plan.reserve(scratch, count);
    backend.for_each_team({count, workers, kernel.plan.shared_bytes}, kernel);
  }
};

}  // namespace detail

class TopK {
 public:
  [[nodiscard]] static Index state_size(Index side, Index k) {
    return detail::SavedFactors<double>::size(side, k);
  }

  template <Backend B, Real T>
  static void decompose(B& backend, detail::Spectrum<typename B::Space, T> const& spectrum) {
    if constexpr (std::same_as<T, float>) detail::TopKLaunches::decompose<float>(backend, spectrum);
    detail::TopKLaunches::decompose<double>(backend, spectrum);
  }

  template <Backend B, Real T>
  static void resolve(B& backend, detail::Spectrum<typename B::Space, T> const& spectrum,
                      Out<B, T, 3> columns, bool over_shift) {
    if constexpr (std::same_as<T, float>)
      detail::TopKLaunches::resolve<float>(backend, spectrum, columns, over_shift);
    detail::TopKLaunches::resolve<double>(backend, spectrum, columns, over_shift);
  }
};

}  // namespace grassmann
