// The top singular triplets of A, and their gradient. With A at least as tall as wide, G = AᵀA, and
// M = UᵀŪ and N = VᵀV̄:
//
//   tᵢ = (λᵢ − G)⁺ (I − VVᵀ) (Aᵀūᵢ + σᵢ v̄ᵢ)        Ā = [(I − UUᵀ)(Ū + A t) Σ⁻¹ + U K] Vᵀ + U tᵀ
//
//   Kᵢᵢ = σ̄ᵢ        Kⱼᵢ = 2σᵢ skew(M + N)ⱼᵢ / (λᵢ − λⱼ) − 2 skew(N)ⱼᵢ / (σᵢ + σⱼ)
//
// As in pooling, t divides only by gaps across the cut. Among the kept values, only a turn of U and
// V together is divided by a gap, so a loss on UUᵀ, VVᵀ or UVᵀ has its gradient at a tie.
#pragma once

#include "grassmann/svd/detail/packed.hpp"

namespace grassmann::detail {

/// U, σ and V, or their gradients.
template <class Space, class T>
struct Triplets {
  View<T, 3, Space> u;
  View<T, 2, Space> values;
  View<T, 3, Space> v;

  [[nodiscard]] Triplets samples(Portion portion) const {
    return {portion(u), portion(values), portion(v)};
  }

  /// Those of the transposes, if `swaps`.
  [[nodiscard]] Triplets swapped(bool swaps) const {
    return swaps ? Triplets{v, values, u} : *this;
  }
};

/// Turns pooling's coefficients into K, and writes each sample's σ, 1/σ and s.
template <class Space, Real T>
struct CoupleTriplets {
  Spectrum<Space, T> spectrum;
  View<T const, 3, Space> right_overlap;  ///< N
  View<T, 3, Space> turns;
  View<T, 3, Space> factors;  ///< (n, 3, k)

