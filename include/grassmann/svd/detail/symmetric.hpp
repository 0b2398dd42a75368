// The top eigenpairs of a symmetric matrix A, by pooling's solver with A in place of a Gram matrix.
// The gradient has the zᵢ of ../gradient.hpp:
//
//   Ā = sym[(Z + U diag(λ̄)) Uᵀ]
#pragma once

#include "grassmann/svd/detail/packed.hpp"

#if !defined(__CUDACC__)
#include "grassmann/svd/detail/cpu/symmetric.hpp"
#endif

namespace grassmann::detail {

inline void require_eigenpairs(std::string_view operation, Shape<2> matrix, Index k) {
  require<ShapeError>(matrix[0] == matrix[1], operation, ": a matrix of shape ", matrix,
                      " is not square");
  require_rank(operation, k, matrix[0], matrix[1], Called::matrix);
}

/// Replaces each matrix by its symmetric part times s, or if it is bad by zeros, on which no solver
/// can hang. Both arrays are dense, with a row for each matrix.
template <class Space, Real T>
struct TakeSymmetricParts {
  View<T, 2, Space> matrices;
  View<T const, 2, Space> transposes;
  Summary* verdicts;  ///< Their rank is 0 for a matrix of zeros, whose values must be exactly 0.

  CCNN_HD void operator()(auto& team) const {
    Index const size = matrices.extent(1);
    T* const a = &matrices(team.index(), 0);
    T const* const mirrored = &transposes(team.index(), 0);
    T const largest = team.max(size, [=](Index i) { return std::abs(a[i]); });
    T const skew = team.max(size, [=](Index i) { return std::abs(a[i] / 2 - mirrored[i] / 2); });
    bool const finite = team.sum(size, [=](Index i) { return 0 * a[i]; }) == 0;
    Status const status = !finite                                   ? Status::non_finite
                          : skew > symmetry_tolerance / 2 * largest ? Status::not_symmetric
                                                                    : Status::ok;
    bool const holds = status == Status::ok;
    auto const scale = static_cast<T>(holds && largest > 0 ? scale_for<T>(largest) : 1);
    team.each(size, [=](Index i) { a[i] = holds ? (scale * a[i] + scale * mirrored[i]) / 2 : 0; });
    team.once([&] {
      verdicts[team.index()] = {.scale = scale, .rank = largest > 0 ? 1 : 0, .status = status};
    });
  }
};

/// Takes the shift and the scale out of the values, and the verdicts into the summaries.
template <class Space, Real T>
struct TakeEigenvalues {
  Spectrum<Space, T> spectrum;
  Summary const* verdicts;
  View<T, 2, Space> values;

  CCNN_HD void operator()(Index n) const {
    Summary& summary = spectrum.summaries[n];
    summary.scale = verdicts[n].scale;
    if (is_failure(verdicts[n].status)) summary.status = verdicts[n].status;
    for (int j = 0; j < spectrum.k(); ++j) {
      values(n, j) = is_failure(summary.status) ? not_a_number<T>
                     : verdicts[n].rank == 0
                         ? 0
                         : static_cast<T>((spectrum.values(n, j) - summary.shift) / summary.scale);
    }
  }
};

template <Backend B, Real T>
void find_eigenpairs(B& backend, In<B, T, 3> matrices, Out<B, T, 2> values, Out<B, T, 3> vectors,
                     Status* status, Out<B, double, 2> packed) {
  using Space = typename B::Space;
  Index const count = matrices.extent(0);
  Workspace scratch(backend);
  auto const parts = scratch.template take<T>(matrices.shape());
  auto const transposes = scratch.template take<T>(matrices.shape());
  Summary* const verdicts = scratch.template take<Summary>(count).data();
  copy_matrices(backend, matrices, parts);
  copy_matrices(backend, matrices.transposed(), transposes);
  backend.for_each_team({count, 256},
                        TakeSymmetricParts<Space, T>{parts.rows(), transposes.rows(), verdicts});
  auto spectrum = packed_spectrum<DefaultSolver<B>, T>(packed, parts, vectors, scratch);
  spectrum.is_symmetric = true;
  DefaultSolver<B>::decompose(backend, spectrum);
  ccnn::for_each(backend, count, TakeEigenvalues<Space, T>{spectrum, verdicts, values});
  finish_bases<T>(backend, {.bases = vectors, .summaries = spectrum.summaries, .status = status});
  ccnn::for_each(backend, count, PackSummaries<Space>{spectrum.summaries, packed});
}

/// The spectrum that find_eigenpairs() left. Its rows, which no backward pass reads, give the side.
template <Real T, Backend B>
auto unpacked_eigenpairs(In<B, T, 3> vectors, In<B, double, 2> packed, Workspace<B>& scratch) {
  auto spectrum = packed_spectrum<DefaultSolver<B>, T>(as_writable(packed), vectors,
                                                       as_writable(vectors), scratch);
  spectrum.is_symmetric = true;
  ccnn::for_each(scratch.backend(), spectrum.count(),
                 UnpackSummaries<typename B::Space>{packed, spectrum.summaries});
  ccnn::for_each(scratch.backend(), spectrum.count(),
                 FindSeparateColumns<typename B::Space, T>{spectrum});
  return spectrum;
}

/// zᵢ ← zᵢ in the matrix's own unit + λ̄ᵢ uᵢ
template <class Space, Real T>
struct AddValuesGradient {
  Summary const* summaries;
  GradientSize const* sizes;
  View<T const, 3, Space> vectors;
  View<T const, 2, Space> values_gradient;
  View<T, 3, Space> z;

