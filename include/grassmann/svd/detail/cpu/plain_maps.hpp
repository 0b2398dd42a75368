// Takes one decomposed map through the CPU's kernels, if its spectrum is plain: of full rank, at a
// usual scale, and with no tie down to the cut.
#pragma once

#include "grassmann/svd/detail/cpu/gradient.hpp"
#include "grassmann/svd/detail/unit_range.hpp"

namespace grassmann::detail::inline CCNN_ISA::dense {

template <Real T>
bool is_plain(Spectrum<ccnn::Host, T> const& sample) {
  Summary const& summary = *sample.summaries;
  double const* const values = sample.values.data();
  if (summary.status != Status::ok || !is_usual(summary.scale)) return false;
  for (int i = 1; i < sample.k(); ++i) {
    if (lack_known_gap<T>(values[i - 1], values[i], values[0], summary.noise)) return false;
  }
  return true;
}

/// The damping of a plain spectrum is the rounding of its Gram matrix.
template <Real T>
bool is_flat(Spectrum<ccnn::Host, T> const& sample) {
  double const last = sample.values(0, sample.k() - 1);
  return sample.summaries->damping < 24 * epsilon<T> * last &&
         sample.values(0, 0) < square(24.0) * last;
}

template <Real T>
T const* singular_values_of(Scratch<T>& scratch, Spectrum<ccnn::Host, T> const& sample) {
  T* const values = scratch.entries(sample.k());
  for (int j = 0; j < sample.k(); ++j)
    values[j] = static_cast<T>(std::sqrt(sample.values(0, j)) / sample.summaries->scale);
  return values;
}

/// Enough for either pass: up to 8 matrices like a basis or a small map, and 17 along the shorter
/// side.
template <class E, Real T>
Scratch<E> reserve_for(Workspace<ccnn::Cpu>& memory, Spectrum<ccnn::Host, T> const& spectrum) {
  Index const k = spectrum.k();
  Index const side = spectrum.side();
  // A square of the shorter side is formed only for a high rank, or for a small map.
  return reserve<E>(memory, 8, {side <= 8 ? side : k, spectrum.rows.extent(2)}, 17,
                    {side, side <= 8 ? side : k + 4});
}

/// Writes the basis from the sample's vectors, or returns false and leaves those as good.
template <Real T>
bool finish_plain_map(ccnn::Cpu const& backend, Scratch<T> scratch,
                      Spectrum<ccnn::Host, T> const& sample, Matrix<T> const& basis, bool tall) {
  auto const u = tall ? stand_in_for(scratch, basis) : without_gaps(scratch, basis);
  if (!tall) {
    orient_columns(scratch, u);
  } else {
    auto const map = in_long_runs(scratch, sample.rows[0].transposed());
    auto const* const values = singular_values_of(scratch, sample);
    if (!find_tall_basis(backend, scratch, map, sample.vectors[0], values, u, is_flat(sample)))
      return false;
  }
  if (u.data() != basis.data()) copy(u, basis);
  return true;
}

/// The gradients that come into a batch's backward pass. Those of σ and of V may be empty.
template <Real T>
struct Incoming {
  View<T const, 3> of_basis;
  View<T const, 2> of_values;
  View<T const, 3> of_right{};
};

/// Of sample n. Returns false, having written nothing, for gradients of an unusual size.
template <Real T>
bool differentiate_plain_map(ccnn::Cpu const& backend, Scratch<T> scratch,
                             Spectrum<ccnn::Host, T> const& sample, View<T const, 2> map,
                             View<T const, 2> basis, Incoming<T> const& incoming, Index n,
                             Matrix<T> const& map_gradient, auto const& resolve) {
  PlainGradient<T> const plain{
      backend,
      in_long_runs(scratch, map),
      without_gaps(scratch, basis),
      sample.vectors[0],
      singular_values_of(scratch, sample),
      without_gaps(scratch, incoming.of_basis[n]),
      incoming.of_values.empty() ? nullptr
                                 : without_gaps(scratch, incoming.of_values.slice(0, n, 1)).data(),
      incoming.of_right.empty() ? Matrix<T>() : without_gaps(scratch, incoming.of_right[n])};
  auto const result = is_narrow(map_gradient) ? stand_in_for(scratch, map_gradient) : map_gradient;
  if ((result.stride(0) != 1 && result.stride(1) != 1) || !plain.run(scratch, resolve, result))
    return false;
  if (result.data() != map_gradient.data()) copy(result, map_gradient);
  return true;
}

}  // namespace grassmann::detail::inline CCNN_ISA::dense
