// The generic solvers, which find every eigenpair by the backend's primitives.
#pragma once

#include "grassmann/svd/detail/jacobi_svd.hpp"
#include "grassmann/svd/detail/samples.hpp"

namespace grassmann {
namespace detail {

template <class Space, Real T>
struct FindScales {
  Spectrum<Space, T> spectrum;

  CCNN_HD void operator()(auto& team) const {
    auto map = spectrum.rows[team.index()];
    if (map.stride(0) == 1) map = map.transposed();  // Walk along memory.
    // With `double` in place of `auto`, nvcc 13.0 crashes.
    auto const largest = team.max(map.size(), [&](Index i) {
      T const value = map(i / map.extent(1), i % map.extent(1));
      return is_finite(value) ? std::abs(double{value}) : HUGE_VAL;
    });
    team.once([&] {
      Summary summary = blank_summary(is_finite(largest));
      if (largest > 0 && is_finite(largest)) {
        summary.scale = scale_for<double>(largest);
        summary.status = Status::ok;
      }
      spectrum.summaries[team.index()] = summary;
    });
  }
};

/// Starts the summaries, with each sample's scale.
template <Backend B, Real T>
void find_scales(B& backend, Spectrum<typename B::Space, T> const& spectrum) {
  backend.for_each_team({spectrum.count(), 256}, FindScales<typename B::Space, T>{spectrum});
}

template <class Space, Real T, Real Work>
struct SummariseSpectra {
  Spectrum<Space, T> spectrum;
  View<Work const, 2, Space> all_values;
  bool from_gram_matrix;

  CCNN_HD void operator()(Index n) const {
    for (int i = 0; i <= spectrum.k(); ++i)
      spectrum.values(n, i) = i < spectrum.side() ? all_values(n, i) : 0;
    Summary& summary = spectrum.summaries[n];
    double* const values = &spectrum.values(n, 0);
    if (spectrum.is_symmetric) {
      double const depth = larger(0.0, -double{all_values(n, spectrum.side() - 1)});
      double const radius = larger(larger(values[0], depth), 1.0);  // An entry is at least 1.
      double const shift = shift_for(radius, depth);
      for (int i = 0; i <= spectrum.k(); ++i) values[i] += shift;
      summary = summarise_symmetric<T>(values, spectrum.k(), spectrum.side(), radius, shift);
      return;
    }
    if (summary.status != Status::ok) return;
    // Rotations round σ and not σ², which serves if they are in the map's precision or better.
    bool const squares = from_gram_matrix || sizeof(Work) < sizeof(T);
    double const noise = (squares ? 1 : epsilon<Work>)*epsilon<Work> * values[0];
    summary = summarise<T>(values, spectrum.k(), summary.scale, noise);
    if constexpr (std::same_as<T, double> && std::same_as<Work, double>) {
      if (from_gram_matrix) plan_for_double_map(summary, values, spectrum.k(), values[0]);
    }
  }
};

/// Multiplies the coefficient of column i along eigenvector j by Re[ω / (μᵢ − λⱼ)], or 0 if j is
/// kept.
template <class Space, Real Work>
struct DivideByGaps {
  View<Work const, 2, Space> all_values;
  Summary const* summaries;
  View<Work, 3, Space> coefficients;
  bool over_shift;

  CCNN_HD void operator()(Index row, Index i) const {
    Index const n = row / all_values.extent(1);
    Index const j = row % all_values.extent(1);
    double const weight = resolvent_weight(all_values(n, i), all_values(n, j),
                                           summaries[n].damping_of(i), over_shift);
    bool const active = i < summaries[n].rank && j >= summaries[n].rank;
    Work& coefficient = coefficients(n, j, i);
    coefficient = active ? static_cast<Work>(coefficient * weight) : 0;
  }
};

struct ByGramMatrix {
  template <Backend B, Real T>
  static void find(In<B, T, 3> rows, Out<B, T, 2> values, Out<B, T, 3> vectors,
                   Workspace<B>& scratch) {
    auto const gram = scratch.template take<T>(vectors.shape());
    ccnn::matmul(scratch.backend(), rows, rows.transposed(), gram);
    ccnn::top_eigenpairs(scratch.backend(), gram, values, vectors);
  }
};

struct ByRotations {
  template <Backend B, Real T>
  static void find(In<B, T, 3> rows, Out<B, T, 2> values, Out<B, T, 3> vectors,
                   Workspace<B>& scratch) {
    auto const svd = jacobi_svd<T>(rows.transposed(), scratch);
    ccnn::assign(scratch.backend(), values, squared(svd.values.rows()));
    ccnn::assign(scratch.backend(), vectors, svd.right);
  }
};

template <Real Work, class Method>
class FullSpectrum {
 public:
  [[nodiscard]] static Index state_size(Index side, Index /*k*/) { return (side + 1) * side; }