  CCNN_HD void operator()(auto& team) const {
    Index const n = team.index();
    TimesPowerOfTwo const restored(sizes[n].exponent + std::ilogb(summaries[n].scale));
    team.each(static_cast<int>(z.extent(1)), static_cast<int>(z.extent(2)), [&](int i, int j) {
      T const stretch = values_gradient.empty() ? 0 : values_gradient(n, j);
      z(n, i, j) = restored(z(n, i, j)) + stretch * vectors(n, i, j);
    });
  }
};

template <Backend B, Real T>
void eigenpairs_backward(B& backend, In<B, T, 3> vectors, In<B, double, 2> packed,
                         In<B, T, 2> values_gradient, In<B, T, 3> gradient, Out<B, T, 3> result) {
  Workspace scratch(backend);
  auto const spectrum = unpacked_eigenpairs<T>(vectors, packed, scratch);
  auto const u = scratch.template take<T>(vectors.shape());
  auto const z = scratch.template take<T>(vectors.shape());
  auto const product = scratch.template take<T>(result.shape());
  auto const found = find_turns<T>(spectrum, vectors, gradient, {}, u, z, scratch);
  DefaultSolver<B>::resolve(backend, spectrum, z, /*over_shift=*/false);
  ccnn::matmul(backend, u, found.turns, z, {.accumulate = true});
  backend.for_each_team({spectrum.count(), 256},
                        AddValuesGradient<typename B::Space, T>{spectrum.summaries, found.sizes,
                                                                vectors, values_gradient, z});
  ccnn::matmul(backend, z, vectors.transposed(), product, {.scale = 0.5});
  ccnn::assign(backend, result, product + product.transposed());
}

#if !defined(__CUDACC__)
template <Real T>
void find_eigenpairs(ccnn::Cpu& backend, In<ccnn::Cpu, T, 3> matrices, View<T, 2> values,
                     View<T, 3> vectors, Status* status, View<double, 2> packed) {
  if (matrices.extent(1) > dense::most_small_side)
    return find_eigenpairs<ccnn::Cpu, T>(backend, matrices, values, vectors, status, packed);
  dense::SmallSymmetric<T>(backend, vectors.shape(), packed)
      .solve(matrices, values, vectors, status);
}

template <Real T>
void eigenpairs_backward(ccnn::Cpu& backend, In<ccnn::Cpu, T, 3> vectors,
                         In<ccnn::Cpu, double, 2> packed, In<ccnn::Cpu, T, 2> values_gradient,
                         In<ccnn::Cpu, T, 3> gradient, View<T, 3> result) {
  if (vectors.extent(1) <= dense::most_small_side) {
    return dense::SmallSymmetric<T>(backend, vectors.shape(), as_writable(packed))
        .differentiate(vectors, values_gradient, gradient, result);
  }
  Workspace scratch(backend);
  auto const spectrum = unpacked_eigenpairs<T>(vectors, packed, scratch);
  for (Index n = 0; n < spectrum.count(); ++n) {
    auto const sample = spectrum.samples(n, 1);
    dense::differentiate_eigenpairs<T>(backend, sample, Portion{n, 1}(values_gradient), gradient[n],
                                       result[n], [&](View<T, 2> columns) {
                                         TopK::resolve(backend, sample, columns.repeated(1),
                                                       /*over_shift=*/false);
                                       });
  }
}
#endif

/// As top_eigenpairs(). `packed` is (n, packed_size() or more), and `status` has n entries.
template <Backend B, Real T>
void eigenpairs_packed(B& backend, In<B, T, 3> matrices, Out<B, T, 2> values, Out<B, T, 3> vectors,
                       Status* status, Out<B, double, 2> packed) {
  constexpr std::string_view operation = "top_eigenpairs";
  auto const shape = matrices.shape();
  Index const k = vectors.extent(2);
  require_eigenpairs(operation, {shape[1], shape[2]}, k);
  require_shape(operation, "vectors", vectors.shape(), shape.with(2, k), "matrices", shape);
  require_shape(operation, "values", values.shape(), {shape[0], k}, "vectors", vectors.shape());
  require_rows(operation, packed, shape[0], packed_size<DefaultSolver<B>>(shape[1], k));
  in_portions(backend, shape, [&](B& worker, Index first, Index size) {
    Portion const portion{first, size};
    find_eigenpairs(worker, portion(matrices), portion(values), portion(vectors), status + first,
                    portion(packed));
  });
}

/// As top_eigenpairs_backward().
template <Backend B, Real T>
void eigenpairs_packed_backward(B& backend, In<B, T, 3> vectors, In<B, double, 2> packed,
                                In<B, T, 2> values_gradient, In<B, T, 3> gradient,
                                Out<B, T, 3> result) {
  constexpr std::string_view operation = "top_eigenpairs_backward";
  auto const shape = vectors.shape();
  Workspace memory(backend);
  gradient = or_zeros<T>(gradient, shape, memory);
  require_shape(operation, "vectors_gradient", gradient.shape(), shape, "vectors", shape);
  require_values_or_none(operation, values_gradient.shape(), shape);
  require_shape(operation, "matrices_gradient", result.shape(), shape.with(2, shape[1]), "vectors",
                shape);
  require_rows(operation, packed, shape[0], packed_size<DefaultSolver<B>>(shape[1], shape[2]));
  in_portions(backend, result.shape(), [&](B& worker, Index first, Index size) {
    Portion const portion{first, size};
    eigenpairs_backward(worker, portion(vectors), portion(packed), portion(values_gradient),
                        portion(gradient), portion(result));
  });
}

}  // namespace grassmann::detail
