// Pooling for a framework that keeps nothing but arrays between its forward and backward passes.
// All that a Decomposition holds of a sample is packed into one row of doubles, so a batch can be
// saved, recomputed, cut up or repeated along its first axis:
//
//   the summary | the k + 1 eigenvalues | the solver's state | for a tall map, V
#pragma once

#include "grassmann/svd/detail/copies.hpp"
#include "grassmann/svd/gradient.hpp"

namespace grassmann::detail {

inline constexpr Index packed_summary_size = 9;

/// Field by field, so that a row never holds a struct's padding.
template <class Space>
struct PackSummaries {
  Summary const* summaries;
  View<double, 2, Space> rows;

  CCNN_HD void operator()(Index n) const {
    Summary const summary = summaries[n];
    rows(n, 0) = summary.scale;
    rows(n, 1) = summary.noise;
    rows(n, 2) = summary.damping;
    rows(n, 3) = summary.rank;
    rows(n, 4) = static_cast<int>(summary.status);
    rows(n, 5) = summary.in_double ? 1 : 0;
    rows(n, 6) = summary.refinements;
    rows(n, 7) = summary.by_rotations ? 1 : 0;
    rows(n, 8) = static_cast<int>(summary.route);
  }
};

template <class Space>
struct UnpackSummaries {
  View<double const, 2, Space> rows;
  Summary* summaries;