  template <Backend B, Real T>
  static void decompose(B& backend, Spectrum<typename B::Space, T> const& spectrum) {
    using Space = typename B::Space;
    Workspace scratch(backend);
    if (spectrum.is_symmetric) {
      auto const converted = scratch.template take<Work>(spectrum.rows.shape());
      ccnn::assign(backend, converted, spectrum.rows);
      ccnn::top_eigenpairs(backend, converted, all_values(spectrum), all_vectors(spectrum));
    } else {
      find_scales(backend, spectrum);
      Method::template find<B, Work>(scaled_copy<Work>(spectrum, scratch), all_values(spectrum),
                                     all_vectors(spectrum), scratch);
    }
    ccnn::for_each(backend, spectrum.count(),
                   SummariseSpectra<Space, T, Work>{spectrum, all_values(spectrum),
                                                    std::same_as<Method, ByGramMatrix>});
    ccnn::assign(backend, spectrum.vectors, all_vectors(spectrum).slice(2, 0, spectrum.k()));
  }

  template <Backend B, Real T>
  static void resolve(B& backend, Spectrum<typename B::Space, T> const& spectrum,
                      Out<B, T, 3> columns, bool over_shift) {
    Workspace scratch(backend);
    auto const converted = scratch.template take<Work>(columns.shape());
    ccnn::assign(backend, converted, columns);
    resolve_into(backend, spectrum, converted, converted, over_shift);
    ccnn::assign(backend, columns, converted);
  }

 private:
  friend class CentredEigen;

  template <Backend B, Real T>
  static void resolve_into(B& backend, Spectrum<typename B::Space, T> const& spectrum,
                           In<B, Work, 3> columns, Out<B, Work, 3> result, bool over_shift) {
    Workspace scratch(backend);
    auto const coefficients = scratch.template take<Work>(columns.shape());
    ccnn::matmul(backend, all_vectors(spectrum).transposed(), columns, coefficients);
    backend.for_each(spectrum.count() * spectrum.side(), spectrum.k(),
                     DivideByGaps<typename B::Space, Work>{all_values(spectrum), spectrum.summaries,
                                                           coefficients, over_shift});
    ccnn::matmul(backend, all_vectors(spectrum), coefficients, result);
  }

  // A sample's state holds its eigenvectors, and after them its eigenvalues.

  template <class Space, Real T>
  static View<Work, 3, Space> all_vectors(Spectrum<Space, T> const& spectrum) {
    constexpr Index per_double = std::same_as<Work, float> ? 2 : 1;
    Index const side = spectrum.side();
    return {reinterpret_cast<Work*>(spectrum.state.data()),
            {spectrum.count(), side, side},
            {spectrum.state.stride(0) * per_double, side, 1}};
  }

  template <class Space, Real T>
  static View<Work, 2, Space> all_values(Spectrum<Space, T> const& spectrum) {
    auto const vectors = all_vectors(spectrum);
    return {vectors.data() + vectors[0].size(),
            {spectrum.count(), spectrum.side()},
            {vectors.stride(0), 1}};
  }
};

}  // namespace detail

/// The Gram matrix and the backend's eigensolver. With Work = double this is the oracle for
/// TopK. With float it loses the subspace when (λₖ − λₖ₊₁)/λ₁ is under about 1e-4, and
/// serves as a peer in benchmarks.
template <Real Work = double>
struct GramEigen : detail::FullSpectrum<Work, detail::ByGramMatrix> {};

/// One-sided Jacobi rotations of the map itself, with no Gram matrix. It works in the precision of
/// Work or of the map, whichever is higher.
template <Real Work = double>
class Jacobi {
  template <Real T>
  using For = detail::FullSpectrum<std::common_type_t<Work, T>, detail::ByRotations>;

 public:
  [[nodiscard]] static Index state_size(Index side, Index k) {
    return For<Work>::state_size(side, k);
  }

  template <Backend B, Real T>
  static void decompose(B& backend, detail::Spectrum<typename B::Space, T> const& spectrum) {
    For<T>::decompose(backend, spectrum);
  }

  template <Backend B, Real T>
  static void resolve(B& backend, detail::Spectrum<typename B::Space, T> const& spectrum,
                      Out<B, T, 3> columns, bool over_shift) {
    For<T>::resolve(backend, spectrum, columns, over_shift);
  }
};

}  // namespace grassmann
