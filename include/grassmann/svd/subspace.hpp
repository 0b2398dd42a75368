// Grassmann pooling as a free function: the top-k left singular subspace U of each map A (c × hw).
// The solver sees the shorter side. So for a tall map, hw < c, it finds V, and U is A V made
// orthonormal. U is g_k(A) of the pooling paper's Definition 1, and the solvers rest on Eq. (1) of
// the pooling paper: A Aᵀ = Σ σᵢ² uᵢ uᵢᵀ, so its eigenvectors are A's left singular vectors.
#pragma once

#include "ccnn/core/detail/function_ref.hpp"
#include "grassmann/svd/detail/default_solver.hpp"
#include "grassmann/svd/detail/finish.hpp"
#include "grassmann/svd/detail/refinement.hpp"

#if !defined(__CUDACC__)
#include "ccnn/backend/cpu/detail/thread_backends.hpp"
#include "grassmann/svd/detail/cpu/small_sides.hpp"
#endif

namespace grassmann {
namespace detail {

inline void require_live(std::string_view operation, Lease const& lease) {
  require(lease.is_live(), operation,
          ": the workspace of this decomposition is gone; keep it alive until now");
}

}  // namespace detail

/// What the backward pass needs. It refers to the maps and the subspaces, which must stay
/// unchanged, and to memory in the workspace that was given to top_subspace().
template <Backend B, Real T, class Solver = detail::DefaultSolver<B>>
struct Decomposition {
  In<B, T, 3> maps;
  In<B, T, 3> subspaces;
  In<B, Status, 1> status;
  detail::Spectrum<typename B::Space, T> spectrum;  ///< Internal.
  detail::Lease lease;                              ///< Internal.

  void require_live(std::string_view operation) const { detail::require_live(operation, lease); }
};

}  // namespace grassmann

template <class B, class T, class Solver>
struct ccnn::detail::ArrayFacts<grassmann::Decomposition<B, T, Solver>> {
  using Element = T const;
  static constexpr int axes = names_scalar;
  static constexpr bool is_tensor = false;
};

namespace grassmann {
namespace detail {

/// The largest min(c, hw).
inline constexpr Index most_side = 16384;

inline bool is_tall(Shape<3> maps) { return maps[2] < maps[1]; }

/// The words in which an error speaks of the input.
enum class Called { map, matrix };

inline bool is_possible_rank(Index rank, Shape<2> matrix) {
  Index const side = std::min(matrix[0], matrix[1]);
  return 0 < rank && rank <= side && side <= most_side;
}

inline void require_rank(std::string_view operation, Index rank, Index rows, Index columns,
                         Called called = Called::map) {
  if (is_possible_rank(rank, {rows, columns})) return;
  Index const side = std::min(rows, columns);
  bool const is_map = called == Called::map;
  char const* const of_rows = is_map ? " channels and " : " rows and ";
  char const* const of_columns = is_map ? " positions" : " columns";
  require<ShapeError>(0 < rank && rank <= side, operation, ": the rank ", rank,
                      " must be from 1 to ", side, ", the smaller of the ", rows, of_rows, "the ",
                      columns, of_columns);
  fail<ShapeError>(operation, is_map ? ": a map of " : ": a matrix of ", rows, of_rows, columns,
                   of_columns, " passes the limit of ", most_side, " on its shorter side");
}

/// Cuts the same samples out of several batches. One that is empty stands for none, and stays so.
struct Portion {
  Index first;
  Index size;

  template <class Batch>
  Batch operator()(Batch const& batch) const {
    return batch.empty() ? batch : batch.slice(0, first, size);
  }
};

/// Calls body(backend, first sample, size) for each portion of `maps`: by default, for the whole.
/// A sample's result does not depend on the cut.
template <Backend B>
void in_portions(B& backend, Shape<3> maps,
                 FunctionRef<std::type_identity_t<B>&, Index, Index> body) {
  if (maps[0] > 0) body(backend, 0, maps[0]);
}

#if !defined(__CUDACC__)
/// Each thread takes portions that fit in its cache. Large maps that would leave half of the
/// threads idle come last, one at a time, with all threads on each.
inline void in_portions(ccnn::Cpu& backend, Shape<3> maps,
                        FunctionRef<ccnn::Cpu&, Index, Index> body) {
  constexpr Index portion_values = 8192;
  constexpr Index large_values = 65536;
  Index const values = maps[1] * maps[2];
  constexpr Index group = 16;  // Small sides go in whole groups.
  Index const size = std::min(maps[1], maps[2]) > dense::most_small_side
                         ? divide_up(portion_values / 4, values)
                         : round_up(divide_up(portion_values, values), group);
  Index const left_over = maps[0] % backend.threads();
  Index const shared = values >= large_values && 2 * left_over <= backend.threads() ? left_over : 0;
  Index const count = maps[0] - shared;
  on_thread_backends(backend, divide_up(count, size), [&](ccnn::Cpu& own, Index begin, Index end) {
    for (Index first = begin * size; first < std::min(count, end * size); first += size)
      body(own, first, std::min(size, count - first));
  });
  for (Index sample = maps[0] - shared; sample < maps[0]; ++sample) body(backend, sample, 1);
}
#endif

/// target = s · source, for each sample's own s, or the nearest factor that keeps it a normal T.
template <class Space, Real T>
struct ApplyScale {
  View<T const, 2, Space> source;
  View<T, 2, Space> target;
  Summary const* summaries;