  CCNN_HD void operator()(Index n) const {
    summaries[n] = {.scale = rows(n, 0),
                    .noise = rows(n, 1),
                    .damping = rows(n, 2),
                    .rank = static_cast<int>(rows(n, 3)),
                    .status = static_cast<Status>(static_cast<int>(rows(n, 4))),
                    .in_double = rows(n, 5) != 0,
                    .refinements = static_cast<int>(rows(n, 6)),
                    .by_rotations = rows(n, 7) != 0,
                    .route = static_cast<Route>(static_cast<int>(rows(n, 8)))};
  }
};

/// A Spectrum's views can write, but a backward pass only reads them.
template <class T, int Rank, class Space>
View<T, Rank, Space> as_writable(View<T const, Rank, Space> const& view) {
  return {const_cast<T*>(view.data()), view.shape(), view.strides()};
}

/// The shortest row, without V. A longer one does as well.
template <class Solver>
Index packed_size(Index side, Index k) {
  return packed_summary_size + k + 1 + Solver::state_size(side, k);
}

/// The same for pooling maps of this shape.
template <class Solver>
Index packed_size(Shape<3> maps, Index k) {
  Index const side = std::min(maps[1], maps[2]);
  return packed_size<Solver>(side, k) + (is_tall(maps) ? side * k : 0);
}

void require_rows(std::string_view operation, auto const& packed, Index count, Index size) {
  require<ShapeError>(packed.extent(0) == count && packed.extent(1) >= size && packed.is_dense(),
                      operation, ": the state has shape ", packed.shape(),
                      ", and must be dense with ", count, " rows of at least ", size);
}

template <class Solver, class Space>
void require_packable(std::string_view operation, Shape<3> maps, Shape<3> subspaces,
                      View<double const, 2, Space> packed) {
  Index const k = subspaces[2];
  require_shape(operation, "subspaces", subspaces, maps.with(2, k), "maps", maps);
  require_rank(operation, k, maps[1], maps[2]);
  require_rows(operation, packed, maps[0], packed_size<Solver>(maps, k));
}

inline void require_values_or_none(std::string_view operation, Shape<2> values,
                                   Shape<3> subspaces) {
  if (values.size() > 0)
    require_shape(operation, "values", values, {subspaces[0], subspaces[2]}, "subspaces",
                  subspaces);
}

/// A spectrum whose values and state lie in `packed`. Its summaries are unwritten.
template <class Solver, Real T, Backend B>
Spectrum<typename B::Space, T> packed_spectrum(Out<B, double, 2> packed, In<B, T, 3> rows,
                                               Out<B, T, 3> vectors, Workspace<B>& scratch) {
  Index const k = vectors.extent(2);
  return {
      .rows = rows,
      .vectors = vectors,
      .values = packed.slice(1, packed_summary_size, k + 1),
      .state = packed.slice(1, packed_summary_size + k + 1, Solver::state_size(rows.extent(1), k)),
      .summaries = scratch.template take<Summary>(rows.extent(0)).data()};
}

/// The same for pooling, which keeps a tall map's V there too.
template <class Solver, Real T, Backend B>
Spectrum<typename B::Space, T> spectrum_in(Out<B, double, 2> packed, In<B, T, 3> maps,
                                           Out<B, T, 3> subspaces, Workspace<B>& scratch) {
  if (!is_tall(maps.shape())) return packed_spectrum<Solver, T>(packed, maps, subspaces, scratch);
  constexpr Index per_double = std::same_as<T, float> ? 2 : 1;
  auto const shape = subspaces.shape().with(1, maps.extent(2));
  Out<B, T, 3> const right(
      reinterpret_cast<T*>(packed.data() + packed_size<Solver>(shape[1], shape[2])), shape,
      {packed.stride(0) * per_double, shape[2], 1});
  return packed_spectrum<Solver, T>(packed, maps.transposed(), right, scratch);
}

/// As top_subspace(), and unless `values` (n, k) is empty, singular_values(). `packed` is
/// (n, packed_size() or more), and not all of it is written. `status` has n entries.
template <class Solver, Backend B, Real T>
void pool_packed(B& backend, In<B, T, 3> maps, Out<B, T, 3> subspaces, Out<B, T, 2> values,
                 Status* status, Out<B, double, 2> packed) {
  using Space = typename B::Space;
  require_packable<Solver, Space>("top_subspace", maps.shape(), subspaces.shape(), packed);
  require_values_or_none("top_subspace", values.shape(), subspaces.shape());
  bool const tall = is_tall(maps.shape());
  in_portions(backend, maps.shape(), [&](B& worker, Index first, Index size) {
    Portion const portion{first, size};
    Workspace scratch(worker);
    auto spectrum =
        spectrum_in<Solver, T>(portion(packed), portion(maps), portion(subspaces), scratch);
    auto const kept = spectrum.vectors;
    if (tall) spectrum.vectors = scratch.template take<T>(kept.shape());  // pool() needs it dense.
    pool<Solver>(worker, spectrum, portion(subspaces), status + first, tall);
    if (tall) ccnn::assign(worker, kept, spectrum.vectors);
    if (!values.empty())
      worker.for_each(size, values.extent(1),
                      TakeSingularValues<Space, T>{spectrum, portion(values)});
    ccnn::for_each(worker, size, PackSummaries<Space>{spectrum.summaries, portion(packed)});
  });
}

/// As top_subspace_backward(). `values_gradient` is (n, k), or empty if the values have none.
template <class Solver, Backend B, Real T>
void pool_packed_backward(B& backend, In<B, T, 3> maps, In<B, T, 3> subspaces,
                          In<B, double, 2> packed, In<B, T, 3> gradient,
                          In<B, T, 2> values_gradient, Out<B, T, 3> maps_gradient) {
  using Space = typename B::Space;
  constexpr std::string_view operation = "top_subspace_backward";
  auto const shape = subspaces.shape();
  require_packable<Solver, Space>(operation, maps.shape(), shape, packed);
  require_shape(operation, "the gradient", gradient.shape(), shape, "subspaces", shape);
  require_shape(operation, "maps_gradient", maps_gradient.shape(), maps.shape(), "maps",
                maps.shape());
  require_values_or_none(operation, values_gradient.shape(), shape);
  auto const rows = as_writable(packed);
  auto const vectors = as_writable(subspaces);
  in_portions(backend, maps.shape(), [&](B& worker, Index first, Index size) {
    Portion const portion{first, size};
    Workspace scratch(worker);
    auto const spectrum =
        spectrum_in<Solver, T>(portion(rows), portion(maps), portion(vectors), scratch);
    ccnn::for_each(worker, size, UnpackSummaries<Space>{portion(packed), spectrum.summaries});
    pool_backward<Solver>(worker, spectrum, portion(maps), portion(subspaces), portion(gradient),
                          portion(maps_gradient), portion(values_gradient));
  });
}

}  // namespace grassmann::detail