  CCNN_HD void operator()(Index row, Index i) const {
    Index const n = row / spectrum.k();
    Index const j = row % spectrum.k();
    Summary const summary = spectrum.summaries[n];
    auto const value = [&](Index l) {
      return l < summary.rank ? std::sqrt(spectrum.values(n, l)) : 0;
    };
    double const own = value(i);
    double const twist = right_overlap(n, j, i) - right_overlap(n, i, j);
    turns(n, j, i) =
        own > 0 ? static_cast<T>(2 * own * turns(n, j, i) - twist / (own + value(j))) : 0;
    if (j > 0) return;
    factors(n, 0, i) = static_cast<T>(own);
    factors(n, 1, i) = own > 0 ? static_cast<T>(1 / own) : 0;
    factors(n, 2, i) = static_cast<T>(summary.scale);
  }
};

/// The spectrum's rows are the transposes of the matrices, and no gradient is empty.
template <class Solver, Backend B, Real T>
void triplets_backward(B& backend, Spectrum<typename B::Space, T> const& spectrum,
                       Triplets<typename B::Space, T const> const& found,
                       Triplets<typename B::Space, T const> const& incoming, Out<B, T, 3> result) {
  using Space = typename B::Space;
  constexpr ccnn::Product subtract{.scale = -1, .accumulate = true};
  Index const count = spectrum.count();
  Index const rows = found.u.extent(1);
  Index const side = spectrum.side();
  Index const k = spectrum.k();
  Workspace scratch(backend);
  auto const stacked = [&](Triplets<Space, T const> const& parts) {
    auto const both = scratch.template take<T>(count, rows + side, k);
    ccnn::assign(backend, both.slice(1, 0, rows), parts.u);
    ccnn::assign(backend, both.slice(1, rows, side), parts.v);
    return both;
  };
  auto const vectors = stacked(found);
  auto const gradients = stacked(incoming);
  auto const kept =
      find_turns<T>(spectrum, vectors, gradients, incoming.values, vectors, gradients, scratch);
  auto const overlap = kept.overlap;
  auto const u = vectors.slice(1, 0, rows);
  auto const v = vectors.slice(1, rows, side);
  auto const of_u = gradients.slice(1, 0, rows);
  auto const of_v = gradients.slice(1, rows, side);

  ccnn::for_each(backend, count, FindSeparateColumns<Space, T>{spectrum});
  auto const usual = at_usual_scale(spectrum, scratch);
  auto const factors = scratch.template take<T>(count, 3, k);
  ccnn::matmul(backend, v.transposed(), of_v, overlap);
  backend.for_each(count * k, k, CoupleTriplets<Space, T>{usual, overlap, kept.turns, factors});
  auto const scale = factors.slice(1, 2, 1);
  auto const remove_u = [&] {
    ccnn::matmul(backend, u.transposed(), of_u, overlap);
    ccnn::matmul(backend, u, overlap, of_u, subtract);
  };
  auto const t = scratch.template take<T>(count, side, k);
  remove_u();
  ccnn::matmul(backend, usual.rows, of_u, t);
  ccnn::assign(backend, t, scale * t + factors.slice(1, 0, 1) * of_v);
  resolve<Solver>(backend, usual, t, /*over_shift=*/false);
  ccnn::assign(backend, t, scale * t);
  ccnn::matmul(backend, usual.rows.transposed(), t, of_u, {.accumulate = true});
  remove_u();  // A magnifies the rounding of t along V.
  ccnn::assign(backend, of_u, factors.slice(1, 1, 1) * of_u);
  ccnn::matmul(backend, u, kept.turns, of_u, {.accumulate = true});
  ccnn::assign(backend, of_u, scale * of_u);
  ccnn::matmul(backend, of_u, v.transposed(), result);
  ccnn::matmul(backend, u, t.transposed(), result, {.accumulate = true});
  backend.for_each_team({count, 256},
                        RestoreScale<Space, T>{spectrum.summaries, kept.sizes, result});
}

#if !defined(__CUDACC__)
template <class Solver, Real T>
void triplets_backward(ccnn::Cpu& backend, Spectrum<ccnn::Host, T> const& spectrum,
                       Triplets<ccnn::Host, T const> const& found,
                       Triplets<ccnn::Host, T const> const& incoming, View<T, 3> result) {
  auto const generic = [&](Spectrum<ccnn::Host, T> const& sample, Index n) {
    Portion const one{n, 1};
    triplets_backward<Solver, ccnn::Cpu, T>(backend, sample, found.samples(one),
                                            incoming.samples(one), one(result));
  };
  differentiate_samples<Solver, T>(backend, spectrum, spectrum.rows.transposed(), found.u,
                                   {incoming.u, incoming.values, incoming.v}, result, generic);
}
#endif

/// Requires the shapes of k triplets of `matrices`. A gradient may be empty.
template <class Space, class T>
void require_triplets(std::string_view operation, Shape<3> matrices, Index k,
                      Triplets<Space, T> const& given, bool are_gradients) {
  auto const check = [&](std::string_view name, std::string_view of_gradient, auto shape,
                         auto wanted) {
    if (are_gradients && shape.size() == 0) return;
    require_shape(operation, are_gradients ? of_gradient : name, shape, wanted, "matrices",
                  matrices);
  };
  check("u", "u_gradient", given.u.shape(), matrices.with(2, k));
  check("values", "values_gradient", given.values.shape(), Shape{matrices[0], k});
  check("v", "v_gradient", given.v.shape(), Shape{matrices[0], matrices[2], k});
}

/// As truncated_svd(). `packed` is (n, packed_size() or more), and `status` has n entries.
template <Backend B, Real T>
void svd_packed(B& backend, In<B, T, 3> matrices, Triplets<typename B::Space, T> const& results,
                Status* status, Out<B, double, 2> packed) {
  using Space = typename B::Space;
  using Solver = DefaultSolver<B>;
  auto const shape = matrices.shape();
  Index const k = results.u.extent(2);
  require_rank("truncated_svd", k, shape[1], shape[2], Called::matrix);
  require_triplets("truncated_svd", shape, k, results, /*are_gradients=*/false);
  require_rows("truncated_svd", packed, shape[0],
               packed_size<Solver>(std::min(shape[1], shape[2]), k));
  bool const wide = !is_tall(shape);
  in_portions(backend, shape, [&](B& worker, Index first, Index size) {
    Portion const portion{first, size};
    auto const [longer, values, shorter] = results.samples(portion).swapped(wide);
    Workspace scratch(worker);
    auto const spectrum = packed_spectrum<Solver, T>(
        portion(packed), portion(wide ? matrices : matrices.transposed()),
        scratch.template take<T>(shorter.shape()), scratch);
    pool<Solver>(worker, spectrum, longer, status + first, /*tall=*/true);
    copy_matrices(worker, spectrum.vectors, shorter);
    // Pooling has fixed the longer side's signs, but it is U's that count.
    if (wide || may_hold(spectrum, [&](Summary const& one) { return one.rank < k; })) {
      finish_bases<T>(worker, {.bases = shorter,
                               .partners = longer,
                               .summaries = spectrum.summaries,
                               .status = status + first,
                               .keep_signs = !wide});
    }
    worker.for_each(size, k, TakeSingularValues<Space, T>{spectrum, values});
    ccnn::for_each(worker, size, PackSummaries<Space>{spectrum.summaries, portion(packed)});
  });
}

/// As truncated_svd_backward(). It does not read the values that were found.
template <Backend B, Real T>
void svd_packed_backward(B& backend, In<B, T, 3> matrices,
                         Triplets<typename B::Space, T const> const& found, In<B, double, 2> packed,
                         Triplets<typename B::Space, T const> incoming, Out<B, T, 3> result) {
  using Solver = DefaultSolver<B>;
  constexpr std::string_view operation = "truncated_svd_backward";
  auto const shape = matrices.shape();
  Index const k = found.u.extent(2);
  require_shape(operation, "u", found.u.shape(), shape.with(2, k), "matrices", shape);
  require_shape(operation, "v", found.v.shape(), {shape[0], shape[2], k}, "matrices", shape);
  require_triplets(operation, shape, k, incoming, /*are_gradients=*/true);
  require_shape(operation, "matrices_gradient", result.shape(), shape, "matrices", shape);
  require_rows(operation, packed, shape[0], packed_size<Solver>(std::min(shape[1], shape[2]), k));
  Workspace memory(backend);
  incoming.u = or_zeros<T>(incoming.u, found.u.shape(), memory);
  incoming.v = or_zeros<T>(incoming.v, found.v.shape(), memory);
  bool const wide = !is_tall(shape);
  in_portions(backend, shape, [&](B& worker, Index first, Index size) {
    Portion const portion{first, size};
    auto const tall = found.samples(portion).swapped(wide);
    Workspace scratch(worker);
    auto const spectrum = packed_spectrum<Solver, T>(
        as_writable(portion(packed)), portion(wide ? matrices : matrices.transposed()),
        as_writable(tall.v), scratch);
    ccnn::for_each(worker, size,
                   UnpackSummaries<typename B::Space>{portion(packed), spectrum.summaries});
    triplets_backward<Solver>(worker, spectrum, tall, incoming.samples(portion).swapped(wide),
                              portion(wide ? result.transposed() : result));
  });
}

}  // namespace grassmann::detail