  CCNN_HD void operator()(auto& team) const {
    Index const n = team.index();
    auto const scale = static_cast<T>(
        larger(1 / (most_scale<T> * epsilon<T>), smaller(summaries[n].scale, +most_scale<T>)));
    team.each(source.extent(1),
              [=, from = &source(n, 0), to = &target(n, 0)](Index i) { to[i] = scale * from[i]; });
  }
};

/// A product with A is scaled through its small factor, so that A itself is never copied. The
/// source and the target are dense.
template <Backend B, Real T>
void apply_scale(B& backend, In<B, T, 3> source, Out<B, T, 3> target, Summary const* summaries) {
  backend.for_each_team({source.extent(0), 256},
                        ApplyScale<typename B::Space, T>{source.rows(), target.rows(), summaries});
}

/// From the solver's vectors to the bases.
template <Backend B, Real T>
void finish_subspaces(B& backend, Spectrum<typename B::Space, T> const& spectrum,
                      Out<B, T, 3> subspaces, Status* status, bool tall) {
  Workspace scratch(backend);
  if (tall) {
    auto const scaled = scratch.template take<T>(spectrum.vectors.shape());
    apply_scale(backend, spectrum.vectors, scaled, spectrum.summaries);
    ccnn::matmul(backend, spectrum.rows.transposed(), scaled, subspaces);
  }
  finish_bases<T>(backend, {.bases = subspaces,
                            .partners = tall ? spectrum.vectors : Out<B, T, 3>(),
                            .summaries = spectrum.summaries,
                            .status = status,
                            .are_rough = tall});
}

#if !defined(__CUDACC__)
template <class Solver, Real T>
void pool(ccnn::Cpu& backend, Spectrum<ccnn::Host, T> const& spectrum, View<T, 3> subspaces,
          Status* status, bool tall) {
  auto const pool_one = [&](Index n) {
    auto const sample = spectrum.samples(n, 1);
    decompose<Solver>(backend, sample);
    status[n] = sample.summaries->status;
    if (!spectrum.wants_vectors) return;
    Workspace memory(backend);
    if (dense::is_plain(sample) &&
        dense::finish_plain_map(backend, dense::reserve_for<T>(memory, sample), sample,
                                subspaces[n], tall)) {
      sample.summaries->route = Route::plain;
    } else {
      finish_subspaces(backend, sample, subspaces.slice(0, n, 1), status + n, tall);
    }
  };
  if constexpr (std::same_as<Solver, TopK>) {
    if (spectrum.side() <= dense::most_small_side)
      return dense::SmallSides<T>(backend, spectrum, tall).pool(subspaces, status, pool_one);
  }
  for (Index n = 0; n < spectrum.count(); ++n) pool_one(n);
}
#endif

template <class Solver, Backend B, Real T>
void pool(B& backend, Spectrum<typename B::Space, T> const& spectrum, Out<B, T, 3> subspaces,
          Status* status, bool tall) {
  decompose<Solver>(backend, spectrum);
  finish_subspaces(backend, spectrum, subspaces, status, tall);
}

template <class Solver, Backend B, Real T>
Decomposition<B, T, Solver> pool_in_portions(B& backend, In<B, T, 3> maps, Out<B, T, 3> subspaces,
                                             Workspace<B>& workspace, bool wants_vectors) {
  Index const count = maps.extent(0);
  Index const k = subspaces.extent(2);
  require_shape("top_subspace", "subspaces", subspaces.shape(), maps.shape().with(2, k), "maps",
                maps.shape());
  require_rank("top_subspace", k, maps.extent(1), maps.extent(2));
  bool const tall = is_tall(maps.shape());
  Index const side = std::min(maps.extent(1), maps.extent(2));

  Spectrum<typename B::Space, T> const spectrum{
      .rows = tall ? maps.transposed() : maps,
      .vectors = tall ? workspace.template take<T>(count, side, k) : subspaces,
      .values = workspace.template take<double>(count, k + 1),
      .state = workspace.template take<double>(count, Solver::state_size(side, k)),
      .summaries = workspace.template take<Summary>(count).data(),
      .wants_vectors = wants_vectors};
  auto const status = workspace.template take<Status>(count);
  in_portions(backend, maps.shape(), [&](B& worker, Index first, Index size) {
    pool<Solver>(worker, spectrum.samples(first, size), subspaces.slice(0, first, size),
                 status.data() + first, tall);
  });
  return {maps, subspaces, status, spectrum, workspace.lease()};
}

/// σᵢ = √λᵢ, by Eq. (1) of the pooling paper.
template <class Space, Real T>
struct TakeSingularValues {
  Spectrum<Space, T> spectrum;
  View<T, 2, Space> values;

