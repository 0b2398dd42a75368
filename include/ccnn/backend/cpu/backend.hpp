// The primitives of the CPU backend: OpenMP across the work, vector registers within it.
//
// It lives in an inline namespace named for the instruction set, so objects that were built with
// different flags link together. A step has one part for each thread. If threads lose time, as when
// another process holds a core, one thread runs the same parts for a while, so the bits stay. A
// matrix product may use 180 KB of the stack.
#pragma once

#if defined(_OPENMP)
#include <omp.h>
#endif

#include "ccnn/backend/cpu/detail/contention.hpp"
#include "ccnn/backend/cpu/detail/crew.hpp"
#include "ccnn/backend/cpu/detail/first_failure.hpp"
#include "ccnn/backend/cpu/detail/gemm.hpp"
#include "ccnn/backend/cpu/detail/huge_pages.hpp"
#include "ccnn/backend/cpu/eigen.hpp"
#include "ccnn/backend/detail/host_memory.hpp"
#include "ccnn/backend/detail/team.hpp"
#include "ccnn/backend/workspace.hpp"
#include "ccnn/core/detail/function_ref.hpp"

namespace ccnn::inline CCNN_ISA {

/// The backend to use on a CPU. Most code only passes it on: its members are the primitives that
/// the concept Backend describes.
class Cpu : public detail::HostBackend {
 public:
  using Tuning = detail::SimdTuning;
  static constexpr std::string_view name = "cpu";
  static constexpr std::string_view instruction_set = detail::simd::instruction_set;

  struct Options {
    int threads = 0;                ///< 0 takes OpenMP's default. Without OpenMP there is one.
    bool fused_kernels = true;      ///< False runs the generic convolutions.
    bool recycle_workspace = true;  ///< False lets AddressSanitizer watch each temporary.
  };

  explicit Cpu() : Cpu(Options{}) {}
  explicit Cpu(Options options)
      : HostBackend(options.recycle_workspace), fused_kernels_(options.fused_kernels) {
    constexpr int most_threads = 1024;
    detail::require(0 <= options.threads && options.threads <= most_threads,
                    "Cpu: threads must be 0 to ", most_threads, ", not ", options.threads);
#if defined(_OPENMP)
    threads_ = options.threads > 0 ? options.threads : omp_get_max_threads();
#endif
  }

  [[nodiscard]] static Allocation allocate(Index bytes) {
    return detail::allocate_in_huge_pages(bytes);
  }

  [[nodiscard]] int threads() const { return threads_; }
  [[nodiscard]] bool uses_fused_kernels() const { return fused_kernels_; }

  /// Cuts 0 … count into one range for each thread and calls body(begin, end, part) on those that
  /// are not empty. The cut depends on the thread count alone, so sums repeat to the bit. While
  /// other processes keep the cores busy, one thread may take all the ranges in turn. If any
  /// throw, the first range's exception is passed on.
  void in_parallel(Index count, auto const& body) const { run_parts(count, threads_, body); }

  template <class Kernel>
  void for_each(Index rows, Index columns, Kernel const& kernel) const {
    if (columns <= 0) return;
    in_parallel_if_large(rows * columns, 1, [&](Index begin, Index end, int /*part*/) {
      Kernel const local = kernel;  // No store can alias a local, so its fields stay in registers.
      for (Index row = begin / columns; row * columns < end; ++row) {
        Index const last = std::min(columns, end - row * columns);
        Index const first = std::max<Index>(0, begin - row * columns);
        CCNN_INDEPENDENT
        for (Index column = first; column < last; ++column) local(row, column);
      }
    });
  }

  template <class Kernel>
  void reduce(Index outputs, Index terms, Kernel const& kernel) const {
    in_parallel_if_large(outputs, terms, [&](Index begin, Index end, int /*part*/) {
      for (Index output = begin; output < end; ++output) {
        kernel.store(output, Team::sum(terms, [&](Index i) { return kernel.term(output, i); }));
      }
    });
  }

  template <class Kernel>
  void for_each_team(Teams teams, Kernel const& kernel) {
    Workspace<Cpu> scratch(*this);
    auto const shared =
        scratch.take<std::byte>(threads_, detail::round_up(teams.shared_bytes, detail::alignment));
    in_parallel(teams.count, [&](Index begin, Index end, int part) {
      for (Index index = begin; index < end; ++index) {
        Team team(index, shared[part].data(), teams.count == 1 ? this : nullptr);
        kernel(team);
      }
    });
  }

