// The default solver, which never computes an eigenvector that is dropped.
//
//   1. It scales the map by a power of two, subtracts the mean over the positions, and forms one
//      triangle of the Gram matrix.
//   2. Householder reflections make that tridiagonal. The first turns the mean into an axis, so the
//      mean can be put back as a single entry.
//   3. It finds the top k + 1 eigenvalues by counting, on a CPU with Laguerre's method, and their k
//      vectors by twisted factorisation, or by inverse iteration if some values nearly coincide.
//   4. For the gradient it solves k tridiagonal systems with a complex shift, and makes one update
//      of rank 2k.
//
// Features that have passed through ReLU are mostly their mean. By steps 1 and 2, rounding grows
// with the spectrum of the centred map, and not with σ₁². A float map is pooled in double instead
// if the gap is under 1e-4 of that spectrum's scale, if σ₁σₖ is under a sixteenth of it, or if two
// kept values differ in the map but are too close to tell apart. In the last two cases a double map
// is refined against the map itself, by up to three Newton steps.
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