  CCNN_HD void operator()(Index n, Index j) const {
    Summary const summary = spectrum.summaries[n];
    values(n, j) = summary.status == Status::non_finite ? not_a_number<T>
                   : j < summary.rank
                       ? static_cast<T>(std::sqrt(spectrum.values(n, j)) / summary.scale)
                       : 0;
  }
};

/// Waits. An error counts the samples from `first`, and names the argument unless that is empty.
template <Backend B>
std::vector<Status> checked_statuses(std::string_view operation, std::string_view argument,
                                     B& backend, In<B, Status, 1> there, Index first = 0) {
  std::vector<Status> status(static_cast<std::size_t>(there.size()));
  backend.download(status.data(), there.data(), std::ssize(status));
  auto const bad = std::find_if(status.begin(), status.end(), is_failure);
  if (bad == status.end()) return status;
  fail<ccnn::NumericError>(
      operation, ": sample ", first + (bad - status.begin()), argument.empty() ? "" : " of ",
      argument,
      *bad == Status::not_symmetric
          ? " is not symmetric; if rounding is the cause, pass the mean of it and its transpose"
          : " holds NaN or infinity, or the eigensolver failed on it");
}

}  // namespace detail

/// Pools maps (n, c, hw), of any strides, into subspaces (n, c, k) whose columns are orthonormal
/// and in order of falling singular value. It does not wait for the backend: call read_status().
template <class Solver = void, Backend B, Real T>
auto top_subspace(B& backend, In<B, T, 3> maps, Out<B, T, 3> subspaces, Workspace<B>& workspace) {
  using Chosen = std::conditional_t<std::is_void_v<Solver>, detail::DefaultSolver<B>, Solver>;
  return detail::pool_in_portions<Chosen>(backend, maps, subspaces, workspace,
                                          /*wants_vectors=*/true);
}

/// The k singular values that go with each subspace, into (n, k).
template <Backend B, Real T, class Solver>
void singular_values(B& backend, Decomposition<B, T, Solver> const& decomposition,
                     Out<B, std::type_identity_t<T>, 2> values) {
  decomposition.require_live("singular_values");
  auto const shape = decomposition.subspaces.shape();
  detail::require_shape("singular_values", "values", values.shape(), {shape[0], shape[2]},
                        "subspaces", shape);
  backend.for_each(
      shape[0], shape[2],
      detail::TakeSingularValues<typename B::Space, T>{decomposition.spectrum, values});
}

/// Waits for the backend and returns each sample's status. Throws if one is not finite, and
/// counts the samples from `first` in that error.
template <Backend B, Real T, class Solver>
std::vector<Status> read_status(B& backend, Decomposition<B, T, Solver> const& decomposition,
                                Index first = 0) {
  decomposition.require_live("read_status");
  return detail::checked_statuses("top_subspace", "", backend, decomposition.status, first);
}

/// Pools maps (n, c, hw) into subspaces (n, c, k), with no backward pass to follow. Waits, and
/// returns each sample's status.
template <class Solver = void, Backend B, Real T>
std::vector<Status> top_subspace(B& backend, In<B, T, 3> maps, Out<B, T, 3> subspaces) {
  Workspace workspace(backend);
  return read_status(backend, top_subspace<Solver>(backend, maps, subspaces, workspace));
}

CCNN_EXPLAIN_MISFITS(top_subspace, "maps (n, c, hw) and subspaces (n, c, k)", detail::Axes<3, 3>)
CCNN_EXPLAIN_MISFITS(singular_values, "a decomposition and values (n, k)",
                     detail::Axes<detail::names_scalar, 2>)

}  // namespace grassmann