  template <Real T>
  void matmul(View<T const, 3> a, View<T const, 3> b, View<T, 3> c, Product product) {
    if (c.stride(2) != 1 && c.stride(1) == 1) {
      return matmul<T>(b.transposed(), a.transposed(), c.transposed(), product);
    }
    Workspace<Cpu> scratch(*this);
    auto const panels = scratch.take<T>(threads_, detail::Gemm<T>::panel_size);
    Index const rows = c.extent(1);
    if (c.extent(0) == 1 && 16 * rows < c.extent(2)) {  // Too flat to divide by rows.
      constexpr Index strip = 64;
      Index const strips = detail::divide_up(c.extent(2), strip);
      return in_parallel_if_large(
          strips, rows * a.extent(2), [&](Index begin, Index end, int part) {
            Index const count = std::min(end * strip, c.extent(2)) - begin * strip;
            detail::Gemm<T>::run(a[0], b[0].slice(1, begin * strip, count),
                                 c[0].slice(1, begin * strip, count), product, panels[part].data());
          });
    }
    // The threads divide up the rows of all the matrices together.
    Index const row_cost = c.extent(2) * a.extent(2) / detail::simd::width<T>;
    in_parallel_if_large(c.extent(0) * rows, row_cost, [&](Index begin, Index end, int part) {
      for (Index n = begin / rows; n * rows < end; ++n) {
        Index const first = std::max<Index>(0, begin - n * rows);
        Index const count = std::min(rows, end - n * rows) - first;
        detail::Gemm<T>::run(a[n].slice(0, first, count), b[n], c[n].slice(0, first, count),
                             product, panels[part].data());
      }
    });
  }

  template <Real T>
  void top_eigenpairs(View<T const, 3> matrices, View<T, 2> values, View<T, 3> vectors) const {
    using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>;
    Index const side = matrices.extent(1);
    in_parallel(matrices.extent(0), [&](Index begin, Index end, int /*part*/) {
      Matrix lower = Matrix::Zero(side, side);
      Eigen::SelfAdjointEigenSolver<Matrix> solver(side);
      for (Index n = begin; n < end; ++n) {
        for (Index i = 0; i < side; ++i) {
          for (Index j = 0; j <= i; ++j) lower(i, j) = matrices(n, i, j);
        }
        bool const solved = solver.compute(lower).info() == Eigen::Success && lower.allFinite();
        for (Index j = 0; j < values.extent(1); ++j) {
          values(n, j) = solved ? solver.eigenvalues()(side - 1 - j) : detail::not_a_number<T>;
          for (Index i = 0; i < side; ++i)
            vectors(n, i, j) = solver.eigenvectors()(i, side - 1 - j);
        }
      }
    });
  }

 private:
  using Parts = detail::FunctionRef<Index, Index, int>;

  /// One thread. A team that is the only one of its launch can call on the idle threads.
  class Team : public detail::SoloTeam<Cpu> {
   public:
    Team(Index index, std::byte* shared, Cpu const* idle) : SoloTeam(index, shared), idle_(idle) {}

    /// Calls lead(crew), with as many threads as the team can have, up to `most`.
    void with_crew(int most, auto const& lead) const {
      detail::Crew crew(idle_ == nullptr ? 1 : std::min(most, idle_->threads_));
      if (crew.threads() == 1) return lead(crew);
      idle_->in_parallel(crew.threads(), [&](Index thread, Index /*end*/, int /*part*/) {
        crew.join(static_cast<int>(thread), [&] { lead(crew); });
      });
    }

   private:
    Cpu const* idle_;
  };

  /// Waking the threads costs about as much as a few thousand simple operations.
  void in_parallel_if_large(Index count, Index cost_each, Parts body) const {
    constexpr Index worthwhile = 8192;
    run_parts(count, count * cost_each >= worthwhile ? threads_ : 1, body);
  }

  __attribute__((noinline)) void run_parts(Index count, int threads, Parts body) const {
    using detail::Contention;
    if (count <= 0) return;
    if (threads == 1 || count == 1) return body(0, count, 0);
    auto const run = [&](int part) {
      Index const begin = count * part / threads;
      Index const end = count * (part + 1) / threads;
      if (begin < end) body(begin, end, part);
    };
    double const start = Contention::now();
    if (!contention_.allows_threads(start)) {
      for (int part = 0; part < threads; ++part) run(part);
      return;
    }
    detail::FirstFailure failure;
    double worked = 0;
    double slowness = 1;  // Of the calling thread, whose own core may be the busy one.
#if defined(_OPENMP)
#pragma omp parallel for num_threads(threads) schedule(static, 1) reduction(+ : worked)
#endif
    for (int part = 0; part < threads; ++part) {
      double const began = Contention::now();
      double const before = Contention::thread_time();
      failure.attempt(part, [&] { run(part); });
      double const spent = Contention::thread_time() - before;
      worked += spent;
      if (part == 0 && spent > 0) slowness = (Contention::now() - began) / spent;
    }
    contention_.record(start, Contention::now(), worked * slowness);
    failure.rethrow();
  }

  int threads_ = 1;
  bool fused_kernels_;
  mutable detail::Contention contention_;
};

static_assert(Backend<Cpu>);

}  // namespace ccnn::inline CCNN_ISA
