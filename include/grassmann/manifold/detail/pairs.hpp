// The projection distance between all pairs, as matrix products.
#pragma once

#include "grassmann/manifold/detail/apply.hpp"
#include "grassmann/svd/detail/copies.hpp"

#if !defined(__CUDACC__)
#include "grassmann/manifold/detail/cpu/pairs.hpp"
#endif

namespace grassmann::detail {

/// scores(i, j) = offset + scale · the squared norm of the k × l block (i, j) of `cosines`. With
/// an offset of min(k, l) and a scale of −1, that is Eq. (2) of the pooling paper.
template <class Space, Real T>
struct SumBlockSquares {
  View<T const, 2, Space> cosines;
  View<T, 2, Space> scores;
  Index k;
  Index l;
  T scale;
  T offset = 0;

  CCNN_HD void operator()(Index row, Index column) const {
    constexpr int lanes = 8;  // Separate sums, which vectorise.
    T sums[lanes]{};
    for (Index i = 0; i < k; ++i) {
      T const* const block_row = &cosines(row * k + i, column * l);
      Index j = 0;
      for (; j + lanes <= l; j += lanes) {
        for (int lane = 0; lane < lanes; ++lane) sums[lane] += square(block_row[j + lane]);
      }
      for (; j < l; ++j) sums[0] += square(block_row[j]);
    }
    for (int lane = 1; lane < lanes; ++lane) sums[0] += sums[lane];
    scores(row, column) = offset + scale * sums[0];
  }
};

/// Bases (n, c, k) as one row for each basis vector.
template <Real T, Backend B>
Out<B, T, 2> stacked(In<B, T, 3> bases, Workspace<B>& memory) {
  auto const rows = memory.template take<T>(bases.transposed().shape());
  copy_matrices(memory.backend(), bases.transposed(), rows);
  return rows.reshaped(bases.extent(0) * bases.extent(2), bases.extent(1));
}

template <Backend B, Real T>
void measure_all_pairs(B& backend, In<B, T, 3> a, In<B, T, 3> b, Out<B, T, 2> distances) {
  Index const k = a.extent(2);
  Index const l = b.extent(2);
  // A host's cosines stay in its cache; a device's are enough to keep it busy.
  Index const side = std::same_as<typename B::Space, ccnn::Host> ? 768 : 8192;
  Index const block = std::max<Index>(1, side / std::max(k, l));
  Workspace scratch(backend);
  auto const left = stacked<T>(a, scratch);
  auto const right = stacked<T>(b, scratch);
  auto const room =
      scratch.template take<T>(std::min(block, a.extent(0)) * k, std::min(block, b.extent(0)) * l);
  for (Index i = 0; i < a.extent(0); i += block) {
    for (Index j = 0; j < b.extent(0); j += block) {
      Index const rows = std::min(block, a.extent(0) - i);
      Index const columns = std::min(block, b.extent(0) - j);
      auto const cosines = room.slice(0, 0, rows * k).slice(1, 0, columns * l);
      ccnn::matmul(backend, left.slice(0, i * k, rows * k),
                   right.slice(0, j * l, columns * l).transposed(), cosines);
      backend.for_each(rows, columns,
                       SumBlockSquares<typename B::Space, T>{
                           cosines, distances.slice(0, i, rows).slice(1, j, columns), k, l, -1,
                           static_cast<T>(std::min(k, l))});
    }
  }
  ccnn::assign(backend, distances, maximum(distances, 0));
}

#if !defined(__CUDACC__)
template <Real T>
void measure_all_pairs(ccnn::Cpu& backend, In<ccnn::Cpu, T, 3> a, In<ccnn::Cpu, T, 3> b,
                       View<T, 2> distances) {
  if (a.extent(0) > b.extent(0)) return measure_all_pairs(backend, b, a, distances.transposed());
  if (dense::AllPairs<T> const pairs(a, b, distances); pairs.pays()) return pairs.run(backend);
  for (Index i = 0; i < a.extent(0); ++i)
    apply_operation(backend, ProjectionDistance{ProjectionDistance::Formula::cosines},
                    as_results(distances[i]), a[i].repeated(b.extent(0)), b);
}
#endif

inline void require_all_pairs(std::string_view operation, Shape<3> a, Shape<3> b, Shape<2> result) {
  require_points(operation, a);
  require_shape(operation, "b", b, b.with(1, a[1]), "a", a);
  require_points(operation, b);
  require<ShapeError>(result == Shape{a[0], b[0]}, operation, ": the result has shape ", result,
                      ", but a has shape ", a, " and b ", b);
}

}  // namespace grassmann::detail
